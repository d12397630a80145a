"""Edits of the queue file on a person's word, and actions that name what the person saw."""

import msgspec
import pytest

from gitstate.actions import seen
from gitstate.actions.catalog import ACTIONS
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.steering import runs_now
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.views.overview import overview
from tests.actions.calls import log_tips, perform
from tests.support.history import log


def test_add_appends_an_entry_and_a_priority_moves_it(repo, monkeypatch):
    assert repo.json("add", "Fix", "the", "crash")["task"]["id"] == "fix-the-crash"
    first = "- [ ] Fix the crash\n  - **ID**: fix-the-crash\n"
    assert repo.read("TASKS.md") == f"# Tasks\n\n{first}"
    details = "See:\n\n- [ ] no task\n- **Blocked**: no field\n\n## No heading"
    task = perform(repo, "add", title="Fix the crash", description=details, priority="P1")["task"]
    assert (task["priority"], task["hold"]) == ("P1", None) and task["id"].startswith("fix-the-crash-")
    second = repo.read("TASKS.md").partition("## P1\n\n")[2]
    assert perform(repo, "edit", id="fix-the-crash", priority="P0")["task"]["priority"] == "P0"
    assert repo.read("TASKS.md") == f"# Tasks\n\n## P0\n\n{first}\n## P1\n\n{second}"
    assert perform(repo, "edit", id="fix-the-crash", priority="none")["task"]["priority"] is None
    assert perform(repo, "list")["total"] == 2 and not log_tips(repo)

    before = repo.read("TASKS.md")
    for bad in {"title": "Mine (@me)"}, {"title": "Open", "description": "```\ncode"}:
        with pytest.raises(GrindError, match=r"cannot be written in TASKS\.md"):
            perform(repo, "add", **bad)
    monkeypatch.setenv("GRIND_TASK", "fix-the-crash")
    assert perform(repo, "add", title="From a session")["state"] == "idea"
    assert repo.read("TASKS.md") == before


def test_an_action_is_refused_once_what_was_seen_has_changed(repo):
    repo.write({"TASKS.md": "- [ ] Old\n  - **ID**: a\n"})
    with Workspace(repo.path) as workspace:

        def look():
            refresh(workspace)
            return seen.of_task(find(workspace, "a").task)

        def act(command, saw, **fields):
            action = ACTIONS[command]
            return action.perform_as_seen(workspace, msgspec.convert(fields, action.request_type), saw)

        saw = look()
        repo.write({"TASKS.md": "- [ ] New\n  - **ID**: a\n"})
        for stale in saw, "":
            with pytest.raises(GrindError, match="changed since you saw it"):
                act("queue stop", stale, id="a")
        assert not log_tips(repo)

        act("escalated", look(), id="a", stage="implement", reason="Which?")
        saw = look()
        perform(repo, "answer", id="a", text="That.")
        perform(repo, "escalated", id="a", stage="implement", reason="And why?")
        with pytest.raises(GrindError, match="changed since you saw it"):
            act("answer", saw, id="a", text="This.")

        saw = seen.of_runs(runs_now(workspace))
        assert act("steer", saw, paused=True)["paused"]
        with pytest.raises(GrindError, match="since you looked"):
            act("stop", saw)


def test_an_answer_offers_no_report_and_a_proposal_is_not_in_the_queue(repo, monkeypatch):
    repo.write({"TASKS.md": "- [ ] Ask\n  - **ID**: a\n"})
    log(repo, "a", e.SessionEnded("implement", "command", 1, 0), e.Escalated("implement", "Which?"))
    said = repo.grind("answer", "a", "That.").stdout
    assert "git grind run" in said and "Accepted now" not in said
    perform(repo, "abandoned", id="a", reason="No.")
    with monkeypatch.context() as session:
        session.setenv("GRIND_TASK", "a")
        perform(repo, "create", title="An idea")
    assert "Queue: 0 open" in repo.grind("status").stdout


def test_every_cycle_is_named_even_while_other_tasks_are_ready(repo):
    waits = {"a": "b", "b": "a", "c": "d", "d": "c", "free": "none"}
    entries = (f"- [ ] {id}\n  - **ID**: {id}\n  - **Blocked by**: {other}\n" for id, other in waits.items())
    repo.write({"TASKS.md": "".join(entries)})
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        for _ in "searched", "remembered":
            status = overview(workspace)
            assert (status["ready"], status["needs_you_total"]) == (1, 2)
            assert all("in a cycle" in item["reason"] for item in status["needs_you"])
