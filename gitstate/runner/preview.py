"""What a run is about to do."""

from collections.abc import Sequence

from gitstate.actions.envelope import Document
from gitstate.actions.queries import notices
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.runner import toolchains
from gitstate.runner.context import Run
from gitstate.runner.dispatch import Dispatcher
from gitstate.runner.terms import Agent, Committed, choose_agent


def banner(run: Run, start: str) -> dict[str, str]:
    """Raises if the run could not start."""
    run.repository.identity  # noqa: B018
    return _facts(run, start, _describe(run, choose_agent(run.workspace, "implement")))


def preview(run: Run, named: Sequence[Task], start: str) -> Document:
    try:
        facts = banner(run, start)
    except GrindError as error:
        if error.exit_code != 1:
            raise
        facts = _facts(run, start, f"cannot run: {error}")
    run.target.assumed = start
    board = run.store.board
    ready = list(Dispatcher(run, named).candidates())[: run.settings.max_tasks or None]
    keys = {task.key for task in ready}
    cards = (
        [card for task in named if (card := board.card(task.key))]
        if named
        else board.page((), {}, False, 0, 0)[0]
    )
    reasons = (
        (task, hold or run.tally.passed_over.get(task.key)) for task, hold in cards if task.key not in keys
    )
    return {
        "settings": facts,
        "ready": [{"id": task.id, "title": task.definition.title} for task in ready],
        "waiting": [
            {"id": task.id, "title": task.definition.title, "reason": why, "command": ""}
            for task, why in reasons
            if why
        ],
        "notices": [*run.terms.warnings, *notices(run.workspace)],
    }


def _facts(run: Run, start: str, agent: str) -> dict[str, str]:
    settings, terms = run.settings, run.terms
    setup = settings.setup or toolchains.detect_setup(
        Committed(run.repository, start), run.repository.environ.get("PATH", "")
    )
    unverified = "none found, so changes land unverified; set one with: git config grind.verifyCommand CMD"
    reviewers = ["an agent"] * settings.review + ["a person"] * settings.human_review
    if settings.review and (settings.review_backend or settings.review_model):
        reviewers[0] = _describe(run, choose_agent(run.workspace, "review"))
    return {
        "target": terms.target
        + {"local": "", "none": " (nothing lands; tasks stop at merge)"}[settings.land],
        "agent": agent,
        "setup": setup or "none",
        "verify": terms.verify_command
        or (unverified if settings.verify else "off, so changes land unverified"),
        "review": " and ".join(reviewers) or "off",
        "limits": f"{settings.jobs} slot(s), {settings.time_limit / 3600:.3g} h",
    }


def _describe(run: Run, agent: Agent) -> str:
    model = f", model {agent.model}" if agent.model else ""
    return f"{agent.backend.name}{model}; paid by {agent.backend.account(run.repository.environ)}"
