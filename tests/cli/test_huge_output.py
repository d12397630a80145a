"""However much an agent prints, its transcript is bounded and `log` shows how it ended."""

import re
from pathlib import Path

from gitstate.sandbox.bounded_log import LARGEST_LOG
from tests.support.repo import WRITE_A_FILE, queue

PRINTED = 60_000_000


def test_a_flood_of_output_keeps_its_ends_until_cleanup_removes_it(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(work=f"echo first; yes 123456789 | head -c {PRINTED}; echo last; {WRITE_A_FILE}")

    (shown,) = repo.json("log", "a")["transcripts"]
    path = Path(shown["path"])
    head, left_out, tail = re.split(rb"\n\[([\d,]+) bytes of output are left out\]\n", path.read_bytes())
    assert path.stat().st_size <= LARGEST_LOG and head.startswith(b"first\n")
    assert len(head) + int(left_out.replace(b",", b"")) + len(tail) == PRINTED + len("first\nlast\n")
    assert [step["text"] for step in shown["steps"][-2:]] == ["123456789", "last"]
    assert shown["left_out"] + len(shown["steps"]) > (head + tail).count(b"\n")
    repo.grind("cleanup", "--older-than=0")
    assert not path.exists()
