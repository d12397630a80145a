"""Input beyond the limits in docs/limits.md is refused, within a cap on memory and on processor time."""

import base64
import json
import os
import sys

import pytest

from gitstate.actions.workspace import Workspace
from tests.store.logs import creation, receive, write_entry
from tests.support.repo import WRITE_A_FILE, queue

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
CAP = "ulimit -d 400000; ulimit -t 20"
HUGE = 2**29


def capped(repo, *arguments, **options):
    return repo.call("sh", "-c", f'{CAP}; exec git grind "$@"', "sh", *arguments, **options)


def huge_file(path):
    path.touch()
    os.truncate(path, HUGE)
    return path


@pytest.mark.parametrize(
    ("text", "times", "cause"),
    [
        ("- [ ] a\n", 2**21 + 1, "larger than 16 MiB"),
        ("- [ ] a\n", 2**21, "more than 500,000 lines"),
        ("<!-- policy: a -->\n- [ ] a\n", 10_000, "over 64 MiB"),
        (f"- [ ] a\n  - **ID**: {'x' * 2**18}\n", 1, "longer than 1,000 characters"),
    ],
    ids=["bytes", "lines", "policies", "id"],
)
def test_a_queue_file_beyond_a_limit(repo, text, times, cause):
    repo.write({"TASKS.md": text * times})
    assert cause in capped(repo, "list").stderr


def test_a_queue_file_larger_than_memory(repo):
    huge_file(repo.path / "TASKS.md")
    assert "larger than 16 MiB" in capped(repo, "list").stderr


def test_long_lines_and_deep_lists_within_the_limits_are_read(repo):
    deep = "".join(f"{'  ' * depth}- [ ] Level {depth}\n" for depth in range(2000))
    repo.write({"TASKS.md": f"---\nkey:\n{' ' * 2**20}[ ]\n\n{deep}"})
    assert json.loads(capped(repo, "list", "--json").stdout)["total"] == 1


def test_a_plan_beyond_a_limit(repo):
    nested = '{"summary": "s", "brief": {"a": ' + "[" * 10**6 + "]" * 10**6 + "}}"
    repo.write({"nested.json": nested, "long.json": json.dumps({"summary": "s", "slices": [{}] * 10_001})})
    huge_file(repo.path / "huge.json")
    for name, cause in {"huge": "limit of 5 MiB", "nested": "nested too deeply", "long": "is 10,000"}.items():
        assert cause in capped(repo, "validate", f"{name}.json", code=1).stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x91" * 10**6, "no readable data"),
        (b"\xdd\xff\xff\xff\xff", "no readable data"),
        (bytes(2**23), "8 MiB"),
    ],
    ids=["nested", "promises billions", "large"],
)
def test_a_signed_log_commit_beyond_a_limit_spoils_nothing_else(repo, data, cause):
    sound = write_entry(repo, 1, [creation("sound")])
    tree = repo.git("rev-parse", f"{sound}^{{tree}}")
    with Workspace(repo.path) as workspace:
        message = b"odd\n\nGrind-Data: " + base64.b64encode(data) + b"\n"
        receive(repo, workspace.store.objects.commit(message, tree, [sound]))

    result = capped(repo, "list")

    assert (cause in result.stderr, "Task sound" in result.stdout) == (True, True)


def test_an_agent_and_a_check_may_print_more_than_memory_holds(repo):
    repo.commit({"TASKS.md": queue("a")})
    flood = f"head -c {HUGE} /dev/zero"

    capped(repo, "run", "--no-review", f"--verify-command={flood}", *repo.agent(f"{WRITE_A_FILE}; {flood}"))

    assert repo.landed() == ["a"]
