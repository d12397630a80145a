"""What a run is about to do."""

import math
from collections.abc import Sequence

from gitstate.actions.envelope import Document
from gitstate.actions.queries import notices
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.landing.target import Target
from gitstate.runner.oversight.deadline import local_time
from gitstate.runner.scheduling.candidates import Candidates
from gitstate.runner.scheduling.sweeping import Sweeper
from gitstate.runner.setup_trial import setup_command
from gitstate.wording import counted


def banner(run: Run) -> dict[str, str]:
    settings, config = run.settings, run.config
    setup, jobs = setup_command(run), counted(settings.jobs, "session")
    unverified = "none found, so changes land unverified; set one with: git config grind.verifyCommand CMD"
    facts = {
        "target": config.target
        + config.destination.description
        + (f"; the queue is shared through {settings.remote}" if settings.remote else ""),
        "issues": settings.issue_label and f"those labelled {settings.issue_label}",
        "agent": _agent(run, "implement"),
        "ladder": ", then ".join(":".join(filter(None, rung)) for rung in settings.ladder),
        "effort": settings.effort or "",
        "setup": settings.setup
        or (setup if len(setup) <= 60 else "the project's dependencies, in each slot's own environment")
        or "none",
        "verify": config.verify_command
        or (unverified if settings.verify else "off, so changes land unverified"),
        "review": " and ".join(
            ([_agent(run, "review", brief=True)] if settings.review else [])
            + (["a person"] if settings.human_review else [])
        )
        or "off",
        "sandbox": run.config.sandbox.describe(),
        "limits": f"{spending_limits(run)}; {jobs} at a time; {_time_limits(run)}",
    }
    shown = ("target", "verify", "sandbox") if config.is_merge else facts
    return {name: facts[name] for name in shown if facts[name]}


def preview(run: Run, named: Sequence[Task]) -> Document:
    run.target = Target(run.workspace, run.config.target, run.config.start)  # Nothing is fetched.
    board = run.store.board
    only_sweeps = Sweeper(run, bool(named)).only_sweeps
    takeable = Candidates(run, run.config.policy(named), [task.key for task in named]).best_first()
    candidates = (task for task in takeable if task.is_sweep or not only_sweeps)
    ready = list(candidates)[: run.settings.max_tasks or None]
    lane = ["this run only sweeps for tasks, and works none"] if only_sweeps else []
    keys = {task.key for task in ready}
    cards = (
        [card for task in named if (card := board.card(task.key))]
        if named
        else board.page((), {}, False, 0, 0)[0]
    )
    reasons = (
        (task, hold or run.tally.passed_over.get(task.key)) for task, hold in cards if task.key not in keys
    )
    needs = run.config.sandbox.needs(run.config.start, run.config.verify_command)
    withheld = [run.config.sandbox.describe_needs(needs)] if needs else []
    return {
        "settings": banner(run),
        "ready": [{"id": task.id, "title": task.definition.title} for task in ready],
        "waiting": [
            {"id": task.id, "title": task.definition.title, "reason": why, "command": ""}
            for task, why in reasons
            if why
        ],
        "notices": [*lane, *run.config.warnings, *withheld, *notices(run.workspace, thorough=True)],
    }


def _agent(run: Run, role: str, *, brief: bool = False) -> str:
    try:
        first, *fallbacks = run.roster.choices(role, None, run.steering.model())
    except GrindError as error:
        if error.exit_code != 1:
            raise
        return "an agent" if brief else f"cannot run: {error}"
    then = "".join(f", then {agent.name}" for agent in fallbacks)
    name = "your agent command" if first.name == "command" else first.name
    return name if brief else f"{name}, paid by {run.roster.account(first).description}{then}"


def spending_limits(run: Run) -> str:
    settings = run.settings
    limits = (
        _default_budget(run) or None,
        settings.budget and f"${settings.budget:g} for the run",
        settings.task_budget and f"${settings.task_budget:g} a task",
        settings.token_budget and f"{settings.token_budget:,} tokens for the run",
        settings.task_token_budget and f"{settings.task_token_budget:,} tokens a task",
    )
    return ", ".join(limit for limit in limits if isinstance(limit, str)) or _no_spending_limit(run)


def _no_spending_limit(run: Run) -> str:
    """Offers only a flag that would limit these agents."""
    try:
        backends = [agent.backend for agent in run.roster.in_use(run.steering.model())]
    except GrindError:  # The line about the agent says why.
        return "no spending limit"
    if any(backend.reports_cost for backend in backends):
        return "no spending limit (set one with --budget USD)"
    if any(backend.reports_tokens for backend in backends):
        return "no spending limit (set one with --token-budget N)"
    return "no spending limit"


def _default_budget(run: Run) -> str:
    if not run.daily_budget.applies:
        return ""
    try:
        agents = run.roster.in_use(run.steering.model())
    except GrindError:  # The line about the agent says why.
        return ""
    if not (metered := list(filter(run.roster.is_metered, agents))):
        return ""
    in_dollars = any(agent.backend.reports_cost for agent in metered)
    flag = "--budget" if in_dollars else "--token-budget"
    return f"{run.daily_budget.describe(in_dollars=in_dollars)}, which {flag} replaces"


def _time_limits(run: Run) -> str:
    hours = f"{run.settings.time_limit / 3600:.3g} h"
    if run.control.until == math.inf:
        return hours
    until = f"until {local_time(run.control.until).removesuffix(':00')}"
    return until if run.control.deadline == run.control.until else f"{hours}, and {until} at the latest"
