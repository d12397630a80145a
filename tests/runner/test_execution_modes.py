"""`--execution-mode current` and `--commit-policy none`."""

import signal

import pytest

from tests.support.plans import part, planned
from tests.support.repo import APPROVE, WRITE_A_FILE, queue, wait_until

CURRENT = "--execution-mode=current"
NONE = "--commit-policy=none"
SLICE = 'echo "$GRIND_SLICE" >> work.txt'


def status(repo, **options):
    return repo.git("status", "--porcelain", "--branch", **options).splitlines()


def test_current_works_in_the_checkout_and_leaves_the_users_own_files(repo):
    repo.commit({"TASKS.md": queue("a", "b"), ".gitignore": ".env\n"})
    repo.write({"notes.txt": "mine\n", ".env": "MINE=1\n"})

    repo.run(CURRENT, "--verify-command=test -e .env", work='pwd -P > "$GRIND_TASK.txt"', review=APPROVE)

    assert (repo.landed(), repo.read("b.txt").strip()) == (["a", "b"], str(repo.path.resolve()))
    assert (status(repo), repo.read(".env")) == (["## main", "?? notes.txt"], "MINE=1\n")
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_current_runs_slices_and_an_uncommitted_queue(repo):
    id = planned(repo, part("one"), part("two"))
    repo.write({"TASKS.md": queue("a")})

    repo.run(CURRENT, work=SLICE)

    assert sorted(repo.landed()) == sorted(["a", id])
    assert repo.read("work.txt").split() == ["one", "two"] and "Do a" not in repo.read("TASKS.md")


def test_current_keeps_failing_work_off_the_branch_and_out_of_the_checkout(repo):
    start = repo.commit({"TASKS.md": queue("a")})

    repo.run(CURRENT, "--verify-command=test ! -e a.txt", "--max-fix-attempts=0", code=3)

    assert (repo.git("rev-parse", "HEAD"), status(repo)) == (start, ["## main"])
    repo.grind("unblocked", "a", "--reason", "again", "--rounds", "1")
    repo.run(work="mv a.txt kept.txt")
    assert repo.read("kept.txt") == "done\n"


@pytest.mark.parametrize(
    ("flag", "cause"), [("-j2", "one slot"), ("--target=other", "checked out"), ("-j1", "clean checkout")]
)
def test_current_refuses_what_it_cannot_do_and_touches_nothing(repo, flag, cause):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"README.md": "edited\n"})

    result = repo.grind("run", CURRENT, flag, *repo.agent(), code=1)

    assert cause in result.stdout + result.stderr
    assert (repo.sessions(), status(repo)) == ([], ["## main", " M README.md"])
    assert repo.git("branch", "--format=%(refname:short)") == "main"


def test_current_does_not_delete_what_the_user_writes_during_a_check(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(CURRENT, "--verify-command=echo mine > notes.txt")
    assert (repo.landed(), status(repo)) == (["a"], ["## main", "?? notes.txt"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_in_the_checkout_is_carried_on_by_the_next(repo, number):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"notes.txt": "mine\n"})
    hang = 'echo half > half.txt; touch "$SCRATCH/waiting"; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done'
    runner = repo.start("run", CURRENT, "--no-review", *repo.agent(hang))
    wait_until(lambda: (repo.scratch / "waiting").exists() or runner.poll() is not None)
    runner.send_signal(number)
    runner.wait(60)
    (repo.scratch / "go").touch()

    repo.run(CURRENT, work=f"test -e half.txt && {WRITE_A_FILE}")

    assert (repo.landed(), status(repo)) == (["a"], ["## main", "?? notes.txt"])
    assert repo.git("show", "HEAD:half.txt") == "half"


def test_commit_policy_none_hands_over_checked_work_in_a_worktree(repo):
    start = repo.git("rev-parse", "HEAD")
    id = planned(repo, part("one"), part("two"))

    repo.run(NONE, "--verify-command=grep two work.txt", work=SLICE, review=APPROVE)

    document = repo.json("get", id)
    worktree, branch = document["task"]["worktree"], document["task"]["branch"]
    assert (document["state"], repo.git("rev-parse", "main", branch).split()) == ("commit", [start, start])
    assert status(repo, cwd=worktree)[1:] == ["A  work.txt"]
    assert repo.run(NONE)["sessions"] == 0
    repo.git("commit", "-qm", "In my own words", cwd=worktree)
    assert repo.state(id) == "merge"
    repo.git("merge", "-q", branch)
    assert (repo.state(id), repo.read("work.txt")) == ("completed", "one\ntwo\n")


def test_commit_policy_none_in_the_checkout_stops_after_one_task_for_the_user_to_commit(repo):
    start = repo.commit({"TASKS.md": queue("a", "b")})

    summary = repo.run(CURRENT, NONE, work="echo more >> README.md; touch new.txt")

    assert (summary["reason"], repo.sessions()) == ("handed_back", ["a implement"])
    assert repo.git("rev-parse", "HEAD") == start
    assert status(repo) == ["## main", " M README.md", " M TASKS.md", "?? new.txt"]
    repo.git("add", ".")
    repo.git("commit", "-qm", "In my own words")
    for command in repo.json("get", "a")["commands"]:
        repo.call("sh", "-c", command)
    assert repo.state("a") == "completed"


def test_a_commit_that_the_user_makes_in_the_lent_checkout_is_kept(repo):
    repo.commit({"TASKS.md": queue("a")})
    own_commit = "echo mine > mine.txt; git add mine.txt; git commit -qm Mine"

    said = repo.grind("run", CURRENT, f"--verify-command={own_commit}", *repo.agent()).stderr

    branch = repo.git("branch", "--list", "kept-*", "--format=%(refname:short)")
    assert (repo.git("show", f"{branch}:mine.txt"), branch in said) == ("mine", True)
    assert "mine.txt" not in repo.git("ls-files")
    assert "cannot wait" in repo.grind("run", CURRENT, "--watch", code=1).stderr


def test_work_that_is_handed_back_needs_a_person_until_it_is_committed(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(CURRENT, NONE)
    assert "for you to commit" in repo.json("status")["needs_you"][0]["reason"]

    repo.grind("commit", "--message=Do a")

    assert (repo.state("a"), repo.json("status")["needs_you"]) == ("completed", [])


def test_what_the_user_commits_after_a_run_was_killed_in_a_review_is_kept(repo):
    repo.commit({"TASKS.md": queue("a")})
    with repo.start("run", CURRENT, *repo.agent(review='touch "$SCRATCH/began"; sleep 600')) as run:
        wait_until((repo.scratch / "began").exists)
        run.kill()
    mine = repo.commit({"mine.txt": "mine\n"})
    repo.write({"notes.txt": "mine\n"})

    said = repo.grind("run", *repo.agent()).stderr

    assert (repo.git("rev-parse", f"kept-{mine[:12]}"), f"kept-{mine[:12]}" in said) == (mine, True)
    assert (repo.landed(), status(repo)) == (["a"], ["## main", "?? notes.txt"])


def test_the_users_own_dependencies_and_links_are_left_alone(repo):
    repo.commit({"TASKS.md": queue("a"), "package.json": "{}", ".gitignore": "node_modules/\n"})
    repo.write({"node_modules/mine/index.js": "patched by hand\n"})
    (repo.path / "notes").symlink_to("README.md")

    repo.run(CURRENT)

    assert repo.landed() == ["a"]
    assert repo.read("node_modules/mine/index.js") == "patched by hand\n"
    assert (repo.path / "notes").is_symlink()


def test_the_users_own_files_neither_land_nor_vanish_whatever_a_session_stages(repo):
    repo.commit({"TASKS.md": queue("fails", "edits", "lands"), ".gitignore": "data/\nlocal.cfg\n"})
    mine = {"data/customers.csv": "private\n", "local.cfg": "mine\n", "notes.txt": "mine\n"}
    repo.write(mine | {"draft.py": ""})
    repo.git("init", "-q", "data/clone")
    work = """
        echo dist/ > .gitignore; echo done > "$GRIND_TASK.txt"
        case $GRIND_TASK in
            fails) git add -A -- . ':!data/clone'; git commit -qm All; exit 1;;
            edits) echo 'needed = 1' > draft.py; touch data/new;;
        esac
    """

    repo.run(CURRENT, "--max-attempts=1", work=work, code=3)

    assert repo.landed() == ["lands"] and "wrote data/new, draft.py" in repo.prompt("edits", "fix")
    assert repo.git("ls-files").split() == [".gitignore", "README.md", "TASKS.md", "lands.txt"]
    assert {name: repo.read(name) for name in mine} == mine and (repo.path / "data/clone/.git").is_dir()
