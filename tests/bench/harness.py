"""Throwaway repositories, timing, and the table that the benchmark prints."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.conftest import PROGRAMS
from tests.support.repo import Repo

# Instant agents. The work is one builtin, so that an agent's own time is one shell's start.
WORK = 'echo done > "$GRIND_TASK$GRIND_SLICE.txt"'
AGENT = f"""if [ "$GRIND_ROLE" = review ]; then echo '{{"verdict": "approve"}}'; else {WORK}; fi"""
PYTHON_START = sys.executable, "-c", "pass"
_numbers = count()


@contextmanager
def sandbox():
    """Its own HOME and PATH, so that no coding client of this machine can be found."""
    with tempfile.TemporaryDirectory(prefix="grind-bench-") as name:
        root = Path(name)
        (root / "bin").mkdir()
        for program in (*PROGRAMS.split(), "unshare", "ip", "perl", "tac", "cmp", "df", "du", "stat", "curl"):
            if found := shutil.which(program):
                (root / "bin" / program).symlink_to(found)
        (root / "bin/python3").symlink_to(Path(sys.executable).resolve())
        (root / "bin/git-grind").symlink_to(Path(sys.executable).with_name("git-grind"))
        (root / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"
            "[gc]\nautoDetach = false\n"
        )
        os.environ.clear()
        os.environ.update(HOME=name, PATH=f"{name}/bin", LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        yield root


def new_repo(files=None):
    repo = Repo.create(Path.home() / f"repo-{next(_numbers)}")
    if files:
        repo.write(files)
        repo.git("add", "--all")
        repo.git("commit", "-qm", "Add the files")
    return repo


def entries(number, details="Write one small file, named after the task."):
    return "# Tasks\n\n## P1\n\n" + "".join(
        f"- [ ] Write file {n}\n  - **ID**: t{n}\n  - **Details**: {details}\n\n" for n in range(number)
    )


def once(argv, cwd=None, **options):
    """Seconds of wall time for one whole process."""
    start = time.perf_counter()
    result = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, **options)
    seconds = time.perf_counter() - start
    assert result.returncode == 0, f"{argv}: {result.stdout[-1000:]} {result.stderr[-1000:]}"
    return seconds


def median(action, times=15):
    action()
    return statistics.median(action() for _ in range(times))


def python_start():
    return median(lambda: once(PYTHON_START))


def beside_python(action, times=15):
    """Its seconds and their ratio to Python's start. The two take turns, since the machine's speed drifts."""
    action()
    return medians([(action(), once(PYTHON_START)) for _ in range(times)])


def medians(pairs):
    seconds, baseline = map(statistics.median, zip(*pairs, strict=True))
    return seconds, seconds / baseline


def bare_commit(repo=None):
    """One `echo; git add; git commit`, as an agent with no tool around it would make."""
    repo = repo or new_repo()
    return median(
        lambda: once(["sh", "-c", f"echo x > f{next(_numbers)}; git add -A; git commit -qm x"], repo.path),
        101,
    )


def shell_start():
    return median(lambda: once(["sh", "-c", ":"]), 31)


def grind(repo, *arguments):
    return once(["git-grind", *arguments], repo.path)


class Table:
    def __init__(self):
        self.missed = 0
        print(f"{'What':58}{'Measured':>12}{'Ratio':>9}  Target", flush=True)

    def row(self, what, measured, ratio=None, target=None, of=""):
        """`measured` is seconds, or text."""
        shown = (
            measured
            if isinstance(measured, str)
            else f"{measured * 1000:,.1f} ms"
            if measured < 10
            else f"{measured:.1f} s"
        )
        is_missed = target is not None and ratio > target
        self.missed += is_missed
        goal = f"{target:g}x {of}" if target is not None else of
        if is_missed:
            goal += "  MISSED"
        print(f"{what:58}{shown:>12}{'' if ratio is None else f'{ratio:.2f}x':>9}  {goal}", flush=True)
