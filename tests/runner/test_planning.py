"""Planning sessions, the review of a plan, and open questions."""

import json

from tests.support.plans import part, plan
from tests.support.repo import APPROVE, WRITE_A_FILE, queue

REJECT = """echo '{"verdict": "changes_requested", "findings": [{"file": "one", "message": "too vague"}]}'"""


def planner(repo, *answers, also=""):
    """A script that gives these answers to planning sessions in turn, and the last from then on."""
    (repo.scratch / "answers").write_text("".join(f"{json.dumps(answer)}\n" for answer in answers))
    return f"""
        if [ "$GRIND_ROLE" = plan ]; then
            {also}
            head -n "$(grep -c ' plan$' "$SCRATCH/sessions")" "$SCRATCH/answers" | tail -n 1
        else {WRITE_A_FILE}; fi"""


def create(repo):
    return repo.json("create", "--title", "Big change", "--description", "Make it big.")["task"]["id"]


def roles(repo):
    return [session.split()[1] for session in repo.sessions()]


def test_plan_holds_one_session_whose_edits_go_nowhere(repo):
    repo.commit({".gitignore": "*.local\n"})
    id = create(repo)
    script = planner(
        repo,
        plan(part("two", depends_on=["one"]), part("one")),
        also="echo x | tee README.md new x.local >&2",
    )

    document = repo.json("plan", id, *repo.agent(script))

    assert (document["state"], [x["id"] for x in document["task"]["slices"]]) == ("implement", ["one", "two"])
    assert roles(repo) == ["plan"] and "Make it big." in repo.prompt(id, "plan")
    repo.run(work='test ! -e x.local && echo done > "$GRIND_SLICE"')
    assert repo.git("diff", "--name-only", "HEAD^").split() == ["one", "two"]


def test_plan_reports_an_answer_that_cannot_be_used_and_changes_nothing(repo):
    id = create(repo)
    assert "planning failed" in repo.grind("plan", id, *repo.agent("echo I would rather not"), code=1).stderr
    task = repo.json("get", id)["task"]
    assert (repo.state(id), task["plan"], task["attempts"], task["sessions"]) == ("specify", None, 0, 1)


def test_a_run_plans_what_is_in_specify_and_leaves_ideas_alone(repo):
    idea = repo.json("note", "create", "Some day")["task"]["id"]
    id = create(repo)

    repo.run(work=planner(repo, plan(part("one"), global_invariants=["No new dependency"])))

    assert (roles(repo), repo.landed(), repo.state(idea)) == (["plan", "implement"], [id], "idea")
    assert "No new dependency" in repo.prompt(id, "implement")


def test_an_invalid_plan_costs_an_attempt_and_the_next_session_is_told_why(repo):
    id = create(repo)
    cycle = plan(part("one", depends_on=["two"]), part("two", depends_on=["one"]))

    repo.run(work=planner(repo, cycle, plan(part("one"))))

    assert (roles(repo), repo.landed()) == (["plan", "plan", "implement"], [id])
    assert "cycle" in repo.prompt(id, "plan")
    assert "cycle" not in repo.prompt(id, "implement")


def test_planning_that_never_succeeds_blocks_at_the_cap(repo):
    id = create(repo)
    repo.run("--max-attempts=2", work="echo no plan", code=3)
    assert (roles(repo), repo.state(id)) == (["plan", "plan"], "blocked")


def test_open_questions_wait_for_a_person_whose_answer_reaches_the_next_plan(repo):
    id = create(repo)
    script = planner(repo, plan(part("one"), open_questions=["Which database?"]), plan(part("one")))

    summary = repo.run(work=script)

    assert (roles(repo), repo.state(id)) == (["plan"], "blocked")
    assert "Which database?" in summary["waiting"][0]["reason"] and "grind answer" in summary["next"]
    repo.grind("unblocked", id, "--reason", "Use SQLite")
    repo.run(work=script)
    assert "Which database?" in repo.prompt(id, "plan") and "Use SQLite" in repo.prompt(id, "plan")
    assert repo.landed() == [id]


def test_a_queue_entry_can_be_planned_and_is_removed_when_its_last_slice_lands(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.grind("plan", "a", *repo.agent(planner(repo, plan(part("one"), part("two")))))

    repo.run("a", work='echo done > "$GRIND_SLICE"')

    assert (repo.landed(), repo.read("TASKS.md")) == (["a"], queue("b"))
    assert repo.git("diff", "--name-only", "HEAD^").split() == ["TASKS.md", "one", "two"]


def test_a_plan_that_the_agent_rejects_is_written_again_before_any_work(repo):
    id = create(repo)
    repo.grind("specified", id, "--plan", "Wing it", "--agent-review", "--agent-review-auto-fix")
    reviewer = f'if grep -q "Wing it" "$SCRATCH/{id}.review.prompt"; then {REJECT}; else {APPROVE}; fi'

    repo.json("run", "--no-review", *repo.agent(planner(repo, plan(part("one"))), reviewer))

    assert (roles(repo), repo.landed()) == (["review", "plan", "review", "implement"], [id])
    assert "too vague" in repo.prompt(id, "plan") and "one: Do one" in repo.prompt(id, "review")


def test_the_review_of_a_plan_has_a_cap_and_no_verdict_is_no_approval(repo):
    script = planner(repo, plan(part("one")))
    cap = ("--agent-review-auto-fix", "--agent-review-auto-fix-max-rounds=1")
    for reviewer in (REJECT, "echo looks fine"):
        id = create(repo)
        repo.grind("specified", id, "--plan", "Wing it", "--agent-review", *cap)
        repo.run("--max-attempts=1", work=script, review=reviewer, code=3)
        assert repo.state(id) == "blocked"
    assert roles(repo) == ["review", "plan", "review", "review"]


def test_a_plan_waits_for_a_person_where_that_gate_is_on(repo):
    repo.git("config", "grind.humanSpecReview", "true")
    id = create(repo)
    script = planner(repo, plan(part("one")))

    assert repo.run(work=script)["next"] == f"git grind approve --id {id}"

    assert (roles(repo), repo.state(id)) == (["plan"], "specification_review")
    repo.grind("approve", id)
    repo.run(work=script)
    assert repo.landed() == [id]
