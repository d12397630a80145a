"""What fuzzing has found. `python -m tests.fuzz` looks for more."""

import json

import pytest

from gitstate.sources.tasksmd.edit import insert
from gitstate.sources.tasksmd.parse import parse
from tests.fuzz import logs, parsers
from tests.fuzz.oddities import replaced
from tests.store.logs import creation, receive, write_entry
from tests.support.repo import WRITE_A_FILE, queue


@pytest.mark.parametrize("opener", [b"```", b"<!--"])
def test_a_task_is_added_ahead_of_a_fence_that_is_never_closed(opener):
    edited = insert(b"## P1\n- [ ] Mow\n\n%s\nnotes\n" % opener, parse(b"## P2\n- [ ] Rake\n").entries)

    assert edited == b"## P1\n- [ ] Mow\n\n## P2\n\n- [ ] Rake\n\n%s\nnotes\n" % opener


def test_a_queue_file_with_no_place_for_an_added_task_does_not_stop_the_run(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = f"""{WRITE_A_FILE}; echo '- [ ] Found (@you)' >> TASKS.md; echo '```' > "$CHECKOUT/TASKS.md" """

    repo.run("--follow-ups=run", work=work)
    repo.grind("queue", "add", "a")  # Its entry is gone, which holds it.
    repo.run("--follow-ups=run", work=work)

    assert repo.state("a") == "completed"
    assert "Found" in repo.git("show", "main:TASKS.md")


@pytest.mark.parametrize("number", [True, -1, 10**30, 10**400, 1e308])
def test_a_count_or_cost_that_cannot_be_right_is_left_out(number):
    usage = {"input": number, "output": 5, "cost": {"total": number}}
    event = {"type": "message_end", "message": {"role": "assistant", "content": [], "usage": usage}}

    reader = parsers.check_stream("pi", json.dumps(event).encode())

    assert (reader.usage.tokens, reader.usage.cost_usd) == (5, None)


def test_json_of_any_depth_is_read_or_refused():
    for depth in (*range(800, 1010), 10**5):
        nested = "[" * depth + "]" * depth
        parsers.check_answer(f'{{"verdict": "approve", "findings": [{{"message": "m", "line": {nested}}}]}}')
        parsers.check_stream("claude-code", b'{"type":"result","is_error":1,"errors":%s}\n' % nested.encode())
        parsers.check_plan(f'{{"summary": "s", "brief": {{"a": {nested}}}}}'.encode())


ODD_VALUES = {
    "input_tokens": 2**64 - 1,
    "output_tokens": 2**63 - 1,
    "seconds": float("nan"),
    "cost_usd": float("inf"),
    "at": 2**36,
    "target": "@{u}",
    "branch": "a\0b",
    "base": "",
    "path": "../TASKS.md",
}


def test_odd_values_in_signed_events_spoil_no_command_or_page(repo):
    base, commit = logs.prepare(repo)
    stories = {f"odd{n}": logs.story(f"odd{n}", base, commit)[:-2] for n in range(len(ODD_VALUES))}
    events = [
        event
        for story, (name, value) in zip(stories.values(), ODD_VALUES.items(), strict=True)
        for event in replaced(story, name, lambda _, value=value: value)
    ]
    receive(repo, write_entry(repo, 2, events))

    logs.read_everything(repo, list(stories))

    repo.run("sound")
    assert repo.landed() == ["sound"]


@pytest.mark.parametrize("depth", [300, 500])
def test_a_deeply_nested_event_spoils_no_command(repo, depth):
    logs.prepare(repo)
    nested = json.loads("[" * depth + "]" * depth)
    receive(repo, write_entry(repo, 2, [creation("odd"), {"kind": "new", "task": "odd", "data": nested}]))

    logs.read_everything(repo, ["odd"])

    assert "newer" in repo.json("get", "odd")["message"]
