"""The main job on the oldest git that we claim to work with."""

import os

from gitstate.git.batch import OLDEST_GIT
from tests.support.repo import APPROVE, Repo, queue
from tests.support.tools import from_conda


def use_git(version, folder, monkeypatch):
    folder.mkdir()
    (folder / "git").symlink_to(from_conda(f"git={version}") / "git")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_an_older_git_is_named_and_nothing_is_stored(repo, tmp_path, monkeypatch):
    use_git("2.33.0", tmp_path / "old", monkeypatch)

    assert "2.33.0 is too old" in repo.grind("create", "--title=A task", code=1).stderr

    assert repo.git("for-each-ref", "refs/grind") == ""


def test_two_slots_land_by_push_and_another_clone_sees_it(tmp_path, monkeypatch):
    use_git("2.34.1", tmp_path / "old", monkeypatch)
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
