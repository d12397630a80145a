"""The main job on the oldest git that we claim to work with."""

import os

from gitstate.runner.preflight import OLDEST_GIT
from tests.support.repo import APPROVE, Repo, queue
from tests.support.tools import from_conda


def test_two_slots_land_by_push_and_another_clone_sees_it(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/git").symlink_to(from_conda("git=2.34.1") / "git")
    monkeypatch.setenv("PATH", str(tmp_path / "old"), prepend=os.pathsep)
    first = Repo.create(tmp_path / "first")
    assert first.git("version").startswith("git version {}.{}.".format(*OLDEST_GIT))
    first.commit({"TASKS.md": queue("a", "b", "c")})
    origin = first.clone(tmp_path / "origin.git", "--bare")
    ours, theirs = origin.clone(tmp_path / "ours"), origin.clone(tmp_path / "theirs")
    ours.grind("init", "--remote=origin")

    ours.run("-j2", "--land=push", "--verify-command=test -e README.md", review=APPROVE)

    assert (sorted(origin.landed()), ours.git("status", "--porcelain")) == (["a", "b", "c"], "")
    theirs.grind("init", "--remote=origin")
    theirs.git("pull", "-q")
    assert theirs.json("status")["counts"] == {"completed": 3}
    theirs.grind("fsck")
