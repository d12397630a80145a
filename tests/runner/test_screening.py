"""A finding of the screen fails like a check, and a person can let a false one through."""

import json
import os

from tests.support.repo import queue

TOKEN = "ghp_" + "a1B2" * 9


def history(repo):
    return repo.git("log", "-p", "main")


def test_a_fix_session_is_told_and_nothing_of_the_finding_lands(repo):
    repo.commit({"TASKS.md": queue("token", "link", "huge"), ".gitignore": "data/\n"})
    repo.write({"data/mine": "mine"})
    work = f"""
        case "$GRIND_TASK $GRIND_ROLE" in
        "token implement") echo {TOKEN} > conf.py;;
        "link implement") ln -s "$CHECKOUT/data" data;;
        "huge implement") head -c 60000000 /dev/zero > dump;;
        *) rm -f conf.py data dump; echo done > $GRIND_TASK.txt;;
        esac
    """

    repo.run("--no-verify", "--no-squash", work=work)

    assert sorted(repo.landed()) == ["huge", "link", "token"]
    assert "conf.py holds a GitHub token" in repo.prompt("token", "fix")
    assert "data is a link" in repo.prompt("link", "fix")
    assert "dump has 57 MiB" in repo.prompt("huge", "fix")
    assert TOKEN not in history(repo) + repo.prompt("token", "fix") + repo.grind("get", "token").stdout
    assert (repo.read("data/mine"), "dump" in history(repo)) == ("mine", False)


def test_two_tasks_whose_names_clash_only_together(repo):
    repo.commit({"TASKS.md": queue("Utils", "utils-too")})
    work = (
        "if [ $GRIND_ROLE = fix ]; then git mv -k utils.py other.py; else echo x > ${GRIND_TASK%-too}.py; fi"
    )
    repo.run("--land=none", work=work)

    repo.grind("merge", "--all", "--no-review", *repo.agent(work))

    assert repo.git("ls-files", "*.py").split() == ["Utils.py", "other.py"]
    assert "Utils.py and utils.py differ only by case" in repo.prompt("utils-too", "fix")


def test_approval_is_a_persons_holds_for_those_findings_and_survives_a_rebase(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--max-fix-attempts=0", work=f"echo {TOKEN} > sample", code=3)
    assert "git grind approve --id a" in repo.json("status")["needs_you"][0]["command"]
    assert "git grind approve --id a" in repo.json("get", "a")["message"]
    repo.grind("merge", "a", "--force", code=1)
    repo.grind("approve", "a", env=os.environ | {"GRIND_TASK": "a"}, code=1)

    assert repo.json("approve", "a")["state"] == "merge"
    repo.commit({"moved": "on"})
    check = "--verify-command=! test -e sample || test -e another"
    repo.run(check, "--max-fix-attempts=1", work=f"echo {TOKEN}0 > another", code=3)
    assert [x["message"].split()[0] for x in repo.json("get", "a")["task"]["screened"]] == ["another"]

    repo.grind("approve", "a")
    repo.commit({"moved": "on again"})
    repo.run(check, work="exit 1")
    note = repo.git("notes", "--ref=grind", "show", "main")
    assert (note.count("Screen: let through by"), "sample holds a GitHub token" in note) == (2, True)


def test_no_person_is_asked_to_review_what_the_screen_refuses(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("config", "grind.humanReview", "true")

    repo.run(work=f"if [ $GRIND_ROLE = fix ]; then echo clean; else echo {TOKEN}; fi > conf")

    assert (repo.sessions(), repo.state("a")) == (["a implement", "a fix"], "human_review")


def test_work_done_outside_a_run_is_screened_even_when_forced(repo):
    id = repo.json("create", "--title", "Greet", "--ready")["task"]["id"]
    repo.git("switch", "-qc", "work")
    repo.commit({"conf": TOKEN})
    repo.commit({"conf": "clean"})
    repo.grind("implemented", id, "--human-review")
    repo.git("switch", "-q", "main")
    repo.git("config", "grind.autoRework", "false")

    said = repo.grind("merge", id, "--force", "--no-squash", *repo.agent("exit 1"), code=None)

    assert said.returncode and "conf holds a GitHub token" in said.stdout + said.stderr
    assert (repo.landed(), repo.json("approve", id)["state"]) == ([], "human_review")


def test_a_slice_is_screened_before_it_becomes_a_checkpoint(repo):
    id = repo.json("create", "--title", "Greet")["task"]["id"]
    slices = [{"id": name, "title": name, "goal": name} for name in ("one", "two")]
    repo.grind("plan", id, "--file=-", input=json.dumps({"summary": "Two steps", "slices": slices}))
    work = f"if [ $GRIND_ROLE = fix ]; then echo clean; else echo {TOKEN}$GRIND_SLICE; fi > $GRIND_SLICE"
    repo.run("--no-squash", "--max-fix-attempts=0", work=work, code=3)

    assert repo.json("approve", id)["state"] == "implement"
    repo.run("--no-squash", work=work)

    assert "two holds a GitHub token" in repo.prompt(id, "fix")
    assert (repo.read("one"), f"{TOKEN}two" in history(repo)) == (f"{TOKEN}one\n", False)
