"""The log as git sees it, under contention and after crashes."""

import shutil
import subprocess
import sys

import pytest

from gitstate.sources.tasksmd.identity import candidate
from tests.actions.calls import create
from tests.store.logs import FETCH_LOGS, delete_index
from tests.support.repo import Repo, queue

WRITER = """
import sys
from pathlib import Path
from gitstate.actions.settle import refresh
from gitstate.actions.tasks import add_task
from gitstate.actions.workspace import Workspace
from gitstate.model.values import Definition

sys.stdin.read()
for number in range(10):
    with Workspace(Path.cwd()) as workspace:
        refresh(workspace)
        add_task(workspace, Definition(f"{sys.argv[1]} {number}"), "implement")
"""


def titles(repo):
    return sorted(item["task"]["title"] for item in repo.json("list", "--limit=0")["tasks"])


def own_log(repo):
    return repo.git("for-each-ref", "--format=%(refname)", "refs/grind/log")


def test_git_fsck_is_clean_and_git_verifies_every_signature(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run(work='touch "$GRIND_TASK.txt"; [ "$GRIND_TASK" = a ]', code=3)
    commits = repo.git("rev-list", "--glob=refs/grind/log", "refs/notes/grind").split()
    signers = f"gpg.ssh.allowedSignersFile={repo.json('config')['allowed_signers']}"

    checked = repo.call("git", "fsck", "--strict", "--no-dangling")
    verified = repo.call("git", "-c", signers, "verify-commit", *commits)

    assert checked.stdout + checked.stderr == ""
    assert verified.stderr.count('Good "git" signature for') == len(commits) > 3


def test_eight_processes_writing_at_once_lose_no_event(repo):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(name)], cwd=repo.path, stdin=subprocess.PIPE)
        for name in range(8)
    ]
    for writer in writers:
        writer.stdin.close()
    while any(writer.poll() is None for writer in writers):
        repo.git("pack-refs", "--all", code=None)

    assert [writer.wait() for writer in writers] == [0] * 8
    expected = [f"{name} {number}" for name in range(8) for number in range(10)]
    assert titles(repo) == expected
    delete_index(repo)
    assert titles(repo) == expected
    repo.git("fsck", "--strict")


def test_eight_claims_at_once_get_different_tasks(repo):
    repo.commit({"TASKS.md": queue(*"abcdefgh")})

    claims = [repo.start("next", "--claim") for _ in range(8)]

    assert [claim.wait() for claim in claims] == [0] * 8, (repo.scratch / "output").read_text()
    assert [item["task"]["claimed_by"] for item in repo.json("list")["tasks"]] == ["Test"] * 8


def test_three_runs_at_once_start_and_land_each_task_once(repo):
    repo.commit({"TASKS.md": queue(*"abcdef")})
    flags = "--no-review", "--verify-command=true", *repo.agent()

    runs = [repo.start("run", *flags) for _ in range(3)]

    assert [run.wait() for run in runs] == [0] * 3, (repo.scratch / "output").read_text()
    assert sorted(repo.sessions()) == [f"{id} implement" for id in "abcdef"]
    assert sorted(repo.landed()) == list("abcdef")
    assert len(repo.git("notes", "--ref=grind", "list").splitlines()) == 6
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("ref", ["{log}", "refs/notes/grind", "refs/grind/locks/task/{key}"])
def test_the_lock_file_of_a_killed_writer_is_cleared(repo, ref):
    repo.commit({"TASKS.md": queue("a")})
    repo.grind("claim", create(repo))
    _, key = candidate("a", "", "", 1)
    lock = f".git/{ref.format(log=own_log(repo), key=key)}.lock"
    repo.write({lock: ""})
    repo.call("touch", "-t", "202001010000", lock)

    repo.run()

    assert (len(repo.landed()), (repo.path / lock).exists()) == (1, False)


def test_stale_locks_on_an_object_and_on_packed_refs_are_cleared(repo):
    repo.commit({"TASKS.md": queue("a")})
    empty_tree = repo.git("hash-object", "-ttree", "/dev/null")
    locks = f".git/objects/{empty_tree[:2]}/{empty_tree[2:]}.lock", ".git/packed-refs.lock"
    repo.write(dict.fromkeys(locks, ""))
    repo.call("touch", "-t", "202001010000", *locks)

    repo.run()

    assert repo.state("a") == "completed"
    assert repo.call("git", "fsck", "--strict").stderr == ""


def test_state_and_unlanded_work_survive_garbage_collection(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land=none")
    shutil.rmtree(repo.json("config")["folder"])
    repo.git("worktree", "prune")

    repo.git("gc", "-q", "--prune=now")
    delete_index(repo)
    repo.run()

    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement"])


def test_a_copied_clone_forks_the_log_and_both_end_with_the_union(repo, tmp_path):
    create(repo, title="before")
    copy = Repo(shutil.copytree(repo.path, tmp_path / "copy"))
    create(repo, title="here")
    create(copy, title="there")

    repo.git("fetch", "-q", copy.path, FETCH_LOGS)
    create(repo, title="after")
    copy.git("fetch", "-q", repo.path, FETCH_LOGS)

    assert titles(repo) == titles(copy) == ["after", "before", "here", "there"]
    assert len(repo.git("log", "-1", "--format=%P", own_log(repo)).split()) == 2


def test_a_note_that_the_user_added_is_kept(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("notes", "--ref=grind", "add", "-m", "mine")

    repo.run()

    assert repo.git("notes", "--ref=grind", "show", "HEAD~") == "mine"
    assert "Task: a" in repo.git("notes", "--ref=grind", "show", "HEAD")
