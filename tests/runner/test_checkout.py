"""The user's checkout, index and stash are theirs."""

import os
import shutil

import pytest

from tests.support.remotes import write_script
from tests.support.repo import WRITE_A_FILE, queue


def test_uncommitted_staged_and_stashed_work_survives_a_landing(repo):
    repo.commit({"TASKS.md": queue("a"), "one": "1\n", "two": "2\n"})
    repo.write({"one": "stashed\n"})
    repo.git("stash")
    repo.write({"one": "staged\n"})
    repo.git("add", "one")
    repo.write({"one": "edited again\n", "two": "edited\n", "three": "untracked\n"})
    views = ("status", "--porcelain"), ("diff",), ("diff", "--cached"), ("rev-parse", "stash")
    before = [repo.git(*view) for view in views]

    repo.run("--verify-command=grep -qx 2 two && ! test -e three")

    assert repo.landed() == ["a"]
    assert [repo.git(*view) for view in views] == before


def test_a_task_waits_in_merge_for_an_uncommitted_edit_and_lands_once_the_way_is_clear(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "a.txt": "old\n"})
    repo.write({"a.txt": "mine\n"})

    summary = repo.run()

    assert (repo.read("a.txt"), repo.state("a"), repo.landed()) == ("mine\n", "merge", ["b"])
    assert "a.txt" in summary["waiting"][0]["reason"]
    repo.git("checkout", "a.txt")
    assert repo.run()["sessions"] == 0
    assert (repo.read("a.txt"), repo.landed()) == ("done\n", ["b", "a"])


def test_an_ignored_file_of_the_users_is_not_overwritten(repo):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "a.txt\n"})
    repo.write({"a.txt": "mine\n"})

    repo.run(work=f": > .gitignore; {WRITE_A_FILE}")

    assert (repo.read("a.txt"), repo.state("a")) == ("mine\n", "merge")


def test_a_refused_landing_leaves_a_staged_queue_file_as_it_was(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"TASKS.md": queue("a") + "\nStaged.\n", "a.txt": "untracked\n"})
    repo.git("add", "TASKS.md")
    repo.write({"TASKS.md": queue("a") + "\nStaged.\nNot staged.\n"})
    before = repo.git("diff"), repo.git("diff", "--cached")

    repo.run()

    assert (repo.state("a"), repo.read("a.txt")) == ("merge", "untracked\n")
    assert (repo.git("diff"), repo.git("diff", "--cached")) == before


def test_a_commit_that_the_user_makes_during_a_session_is_kept(repo):
    repo.commit({"TASKS.md": queue("a")})
    user = 'cd "$CHECKOUT"; echo mine > mine; git add mine; git commit -qm Mine'

    repo.run("--verify-command=true", work=f"{WRITE_A_FILE}; {user}")

    assert repo.git("log", "-2", "--format=%s").splitlines() == ["Do a", "Mine"]


def test_a_conflict_with_the_users_commit_goes_to_a_resolve_session(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = f"""
        if [ "$GRIND_ROLE" = resolve ]; then echo both > a.txt; exit; fi
        {WRITE_A_FILE}; cd "$CHECKOUT"; echo mine > a.txt; git add a.txt; git commit -qm Mine
    """

    repo.run(work=work)

    assert (repo.sessions(), repo.read("a.txt")) == (["a implement", "a resolve"], "both\n")


def test_work_lands_on_the_target_after_the_user_switches_branch(repo):
    start = repo.commit({"TASKS.md": queue("a", "b")})

    repo.run(work=f'{WRITE_A_FILE}; git -C "$CHECKOUT" checkout -qB other {start}')

    assert (repo.landed("main"), repo.git("rev-parse", "HEAD")) == (["a", "b"], start)
    assert (repo.read("TASKS.md"), repo.git("status", "--porcelain")) == (queue("a", "b"), "")


def test_a_task_waits_while_the_user_is_in_the_middle_of_a_merge(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("checkout", "-qb", "other")
    repo.commit({"file": "theirs\n"})
    repo.git("checkout", "-q", "main")
    tip = repo.commit({"file": "ours\n"})

    repo.run(work=f'{WRITE_A_FILE}; ! git -C "$CHECKOUT" merge other')

    assert (repo.state("a"), repo.git("rev-parse", "main")) == ("merge", tip)
    assert repo.git("status", "--porcelain") == "AA file"


def test_a_users_index_lock_is_left_alone(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({".git/index.lock": ""})

    summary = repo.run()

    assert (repo.path / ".git/index.lock").exists()
    assert (repo.state("a"), "index.lock" in summary["waiting"][0]["reason"]) == ("merge", True)


@pytest.mark.parametrize("moment", ["before the merge", "once it has written the files"])
def test_a_switch_at_the_last_instant_moves_only_the_target(repo, tmp_path, monkeypatch, moment):
    start = repo.commit({"TASKS.md": queue("a")})
    repo.git("branch", "other")
    repo.write({"TASKS.md": queue("a") + "\nMine.\n"})
    git, switch = shutil.which("git"), "symbolic-ref HEAD refs/heads/other"
    if moment == "before the merge":
        script = f'case "$*" in *--ff-only*) {git} {switch};; esac\nexec {git} "$@"'
        write_script(tmp_path / "bin/git", script)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    else:
        repo.write({".git/info/attributes": "a.txt filter=switch\n"})
        repo.git("config", "filter.switch.smudge", f"{git} -c core.hooksPath=/dev/null {switch}; cat")

    repo.call("git-grind", "run", "--no-review", *repo.agent())  # `git grind` would put its own git first.

    assert (repo.landed("main"), repo.git("rev-parse", "HEAD", "other").split()) == (["a"], [start, start])
    assert (repo.git("status", "--porcelain=v2").split()[1::9], repo.git("diff", "--cached")) == ([".M"], "")
