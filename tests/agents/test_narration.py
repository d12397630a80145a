import json
from pathlib import Path

import pytest

from gitstate.agents.narration import Narrator, Step

CAPTURES = sorted(Path(__file__).with_name("captures").glob("*.json"))


def narrate(data):
    """A few bytes at a time, as a file that is still being written gives them."""
    narrator = Narrator()
    steps = [step for start in range(0, len(data), 7) for step in narrator.feed(data[start : start + 7])]
    return steps + narrator.close()


def lines(events):
    return "".join(f"{json.dumps(event)}\n" for event in events).encode()


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_each_clis_output_is_recognised_and_told_as_steps(path):
    cases = json.loads(path.read_text())
    tool, answer = narrate(lines(cases["success"]["events"]))
    assert tool.kind == "tool" and "git commit -qm work" in tool.text
    assert answer == Step("text", "All done.")
    assert {step.kind for step in narrate(lines(cases["401"]["events"]))} == {"error"}


def test_text_that_comes_in_pieces_is_joined():
    pieces = [{"type": "message", "role": "assistant", "content": text} for text in ("O", "ne.\nT", "wo.")]
    assert narrate(lines([{"type": "init"}, *pieces])) == [Step("text", "One."), Step("text", "Two.")]


def test_what_is_no_clis_event_is_shown_as_it_is():
    steps = narrate(b'caf\xc3\xa9 \xff\n{"verdict": "approve"}')
    assert steps == [Step("output", "café \ufffd"), Step("output", '{"verdict": "approve"}')]
