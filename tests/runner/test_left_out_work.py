"""Nothing that a session did is dropped in silence, and what git cannot do costs only that task."""

from tests.runner.test_private_git import COMMIT, LINES, by_task, changes
from tests.support.remotes import write_script
from tests.support.repo import WRITE_A_FILE, in_slots, queue

LATER = f'{WRITE_A_FILE}; touch -t 209901010000 "$GRIND_TASK.txt"'
APPLY = """eval "$(grep -o "git apply '[^']*'" "$SCRATCH/$GRIND_TASK.fix.prompt" | head -n 1)" """


def test_what_would_not_be_in_the_commit_goes_to_a_fix_session(repo):
    scripts = {
        "stashed": "sed -i s/^line.1$/first/ shared; git stash -q; "
        f"sed -i s/^line.18$/second/ shared; {LATER}",
        "branched": f"git switch -qc side; touch half; {COMMIT}; git switch -q main; {WRITE_A_FILE}",
        "discarded": f"echo wrong >> README.md; git stash -q; {LATER}",
        "merged": f"git switch -qc side; touch x; {COMMIT}; git switch -q main; "
        f"git merge -q side; rm x; {LATER}",
        "named": f"mkdir -p s/.GIT; touch s/.GIT/x 'git~1'; {WRITE_A_FILE}",
        "unstaged": f"echo more >> local.conf; {WRITE_A_FILE}",
    }
    fixes = {"stashed": APPLY, "branched": APPLY, "unstaged": "git checkout -q main local.conf"}
    repo.commit({"TASKS.md": queue(*scripts), "shared": LINES, "local.conf": "mine\n"})
    write_script(repo.path / ".git/hooks/pre-commit", "git reset -q HEAD local.conf")

    repo.run(work=f"if [ $GRIND_ROLE = fix ]; then {by_task(fixes)}; else {by_task(scripts)}; fi")

    assert {id: changes(repo, id) for id in scripts} == {id: ["A", f"{id}.txt"] for id in scripts} | {
        "stashed": ["M", "shared", "A", "stashed.txt"],
        "branched": ["A", "branched.txt", "A", "half"],
    }
    assert repo.read("shared") == LINES.replace("line 1\n", "first\n").replace("line 18", "second")
    assert [x.split()[0] for x in repo.sessions() if x.endswith("fix")] == [
        x for x in scripts if x != "merged"
    ]
    assert "edits to README.md in a stash" in repo.prompt("discarded", "fix")
    assert all(
        f"{x} has a name that git reserves" in repo.prompt("named", "fix") for x in ("s/.GIT/x", "git~1")
    )
    assert "It took local.conf out of the commit" in repo.prompt("unstaged", "fix")


def test_a_git_failure_costs_only_its_task_and_keeps_its_edits(repo, home):
    scripts = {"staging": "echo kept > a.in", "checking": "echo kept > a.out", "sound": WRITE_A_FILE}
    repo.commit({"TASKS.md": queue(*scripts), ".gitattributes": "*.in filter=in\n*.out filter=out\n"})
    for name, clean, smudge in (("in", "false", "cat"), ("out", "cat", "false")):
        for key, value in (("clean", clean), ("smudge", smudge), ("required", "true")):
            repo.git("config", f"filter.{name}.{key}", value)

    summary = repo.run(
        "--checks=1", "--verify-command=true", "--max-attempts=2", work=by_task(scripts), code=3
    )

    assert (repo.landed(), len(repo.sessions())) == (["sound"], 4)
    reasons = {task["id"]: task["reason"] for task in summary["waiting"]}
    assert (
        "clean filter 'in' failed" in reasons["staging"] and "smudge filter out failed" in reasons["checking"]
    )
    assert "clean filter 'in' failed" in repo.prompt("staging", "implement")
    kept = in_slots(home, "*/unsaved-*/a.in")
    assert len(kept) == 2 and any(str(path.parent) in reasons["staging"] for path in kept)


def test_shelved_work_is_noticed_in_the_users_own_checkout_too(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = f"touch one; git stash -qu; git switch -qc side; touch two; {COMMIT}; "
    work += f"git switch -qd main; {WRITE_A_FILE}"

    repo.run("--execution-mode=current", work=f"if [ $GRIND_ROLE = fix ]; then {APPLY}; else {work}; fi")

    assert changes(repo, "a") == ["A", "a.txt", "A", "one", "A", "two"]
