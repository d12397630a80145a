"""Tasks that wait for a person."""

import json
import re
import shlex

import pytest

from tests.actions.calls import create
from tests.support.plans import part, plan
from tests.support.repo import APPROVE, WRITE_A_FILE, queue


def test_a_waiting_task_holds_no_slot_and_get_shows_what_is_needed_to_decide(repo):
    repo.commit({"TASKS.md": queue("a", "b"), ".grind/config": "[grind]\nhumanReview = true\n"})

    summary = repo.run("--verify-command=true", review=APPROVE)

    assert [(item["id"], item["state"]) for item in summary["waiting"]] == [
        (id, "human_review") for id in "ab"
    ]
    assert summary["next"].startswith("git grind approve --id a --change ")
    assert repo.json("status")["needs_you_total"] == 2
    assert repo.git("for-each-ref", "refs/grind/locks") == ""
    shown = repo.grind("get", "b").stdout
    assert "Verification: passed" in shown
    assert "+++ b/b.txt" in repo.call(*shlex.split(re.search("git diff .*", shown)[0])).stdout

    repo.grind("approve", "b", "--comment=ship it")
    assert repo.run("--verify-command=true", review=APPROVE)["sessions"] == 0
    assert repo.landed() == ["b"]
    assert "approved by human Test: ship it" in repo.git("notes", "--ref=grind", "show")


def test_a_persons_rejection_goes_to_a_fix_session_and_back_to_them(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--human-review")

    repo.grind("implementation", "review", "human", "rejected", "a", "--reason=use capitals")
    repo.run("--no-human-review", work="echo DONE > a.txt")

    assert "use capitals" in repo.prompt("a", "fix")
    assert (repo.state("a"), repo.landed()) == ("human_review", [])


def test_a_change_to_the_settings_needs_a_person_and_the_run_goes_on(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    edit = "mkdir .grind; git config -f .grind/config grind.review false"

    repo.run(work=f'{WRITE_A_FILE}; [ "$GRIND_TASK" = b ] || {{ {edit}; }}', review=APPROVE)

    assert (repo.state("a"), repo.landed()) == ("human_review", ["b"])
    assert ".grind/" in repo.json("get", "a")["message"]


def test_the_repository_can_make_every_plan_wait(repo):
    repo.git("config", "grind.humanSpecReview", "true")
    id = create(repo)
    repo.grind("specified", id, "--plan=Write one file.")

    assert repo.run()["sessions"] == 0
    assert "Write one file." in repo.grind("get", id).stdout
    repo.grind("approve", id)
    repo.run()

    assert (repo.landed(), "Write one file." in repo.prompt(id, "implement")) == ([id], True)


def test_ready_skips_the_planning_and_not_the_repositorys_gate(repo):
    repo.git("config", "grind.humanSpecReview", "true")
    made = repo.json("create", "--ready", "--title=Made", "--description=Write one file.")["task"]["id"]
    noted = repo.json("note", "create", "Noted")["task"]["id"]
    repo.grind("queue", "add", "--ready", noted)

    assert [repo.state(id) for id in (made, noted)] == ["specification_review"] * 2
    assert repo.run()["sessions"] == 0
    assert "Write one file." in repo.grind("get", made).stdout
    repo.grind("approve", made)
    repo.run()

    assert repo.sessions() == [f"{made} implement"]


def test_the_repositorys_gate_applies_to_work_done_outside_a_run(repo):
    repo.commit({"TASKS.md": queue("a"), ".grind/config": "[grind]\nhumanReview = true\n"})
    repo.git("checkout", "-qb", "work")
    repo.commit({"a.txt": "done\n"})

    assert repo.json("implemented", "a")["state"] == "human_review"


def test_work_on_a_branch_cannot_switch_the_repositorys_gate_off(repo):
    repo.commit({"TASKS.md": queue("a"), ".grind/config": "[grind]\nhumanSpecReview = true\n"})
    id = create(repo)
    repo.git("checkout", "-qb", "work")
    repo.commit({".grind/config": ""})

    assert repo.json("specified", id, "--plan=p")["state"] == "specification_review"


@pytest.mark.parametrize(
    "command",
    [
        'git -C "$CHECKOUT" grind approve a',
        'git -C "$CHECKOUT" grind implementation review human approved a',
        'env -u GRIND_TASK -u GRIND_ROLE git -C "$CHECKOUT" grind approve a',
    ],
    ids=["approve", "verdict", "without its variables"],
)
def test_a_session_cannot_give_a_human_verdict(repo, command):
    repo.commit({"TASKS.md": queue("a", "b")})

    work = f'{WRITE_A_FILE}; {command} 2>> "$SCRATCH/answers" || true'

    repo.run("--human-review", "--sandbox=off", work=work)

    assert (repo.state("a"), repo.landed()) == ("human_review", [])
    assert (repo.scratch / "answers").read_text().count("only a person") == 2


def test_a_session_cannot_reset_its_own_counters(repo):
    repo.commit({"TASKS.md": queue("a")})
    reset = 'cd "$CHECKOUT"; git grind abandoned a --reason=x; git grind reopen a'
    work = f'[ $(wc -l < "$SCRATCH/sessions") -gt 3 ] || {{ {reset}; }}; exit 1'

    summary = repo.run("--max-attempts=2", "--sandbox=off", work=work, code=None)

    assert summary["sessions"] <= 2


def test_the_flag_makes_a_plan_wait_whenever_it_was_made(repo):
    earlier, fresh = create(repo), create(repo)
    repo.grind("specified", earlier, "--plan=Write one file.")
    planner = (
        f"if [ $GRIND_ROLE = plan ]; then echo '{json.dumps(plan(part('one')))}'; else {WRITE_A_FILE}; fi"
    )

    repo.run("--human-spec-review", work=planner)

    assert ([repo.state(id) for id in (earlier, fresh)], repo.landed()) == (["specification_review"] * 2, [])
    repo.grind("approve", earlier)
    repo.run("--human-spec-review", work=planner)
    assert (repo.landed(), repo.state(fresh)) == ([earlier], "specification_review")


@pytest.mark.parametrize("form", [(), ("--md",)])
def test_a_person_sees_the_slices_and_the_commands_that_they_approve(repo, form):
    repo.git("config", "grind.humanSpecReview", "true")
    id = create(repo)
    risky = part(
        "two", verification={"commands": ["test -e x"]}, approval={"required": True, "reason": "risky"}
    )
    repo.grind("plan", id, "--file=-", input=json.dumps(plan(part("one"), risky)))

    shown = repo.grind("get", id, *form).stdout

    assert [
        x for x in ("Slice one", risky["goal"], "Runs: test -e x", "approval: risky") if x not in shown
    ] == []
