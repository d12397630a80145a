"""Locales and limits that a machine imposes, and settings that span two commands."""

import os
import subprocess

import pytest

from tests.support.plans import part, planned
from tests.support.repo import queue
from tests.support.tools import MACHINE_ENVIRON, program


def test_slices_that_a_run_left_unlanded_are_kept_by_a_merge_without_squash(repo):
    start, id = repo.git("rev-parse", "HEAD"), planned(repo, part("one"), part("two"))
    work, review = 'echo done > "$GRIND_SLICE.txt"', """echo '{"verdict": "approve", "summary": "fine"}'"""
    repo.run("--land=none", work=work, review=review)

    repo.grind("merge", id, "--no-squash")

    assert repo.git("log", "--reverse", "--format=%s", f"{start}..").splitlines() == ["Do one", "Do two"]
    assert repo.state(id) == "completed"


@pytest.mark.slow
def test_a_latin_1_locale_gets_latin_1_and_the_task_keeps_its_text(repo, tmp_path):
    making = program("localedef"), "-i", "en_US", "-f", "ISO-8859-1", tmp_path / "en_US.ISO-8859-1"
    subprocess.run(making, check=True, env=MACHINE_ENVIRON)
    env = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "en_US.ISO-8859-1"}
    repo.commit({"TASKS.md": "- [ ] Café → 茶\n"})

    def latin_1(*words):
        return repo.grind(*words, env=env, encoding="latin-1").stdout

    assert "Café ? ?" in latin_1("list")
    assert "Café ? ?" in latin_1("run", *repo.agent('echo "$GRIND_TITLE" > title.txt'))
    assert "Thé" in latin_1("add", "Thé".encode("latin-1"))

    assert repo.read("title.txt").strip() == repo.git("log", "-1", "--format=%s") == "Café → 茶"
    assert "Thé" in repo.read("TASKS.md")


@pytest.mark.slow
def test_eight_slots_work_in_500_megabytes_of_address_space(repo):
    repo.commit({"TASKS.md": queue(*"abcdefgh"), "Makefile": "test:\n\ttrue\n"})
    limited = "sh", "-c", 'ulimit -v "$0" && exec git grind run -j 8 "$@"'

    cramped = repo.call(*limited, "130000", *repo.agent(), code=1)
    repo.call(*limited, "500000", *repo.agent())

    assert "memory" in cramped.stdout + cramped.stderr
    assert sorted(repo.landed()) == [*"abcdefgh"]
