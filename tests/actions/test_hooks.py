"""What the installed hooks do as a user commits, merges, rebases and pushes."""

import os
import shutil

import psutil
import pytest

from tests.support.repo import Repo, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def spy(tmp_path, monkeypatch):
    """Lists the hooks' calls to the tool. `spy(script)` has a shell script stand in for their work."""
    folder, real = tmp_path / "spy", shutil.which("git-grind")
    folder.mkdir()
    (folder / "calls").touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def calls(script=None):
        if script is not None:
            (folder / "git-grind").write_text(
                f'#!/bin/sh\ncase "$*" in "hooks follow" | "sync --from-hook")\n'
                f'echo "$*" >> "{folder}/calls"\n{script}\nesac\nexec "{real}" "$@"\n'
            )
            (folder / "git-grind").chmod(0o755)
        return (folder / "calls").read_text().splitlines()

    calls("")
    return calls


def implement(repo, *gates):
    """A task with uncommitted work on the branch `work`, which is left checked out."""
    id = repo.json("create", "--title", "Greet", "--ready")["task"]["id"]
    repo.git("switch", "-qc", "work")
    repo.write({"greeting.txt": "hello\n"})
    repo.grind("implemented", id, *gates)
    return id


def logged(repo):
    """The log's subjects, read without a command of ours, which would catch up by itself."""
    return repo.git("log", "--format=%s", "--glob=refs/grind/log")


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
def test_a_commit_is_recorded_and_a_merge_completes_the_task(repo, how):
    repo.grind("hooks", "install")
    id = implement(repo, "--human-review")
    repo.commit({"greeting.txt": "hello\n"})
    assert "committed" in logged(repo)
    repo.git("switch", "-q", "main")
    said = repo.call("git", "merge", "--no-edit", how, "work").stderr
    if how == "--squash":
        assert "merged" not in logged(repo)
        said = repo.call("git", "commit", "-m", "Greet").stderr
    assert "merged" in logged(repo)
    assert f"{id} is completed. It bypassed: human" in said
    assert repo.json("get", id)["task"]["landing"]["bypassed"]


def test_hooks_work_in_a_linked_worktree_of_a_moved_clone_with_the_tool_off_the_path(
    repo, tmp_path, programs
):
    repo.grind("hooks", "install")
    moved = Repo(repo.path.rename(tmp_path / "moved clone"))
    moved.git("worktree", "add", "--detach", tmp_path / "linked")
    linked = Repo(tmp_path / "linked")
    implement(linked)
    editor_path = shutil.copytree(
        programs, tmp_path / "bin", symlinks=True, ignore=shutil.ignore_patterns("git-grind")
    )
    linked.git("add", ".")
    linked.git("commit", "-m", "Greet", env=os.environ | {"PATH": str(editor_path)})
    assert "committed" in logged(moved)


@pytest.mark.parametrize("how", ["--ff-only", "--rebase"])
def test_a_pull_that_brings_a_trailer_completes_the_task(repo, tmp_path, how):
    clone = repo.clone(tmp_path / "clone")
    clone.grind("hooks", "install")
    id = clone.json("create", "--title", "Greet", "--ready")["task"]["id"]
    repo.commit({"greeting.txt": "hello\n"}, f"Greet\n\nGrind-Task: {id}")
    repo.commit({"later.txt": ""})
    if how == "--rebase":
        clone.commit({"own.txt": ""})
    clone.git("pull", how)
    assert "merged" in logged(clone)


def test_an_amend_voids_the_evidence_and_a_clean_rebase_keeps_the_review(repo):
    repo.grind("hooks", "install")
    id = implement(repo, "--agent-review", "--human-review")
    repo.commit({"greeting.txt": "hello\n"})
    repo.grind("implementation", "review", "agent", "approved", id)
    repo.git("switch", "-q", "main")
    repo.commit({"other.txt": ""})
    before = logged(repo)
    repo.git("rebase", "main", "work")
    assert logged(repo) != before
    assert repo.state(id) == "human_review"
    repo.write({"greeting.txt": "goodbye\n"})
    assert "is now in automated_review" in repo.call("git", "commit", "-a", "--amend", "--no-edit").stderr


def test_amend_and_rebase_keep_the_notes(repo):
    repo.grind("hooks", "install")
    assert repo.call("git", "commit", "--amend", "-m", "No notes yet").stderr == ""
    repo.git("branch", "base")
    repo.commit({"a.txt": ""})
    repo.git("notes", "--ref=grind", "add", "-m", "Task: a")
    repo.git("commit", "--amend", "-m", "Reworded")
    repo.git("switch", "-q", "base")
    repo.commit({"b.txt": ""})
    repo.git("rebase", "base", "main")
    assert repo.git("notes", "--ref=grind", "show") == "Task: a"


def test_the_tool_is_not_started_for_other_commits_or_inside_a_run(repo, spy):
    repo.grind("hooks", "install")
    repo.commit({"a.txt": ""})
    implement(repo)
    repo.git("switch", "-qc", "work-on-something-else")
    repo.commit({"b.txt": ""})
    repo.git("commit", "--amend", "-m", "Reworded")
    repo.git("switch", "-q", "work")
    repo.git("commit", "--allow-empty", "-m", "In a session", env=os.environ | {"GRIND_SLOT": "0"})
    assert spy() == []
    repo.commit({"greeting.txt": "hello\n"})
    assert spy() == ["hooks follow"]


def test_a_commit_is_quiet_once_the_tool_is_broken_or_gone(repo, tmp_path, spy):
    repo.grind("hooks", "install")
    implement(repo)
    spy("echo 'No module named git_grind' >&2; exit 1")
    assert repo.call("git", "commit", "--allow-empty", "-m", "Broken").stderr == ""
    (tmp_path / "spy/git-grind").unlink()
    bare_path = shutil.copytree(
        os.path.dirname(shutil.which("git-grind")),
        tmp_path / "bin",
        symlinks=True,
        ignore=shutil.ignore_patterns("git-grind"),
    )
    gone = repo.call(
        "git", "commit", "--allow-empty", "-m", "Gone", env=os.environ | {"PATH": str(bare_path)}
    )
    assert (gone.stderr, spy()) == ("", ["hooks follow"])


def test_a_tool_that_hangs_is_ended(repo, spy):
    repo.grind("hooks", "install")
    implement(repo)
    spy(f"echo $$ > '{repo.scratch}/pid'; exec sleep 600")
    assert repo.call("git", "commit", "--allow-empty", "-m", "Stuck").stderr == ""
    pid = int((repo.scratch / "pid").read_text())
    wait_until(
        lambda: all(p.pid != pid or p.info["status"] == "zombie" for p in psutil.process_iter(["status"]))
    )
    assert not list((repo.path / ".git/grind").glob("hook-output*"))


def test_a_branch_with_no_commits_of_its_own_is_not_completed(repo):
    repo.grind("hooks", "install")
    id = implement(repo)
    repo.git("switch", "-q", "main")
    repo.commit({"other.txt": ""})
    repo.git("merge", "work")
    assert repo.state(id) == "commit"


@pytest.mark.parametrize("hooks", ["install", "uninstall"])
def test_a_squash_merge_in_a_clone_without_the_tool_completes_the_task(repo, tmp_path, hooks):
    repo.grind("hooks", hooks)
    id = implement(repo)
    repo.commit({"greeting.txt": "hello\n"})
    repo.git("switch", "-q", "main")
    plain = repo.clone(tmp_path / "plain")
    plain.commit({"other.txt": ""})
    plain.git("merge", "--squash", "origin/work")
    plain.git("commit", "-m", "Greet")
    if hooks == "uninstall":
        repo.grind("committed", id)
    repo.git("branch", "-D", "work")
    repo.git("pull", plain.path, "main")
    assert ("merged" in logged(repo)) == (hooks == "install")
    assert repo.state(id) == "completed"


@pytest.fixture
def sharing(repo, tmp_path, spy):
    for name in ("origin", "other"):
        repo.git("init", "-q", "--bare", tmp_path / name)
        repo.git("remote", "add", name, tmp_path / name)
    repo.git("config", "grind.remote", "origin")
    return repo


def test_only_a_real_push_to_the_shared_remote_carries_state(sharing, spy):
    sharing.grind("hooks", "install")
    spy("exit 1")
    sharing.git("config", "alias.rehearse", "push -n")
    for words in ("push --dry-run", "push -n", "push -vn", "push --dry", "-C . push -fn", "rehearse"):
        sharing.git(*words.split(), "origin", "main")
    sharing.git("push", "other", "main")
    sharing.git("push", "origin", "main:ours", env=os.environ | {"GRIND_PUSHING": "1"})
    assert spy() == []
    sharing.git("push", "--no-signed", "origin", "main")
    assert spy() == ["sync --from-hook"]
    assert "refs/heads/main" in sharing.git("ls-remote", "origin")


@pytest.mark.parametrize(
    "veto",
    [
        '#!/bin/sh\necho "$1 $2 $GRIND_PUSHING$(cat)" > seen\nexec test -e allowed\n',
        "#!/usr/bin/env python3\nimport os, sys\n"
        "print(*sys.argv[1:], input(), file=open('seen', 'w'))\nsys.exit(not os.path.exists('allowed'))\n",
    ],
    ids=["shell", "python"],
)
def test_the_users_pre_push_hook_keeps_its_input_and_its_veto(sharing, tmp_path, spy, veto):
    sharing.write({".git/hooks/pre-push": veto})
    (sharing.path / ".git/hooks/pre-push").chmod(0o755)
    sharing.grind("hooks", "install")
    spy("cat > /dev/null; exit 0")
    sharing.git("push", "origin", "main", code=1)
    head = sharing.git("rev-parse", "HEAD")
    assert sharing.read("seen").startswith(
        f"origin {tmp_path / 'origin'} refs/heads/main {head} refs/heads/main"
    )
    assert (spy(), sharing.git("ls-remote", "origin")) == ([], "")
    sharing.write({"allowed": ""})
    sharing.git("push", "origin", "main")
    assert spy() == ["sync --from-hook"]


def test_a_plain_push_carries_the_state_and_a_remote_that_refuses_it_fails_nothing(sharing, tmp_path):
    sharing.grind("hooks", "install")
    sharing.grind("create", "--title", "Greet")
    sharing.git("push", "--dry-run", "origin", "main")
    assert sharing.git("ls-remote", "origin") == ""
    sharing.git("-C", tmp_path / "origin", "config", "receive.hideRefs", "refs/grind")
    sharing.git("push", "origin", "main")
    assert sharing.git("ls-remote", "origin", "refs/grind/*") == ""
    sharing.git("-C", tmp_path / "origin", "config", "--unset", "receive.hideRefs")
    sharing.git("push", "origin", "main")
    assert "refs/grind/log/" in sharing.git("ls-remote", "origin")
