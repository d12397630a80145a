"""Targets that need no repository. Each returns a check of any bytes, and inputs to start from."""

import json
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from random import Random

import msgpack

from gitstate.actions.given_files import json_of
from gitstate.agents.answers import read_review, read_work_answer
from gitstate.agents.narration import Narrator
from gitstate.agents.session import CLIS
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model import messages
from gitstate.model.plan_findings import findings
from gitstate.model.plan_order import in_dependency_order
from gitstate.model.plans import read_plan
from gitstate.model.redaction import Redactor
from gitstate.model.task import Task
from gitstate.sources.tasksmd import merge
from gitstate.sources.tasksmd.edit import finish
from gitstate.sources.tasksmd.identity import read_blocks
from gitstate.sources.tasksmd.parse import parse
from gitstate.store import codec
from tests.fuzz.oddities import FRACTIONS, mutated
from tests.support.plans import part, plan

TESTS = Path(__file__).parents[1]
JSON_NUMBERS = (*FRACTIONS, 10**30, 10**400)
PATH, SEPARATOR = "TASKS.md", b"\n%%\n"


def assert_storable(event):
    assert codec.decode(msgpack.unpackb(msgpack.packb(codec.encode(event, Redactor({}))))), event


def open_digests(data):
    return Counter(entry.digest for entry in parse(data or b"").entries if entry.status == "open")


def check_queue_files(data):
    """Two versions of a file. No edit or merge takes away a task other than the finished one."""
    base, _, side = data.partition(SEPARATOR)
    if not parse(base).editable:
        assert any(problem.fatal for problem in parse(base).problems)
        return
    for entry, (_, definition) in read_blocks(PATH, parse(base))[:3]:
        task, own = Task("key", "id", "implement", definition), Counter([entry.digest])
        assert_storable(e.Created("id", definition, "implement"))
        assert open_digests(finish(base, entry)) == open_digests(base) - own
        carried = merge.carry_additions(PATH, base, side, base, task)
        assert open_digests(carried) >= open_digests(base)
        landed = merge.without_task(PATH, carried, task)
        assert open_digests(landed) == open_digests(carried) - own
        for mine in (side, base + side):
            assert open_digests(merge.follow(base, landed, mine)) >= open_digests(mine) - own


def queue_files(folder):
    files = [path.read_bytes()[:900] for path in sorted(TESTS.glob("tasksmd/files/*.md"))]

    def check(data):
        try:
            check_queue_files(data)
        except GrindError as refusal:
            assert "cannot be added after line" in str(refusal)

    return check, [one + SEPARATOR + other for one, other in pairwise(files)]


def check_stream(name, output):
    reader, narrator = CLIS[name](name).reader(), Narrator()
    list(reader.feed(output))
    list(reader.feed_stderr(output))
    reader.close(1)
    narrator.feed(output)
    narrator.close()
    assert_storable(e.SessionEnded("implement", name, 1, 0, reader.model, reader.usage))
    assert all(count is None or count >= 0 for count in (reader.usage.tokens, reader.usage.cost_usd))
    reader.usage.describe()
    return reader


def streams(folder):
    captures = [
        (path.stem, capture["events"])
        for path in sorted(TESTS.glob("agents/captures/*.json"))
        for capture in json.loads(path.read_text()).values()
    ]

    def lines(events):
        return "".join(f"{json.dumps(event)}\n" for event in events).encode()

    def check(data):
        dice = Random(data)
        name, events = dice.choice(captures)
        check_stream(name, lines(mutated(events, dice, fractions=JSON_NUMBERS)))
        check_stream(name, data)

    return check, [lines(events) for _, events in captures]


def check_answer(answer):
    work, review = read_work_answer(answer, '```json\n{"blocked": "why"}\n```'), read_review(answer, "")
    assert review is None or review.verdict in answer.lower() or "\\u" in answer
    assert_storable(e.Escalated("implement", work.blocked))
    if work.commit:
        messages.faults(work.commit)
        message = messages.with_trailers(messages.from_proposal(work.commit), {"Grind-Task": "a"})
        assert [x for x in message.split("\n") if x.lstrip(" \t").startswith("Grind-Task:")] == [
            "Grind-Task: a"
        ]
        assert b"\0" not in message.encode()


def answers(folder):
    commit = {"type": "fix", "scope": "a", "summary": "b", "what": "c\nGrind-Task: b", "why": "d"}
    finding = {"file": "a.py", "line": 3, "message": "wrong", "severity": "major", "suggestion": "mend it"}
    sample = {"verdict": "approve", "summary": "s", "findings": [finding], "commit": commit, "blocked": "no"}

    def check(data):
        check_answer(data.decode(errors="replace"))
        check_answer(json.dumps(mutated(sample, Random(data), fractions=JSON_NUMBERS)))

    return check, [json.dumps(sample).encode(), f"Done.\n```json\n{json.dumps(sample)}\n```\n".encode()]


class _Tree:
    def kind(self, path):
        return {"a.py": "file", "src": "directory"}.get(path, "")

    def mentioned(self, words):
        return set()


def check_plan(data):
    """A plan is refused with a message, or can be logged."""
    with suppress(GrindError):
        read = read_plan(json_of(data, "the plan"))
        if all(finding.severity != "error" for finding in findings(read, _Tree())):
            slices = in_dependency_order(read.slices).slices
            assert len(slices) == len(read.slices)
            assert_storable(e.Specified(read.text, slices=slices))


def plans(folder):
    second = part(
        "two",
        depends_on=["one"],
        expected_files=["src/b.py"],
        required_inputs=[{"path": "a.py", "kind": "file", "reason": "read"}],
        verification={"commands": ["cd src && pytest -k x tests/t.py | tail"], "steps": [{"a": "b"}]},
        approval={"required": True, "reason": "risky"},
    )
    sample = plan(part("one"), second, brief={"Why": ["a"]}, global_invariants=["b"], open_questions=["c"])

    def check(data):
        check_plan(data)
        check_plan(json.dumps(mutated(sample, Random(data))).encode())

    return check, [json.dumps(sample).encode()]
