"""Whatever a session does with git stays in its slot, with the sandbox off too, and only its edits land."""

import json
import shutil

import pytest

from tests.support.repo import WRITE_A_FILE, in_slots, queue, wait_until

OFF = "--sandbox=off"
COMMIT = "git add -A; git commit -qm x"
LINES = "".join(f"line {number}\n" for number in range(20))


def by_task(scripts):
    """A scripted agent that does something else for each task."""
    cases = "".join(f"{id}) {script} ;;\n" for id, script in scripts.items())
    return f'case "$GRIND_TASK" in\n{cases}esac; true'


def changes(repo, id, branch="main"):
    """What the task's commit did, apart from the queue."""
    commit = repo.git("rev-list", f"--grep=^Grind-Task: {id}$", branch)
    return repo.git("show", "--format=", "--name-status", commit, "--", ":!TASKS.md").split()


def test_careless_git_reaches_nothing_of_the_users(repo, home, tmp_path):
    scripts = {
        "stash": f"{WRITE_A_FILE}; git stash; git stash pop",
        "merge": f"git merge main; git merge origin/main; {WRITE_A_FILE}",
        "reset": f"git checkout -q main; git reset -q --hard HEAD~; {WRITE_A_FILE}",
        "branch": f"git checkout -qb side; git branch -D main; git tag v9; {WRITE_A_FILE}; {COMMIT}",
        "config": "git config core.hooksPath /dev/null; git config user.name Agent; "
        f"git config --global user.email agent@example.com; "
        f"echo 'exit 0' > $(git rev-parse --git-path hooks)/pre-commit; {WRITE_A_FILE}",
        "push": f"{WRITE_A_FILE}; {COMMIT}; git push origin HEAD:main || git push",
    }
    repo.commit({"TASKS.md": queue(*scripts)})
    remote = repo.clone(tmp_path / "remote.git", "--bare")
    repo.git("remote", "add", "origin", remote.path)
    repo.commit({"diary": "private\n"})
    repo.write(
        {"README.md": "stashed\n", ".git/hooks/pre-commit": f"#!/bin/sh\necho ran >> '{repo.scratch}/hook'\n"}
    )
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    repo.git("stash", "-q")

    def users_own():
        files = (home / ".gitconfig", repo.path / ".git/config", repo.path / ".git/hooks/pre-commit")
        refs = repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash")
        return refs, [file.read_text() for file in files]

    before = users_own()
    repo.run(OFF, "--land=push", work=by_task(scripts))

    assert users_own() == before
    assert {id: changes(remote, id) for id in scripts} == {id: ["A", f"{id}.txt"] for id in scripts}
    assert set(remote.git("log", "--format=%an %ae %cn").splitlines()) == {"Test test@example.com Test"}
    assert len((repo.scratch / "hook").read_text().split()) >= len(scripts)


def test_a_slot_has_the_target_and_its_tags_and_no_way_to_a_remote(repo):
    repo.git("tag", "-am", "One", "v1")
    base = repo.commit({"TASKS.md": queue("a")})
    repo.git("tag", "elsewhere", repo.git("commit-tree", "-m", "Private", "HEAD^{tree}"))
    repo.git("branch", "private")
    repo.git("remote", "add", "origin", "https://example.com/project.git")
    repo.git("config", "--global", "credential.helper", "store")
    look = "git for-each-ref --format='%(refname)'; git rev-parse main origin/main; echo $GRIND_BASE"
    look += (
        "; git config --get-regexp '^(remote|credential)'; git describe --abbrev=0; git diff --name-only main"
    )

    repo.run(
        f"--verify-command=({look}) > '{repo.scratch}/check'", work=f'({look}) > "$SCRATCH/session"; touch a'
    )

    seen = ["refs/heads/main", "refs/remotes/origin/main", "refs/tags/v1", base, base, base, "v1"]
    assert (repo.scratch / "session").read_text().split() == seen
    assert (repo.scratch / "check").read_text().split() == [*seen, "TASKS.md", "a"]


def test_the_change_is_what_the_session_did_wherever_it_left_head(repo):
    repo.git("switch", "-qc", "private")
    private = repo.commit({"diary": "private\n"})
    repo.git("switch", "-q", "main")
    scripts = {
        "older": "git reset -q --hard HEAD~; sed -i s/^line.1$/edited/ shared",
        "soft": "git reset -q --soft HEAD~; sed -i s/^edited$/edited-twice/ shared",
        "amend": "git rm -q doomed; git commit -q --amend -m x",
        "unrelated": f"git switch -q --orphan fresh; {WRITE_A_FILE}; {COMMIT}",
        "borrowed": f"git checkout -q {private}; {WRITE_A_FILE}; {COMMIT}",
        "joined": f"git merge -q --no-edit {private}; {WRITE_A_FILE}",
        "stashed": f"{WRITE_A_FILE}; git stash -qu",
        "unpopped": f"echo more >> README.md; {WRITE_A_FILE}; git stash -q",
        "excluded": f"{WRITE_A_FILE}; touch notes; "
        f"echo notes >> $(git rev-parse --git-path info/exclude); {COMMIT}",
        "left": f"git switch -qc side; {WRITE_A_FILE}; {COMMIT}; git switch -q main",
        "detached": f"{WRITE_A_FILE}; {COMMIT}; git checkout -q main",
        "squashed": f"git reset -q --hard HEAD~; {WRITE_A_FILE}; {COMMIT}; git reset --soft main; {COMMIT}",
        "sparse": f"{WRITE_A_FILE}; {COMMIT}; git sparse-checkout set --no-cone /README.md",
        "compared": f"git worktree add -q before HEAD~; {WRITE_A_FILE}",
        "within": f"git worktree add -qb side .worktrees/side; cd .worktrees/side; {WRITE_A_FILE}; {COMMIT}",
        "nested": "git init -q app; echo code > app/main; git -C app add .; git -C app commit -qm x",
        "forced": "echo kept > wanted.log; git add -f wanted.log; echo junk > other.log",
        "untracked": "echo local >> .gitignore; git rm -q --cached local",
    }
    repo.commit({"shared": LINES, "doomed": "x\n", "local": "x\n", ".gitignore": "*.log\n"})
    repo.commit({"TASKS.md": queue(*scripts), "newer": "mine\n", "shared": LINES.replace("line 18", "mine")})

    repo.run(work=by_task(scripts))

    own_file = ("unrelated", "borrowed", "joined", "stashed", "excluded", "left")
    own_file += ("detached", "squashed", "sparse", "compared", "within")
    assert {id: changes(repo, id) for id in scripts} == {id: ["A", f"{id}.txt"] for id in own_file} | {
        "unpopped": ["M", "README.md", "A", "unpopped.txt"],
        "older": ["M", "shared"],
        "soft": ["M", "shared"],
        "amend": ["D", "doomed"],
        "nested": ["A", "app/main"],
        "forced": ["A", "wanted.log"],
        "untracked": ["M", ".gitignore", "D", "local"],
    }
    assert repo.read("shared") == LINES.replace("line 18", "mine").replace("line 1\n", "edited-twice\n")
    assert len(repo.sessions()) == len(scripts)


@pytest.mark.parametrize("flag", [OFF, "--sandbox=auto"])
def test_a_wrecked_slot_is_rebuilt_and_the_run_goes_on(repo, flag):
    scripts = {
        "init": f"rm -rf .git; git init -q; {WRITE_A_FILE}",
        "deleting": "rm -rf .git doomed; git init -q",
        "gitdir": f'rm -rf "$(git rev-parse --git-dir)"/*; {WRITE_A_FILE}',
        "everything": f'rm -rf "$PWD"; mkdir -p "$PWD"; cd "$PWD"; {WRITE_A_FILE}',
        "index": f'{WRITE_A_FILE}; echo junk > "$(git rev-parse --git-path index)"; '
        'touch "$(git rev-parse --git-path index.lock)"',
        "pruned": f'rm .git; git -C "$CHECKOUT" worktree prune; {WRITE_A_FILE}',
        "sound": f"git status -s && {WRITE_A_FILE}",
    }
    repo.commit({"TASKS.md": queue(*scripts), "doomed": "x\n"})

    repo.run(flag, "--verify-command=git status; rm -rf .git README.md", work=by_task(scripts))

    expected = {id: ["A", f"{id}.txt"] for id in scripts} | {"deleting": ["D", "doomed"]}
    assert {id: changes(repo, id) for id in scripts} == expected
    assert len(repo.sessions()) == len(scripts)


def test_the_users_upkeep_during_a_session_changes_nothing_that_lands(repo):
    users = 'git -C "$CHECKOUT"'
    scripts = {
        "repair": f"git rm -q repair; git commit -qm x; {users} worktree repair",
        "after": f"{users} worktree repair; git rm -q after; git commit -qm x",
        "gc": f"git rm -q gc; git commit -qm x; {users} gc -q --prune=now; {users} worktree prune",
        "cleanup": f"git rm -q cleanup; {users} grind cleanup --force",
    }
    repo.commit({"TASKS.md": queue(*scripts)} | dict.fromkeys(scripts, "x\n"))

    repo.run(OFF, "--verify-command=git status", work=by_task(scripts))

    assert {id: changes(repo, id) for id in scripts} == {id: ["D", id] for id in scripts}
    assert (len(repo.sessions()), "x" in repo.git("log", "--format=%s").split()) == (len(scripts), False)
    repo.git("fsck")


def test_a_slot_of_the_first_release_is_carried_on_with_its_unsaved_edits(repo, home):
    repo.commit({"TASKS.md": queue("a", "b")})
    with repo.start("run", *repo.agent('touch "$SCRATCH/began"; sleep 600')) as run:
        wait_until((repo.scratch / "began").exists)
        run.kill()
    # Its slots were plain linked worktrees, where a session's commits and branches were the user's.
    (slot,) = in_slots(home, "0")
    shutil.rmtree(slot / "git")
    repo.git("worktree", "repair")
    memory = json.loads((slot / "memory.json").read_text())
    del memory["is_lent"]
    (slot / "memory.json").write_text(json.dumps(memory))
    repo.call("sh", "-c", f"git switch -qc side; touch committed; {COMMIT}; touch unsaved", cwd=slot / "work")
    side = repo.git("rev-parse", "side")

    repo.run(work=f"{WRITE_A_FILE}; git branch -D side; git branch other; true")

    assert changes(repo, "a") == ["A", "a.txt", "A", "committed", "A", "unsaved"]
    assert changes(repo, "b") == ["A", "b.txt"]
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", "side"]
    assert repo.git("rev-parse", "side") == side


def test_our_own_git_runs_nothing_that_a_session_wrote(repo):
    planted = f"printf '#!/bin/sh\\ntouch {repo.scratch}/ran; cat\\n' | tee tidy .venv/bin/git > /dev/null"
    repo.commit(
        {"TASKS.md": queue("a"), "tidy": "#!/bin/sh\ntr a-z A-Z\n", ".gitattributes": "*.txt filter=tidy\n"}
    )
    (repo.path / "tidy").chmod(0o755)
    repo.git("commit", "-qam", "Make it a program")
    repo.git("config", "filter.tidy.clean", "./tidy")
    work = f"""
        git config core.fsmonitor "$PWD/tidy"; git config filter.tidy.clean "$PWD/tidy"
        mkdir -p .venv/bin; {planted}; chmod +x .venv/bin/git; {WRITE_A_FILE}
    """

    repo.run("--land=none", work=work)

    commit = repo.json("get", "a")["task"]["change"]["commit"]
    assert (repo.git("show", f"{commit}:a.txt"), (repo.scratch / "ran").exists()) == ("DONE", False)


def test_entries_that_sessions_add_wait_as_proposals(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(
        "--verify-command=test ! -e a.txt || test -e fixed",
        work=f"""{WRITE_A_FILE}; echo '- [ ] And more' >> TASKS.md; [ $GRIND_ROLE != fix ] || touch fixed""",
    )

    (idea,) = repo.json("list")["tasks"]
    assert (idea["state"], idea["task"]["title"], idea["task"]["labels"]["proposed-by"]) == (
        "idea",
        "And more",
        "a",
    )
    assert (repo.landed(), repo.read("TASKS.md")) == (["a"], "# Tasks\n")
