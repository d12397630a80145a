"""Whatever a session does with git stays in its slot, with the sandbox off too, and only its edits land."""

import pytest

from tests.support.repo import WRITE_A_FILE, queue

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
        "left": f"git switch -qc side; {WRITE_A_FILE}; {COMMIT}; git switch -q main",
        "nested": "git init -q app; echo code > app/main; git -C app add .; git -C app commit -qm x",
        "forced": "echo kept > wanted.log; git add -f wanted.log; echo junk > other.log",
        "untracked": "echo local >> .gitignore; git rm -q --cached local",
    }
    repo.commit({"shared": LINES, "doomed": "x\n", "local": "x\n", ".gitignore": "*.log\n"})
    repo.commit({"TASKS.md": queue(*scripts), "newer": "mine\n", "shared": LINES.replace("line 18", "mine")})

    repo.run(work=by_task(scripts))

    own_file = ("unrelated", "borrowed", "joined", "stashed", "left")
    assert {id: changes(repo, id) for id in scripts} == {id: ["A", f"{id}.txt"] for id in own_file} | {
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
        "gitdir": f'rm -rf "$(git rev-parse --git-dir)"/*; {WRITE_A_FILE}',
        "everything": f'rm -rf "$PWD"; mkdir -p "$PWD"; cd "$PWD"; {WRITE_A_FILE}',
        "index": f'{WRITE_A_FILE}; echo junk > "$(git rev-parse --git-path index)"; '
        'touch "$(git rev-parse --git-path index.lock)"',
        "pruned": f'rm .git; git -C "$CHECKOUT" worktree prune; {WRITE_A_FILE}',
        "sound": f"git status -s && {WRITE_A_FILE}",
    }
    repo.commit({"TASKS.md": queue(*scripts)})

    repo.run(flag, "--verify-command=git status; rm -rf .git README.md", work=by_task(scripts))

    assert {id: changes(repo, id) for id in scripts} == {id: ["A", f"{id}.txt"] for id in scripts}
    assert len(repo.sessions()) == len(scripts)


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
