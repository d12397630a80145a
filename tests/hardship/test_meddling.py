"""What users, and their tools, do to a repository while a run works in it."""

import pytest

from tests.support.repo import APPROVE, WRITE_A_FILE, queue


def in_checkout(repo, script):
    """A command that runs the script in the user's checkout, the first time that it is called."""
    return f"if mkdir '{repo.scratch}/once' 2>/dev/null; then (cd '{repo.path}' && {script}) >&2; fi"


def run_with(repo, moment, command):
    return repo.run(
        f"--verify-command={command if moment == 'check' else 'true'}",
        work=f"{WRITE_A_FILE}; {command if moment == 'session' else ''}",
        review=f"{command if moment == 'review' else ':'}; {APPROVE}",
    )


@pytest.mark.parametrize("moment", ["session", "review"])
def test_git_gc_during_a_run_loses_nothing(repo, moment):
    repo.commit({"TASKS.md": queue("a", "b")})

    run_with(repo, moment, f"git -C '{repo.path}' -c gc.reflogExpire=now gc -q --prune=now")

    assert (repo.landed(), len(repo.sessions())) == (["a", "b"], 4)
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work") == ""
    repo.grind("fsck")
    repo.git("fsck", "--strict")


@pytest.mark.parametrize("moment", ["session", "check", "review"])
def test_a_commit_that_is_dropped_from_the_target_does_not_come_back(repo, moment):
    repo.commit({"TASKS.md": queue("a")})
    dropped = repo.commit({"mistake.txt": "oops\n"})

    run_with(repo, moment, in_checkout(repo, "git reset -q --hard HEAD~"))

    assert (repo.landed(), repo.git("ls-files").split()) == (["a"], ["README.md", "TASKS.md", "a.txt"])
    assert dropped not in repo.git("rev-list", "main")


def test_a_target_with_a_whole_new_history_is_landed_on(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    squash = "git reset -q $(git commit-tree -m Anew HEAD^{tree}) && git reflog expire --expire=now --all"

    run_with(repo, "session", in_checkout(repo, f"{squash} && git gc -q --prune=now"))

    assert repo.git("log", "--format=%s").split("\n") == ["Do b", "Do a", "Anew"]


@pytest.mark.parametrize("script", ["git branch -m main trunk", "git switch -qc x && git branch -qD main"])
def test_a_target_that_goes_away_ends_the_run_and_keeps_the_work(repo, script):
    start = repo.commit({"TASKS.md": queue("a")})

    result = repo.grind("run", *repo.agent(f"{WRITE_A_FILE}; {in_checkout(repo, script)}"), code=1)

    assert "main is gone" in result.stdout + result.stderr
    repo.git("switch", "-qc", "main", start)
    repo.run(work="test -e a.txt")
    assert repo.landed() == ["a"]


@pytest.mark.parametrize("script", ["git worktree remove --force .", 'rm -rf "$PWD"', "rm .git"])
def test_a_worktree_that_is_destroyed_in_a_session_is_made_again(repo, script):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(work=f'if mkdir "$SCRATCH/once"; then {script}; else {WRITE_A_FILE}; fi', code=None)
    repo.run()

    assert repo.landed() == ["a"]
