"""Nothing that a session did is dropped in silence, and what git cannot do costs only that task."""

import os
import shutil

from tests.runner.test_private_git import COMMIT, LINES, by_task, changes
from tests.support.remotes import write_script
from tests.support.repo import WRITE_A_FILE, Repo, in_slots, queue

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


def test_no_file_of_a_session_in_a_build_or_dependency_folder_helps_a_check(repo, home):
    needs = {
        "deep": "dist/lib/helper.js",
        "installed": "node_modules/new/index.js",
        "patched": "node_modules/old/index.js",
        "generated": "made-by-setup",
        "forced": "dist/lib/forced.js",
    }
    scripts = {
        id: f"mkdir -p $(dirname {path}); echo true > {path}; touch -r t.sh {path}; echo sh {path} > t.sh"
        for id, path in needs.items()
    }
    scripts["forced"] += "; git add -f dist/lib/forced.js"
    scripts |= {"empty": "mkdir -p data/out; touch data/x; echo test -d data/out > t.sh"}
    files = {"package.json": "{}", ".gitignore": "dist/\nnode_modules/\n", "t.sh": "true\n"}
    repo.commit({"TASKS.md": queue(*scripts), **files})
    setup = "mkdir -p node_modules/old; echo false | tee node_modules/old/index.js > made-by-setup"
    check = "mkdir -p dist; echo built >> dist/by-checks; test -e node_modules/old/index.js && sh t.sh"
    flags = f"--setup={setup}", f"--verify-command={check}", "--max-fix-attempts=0", "--no-review"

    repo.run(*flags, "--max-attempts=1", work=by_task(scripts), code=3)

    assert repo.landed() == ["forced"]
    assert in_slots(home, "*/aside/*/node_modules/old/index.js")[0].read_text() == "true\n"
    assert in_slots(home, "*/work/dist/by-checks")[0].read_text().count("built") >= len(needs)


def test_a_task_whose_facts_git_cannot_read_waits_and_the_run_goes_on(repo, tmp_path, monkeypatch):
    waiting = "- [ ] Do unreadable\n  - **ID**: unreadable\n  - **Blocked by**: first\n"
    repo.commit({"TASKS.md": f"{queue('first')}{waiting}- [ ] Do sound\n  - **ID**: sound\n"})
    git = shutil.which("git")
    refuse = (
        f'case "$*" in *--left-right*--grep*) echo fatal: bad object >&2; exit 128;; esac; exec {git} "$@"'
    )
    write_script(tmp_path / "faulty/git", refuse)
    monkeypatch.setenv("PATH", f"{tmp_path}/faulty:{os.environ['PATH']}")

    # Git would put its own folder first on the PATH.
    said = repo.call("git-grind", "run", "--no-review", *repo.agent(), code=None).stdout

    assert repo.landed() == ["first", "sound"]
    assert "unreadable: git cannot read its work" in said


def test_a_file_that_the_target_deleted_does_not_come_back_unnoticed(repo):
    repo.commit({"TASKS.md": queue("a"), "old": LINES})
    repo.run("--land=none", work=f"echo more >> old; {WRITE_A_FILE}", code=None)
    repo.git("rm", "-q", "old")
    repo.git("commit", "-qm", "Drop it")

    repo.run(work='if [ -e "$SCRATCH/note" ]; then rm old; else cp old "$SCRATCH/note"; fi')

    assert "deleted by the target, and changed by this task" in (repo.scratch / "note").read_text()
    assert changes(repo, "a") == ["A", "a.txt"]


def test_a_file_may_replace_a_folder_and_a_large_build_is_not_kept(repo, home):
    repo.commit({"TASKS.md": queue("a"), "conf/one": "", "Makefile": "", ".gitignore": "dist/\n"})
    build = "mkdir dist; touch dist/small; head -c 2000000 /dev/zero > dist/large"

    repo.run(work=f"rm -r conf; echo one > conf; {build}")

    assert repo.read("conf") == "one\n"
    assert [x.name for x in in_slots(home, "*/aside/*/dist/*")] == ["small"]


def test_a_conflict_loses_no_move_of_a_link_or_a_submodule(repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    start, ours = library.git("rev-parse", "HEAD"), library.commit({"ours": ""})
    library.git("switch", "-qc", "side", start)
    theirs = library.commit({"theirs": ""})
    for name in ("both", "one"):
        repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), name)
        repo.git("-C", name, "checkout", "-q", start)
    os.symlink("before", repo.path / "link")
    repo.git("add", ".")
    repo.commit({"TASKS.md": queue("a")})
    move = f"ln -sfn theirs link; git -C both checkout -q {theirs}"
    repo.run("--land=none", work=f"{move}; git -C one checkout -q {theirs}", code=None)
    repo.call("ln", "-sfn", "ours", "link")
    repo.git("-C", "both", "checkout", "-q", ours)
    repo.git("commit", "-qam", "Move them")

    # The first session does nothing.
    repo.run(
        work=f'[ -e "$SCRATCH/notes" ] && {{ {move}; rm *-conflict; }} || cat *-conflict > "$SCRATCH/notes"'
    )

    notes = (repo.scratch / "notes").read_text()
    assert f"This task points both at the commit {theirs}" in notes and "target points link at ours" in notes
    assert repo.git("rev-parse", "HEAD:both", "HEAD:one").split() == [theirs, theirs]
    assert changes(repo, "a") == ["M", "both", "M", "link", "M", "one"]
