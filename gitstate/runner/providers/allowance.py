"""What one session may spend, under the run's own budgets and the default one."""

import math
import time
from typing import NamedTuple

from gitstate.model.usage import Usage
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.oversight.deadline import local_time
from gitstate.runner.providers.agents import Agent
from gitstate.views.run_notices import set_notice

_LOOK_AGAIN = 0.2
_LOOK_AT_LEDGER = 2.0


class Allowance(NamedTuple):
    """Permission to start one session, with what it may spend."""

    dollars: float
    entry: int | None
    """Its number in the default budget's ledger, if a key pays."""


def allowance_for(run: Run, agent: Agent, slot: int, task_usage: Usage) -> Allowance | None:
    """What the agent's next session may spend.

    None means to ask again: it has waited for money to be free, or has ended the run.
    """
    backend, is_metered = agent.backend, run.roster.is_metered(agent)
    if is_metered and (free_at := run.daily_budget.spent_until()):
        _wait_or_end(run, agent, free_at)
        return None
    dollars = math.inf
    if backend.reports_cost:
        dollars = run.meter.reserve(slot, task_usage, run.store.board.ready_count)
    if dollars and not is_metered:
        return Allowance(dollars, None)
    most = dollars if backend.enforces_budget else 0
    if dollars and (begun := run.daily_budget.begin(most=most, slots=run.settings.jobs)):
        entry, share = begun
        return Allowance(min(dollars, share), entry)
    run.control.stop.wait(_LOOK_AGAIN)
    return None


def _wait_or_end(run: Run, agent: Agent, free_at: float) -> None:
    in_dollars = agent.backend.reports_cost
    flag = "--budget USD" if in_dollars else "--token-budget N"
    text = (
        f"the {run.daily_budget.describe(in_dollars=in_dollars)} is used up, and begins to free at "
        f"{local_time(free_at)}; {flag} replaces it, and 0 means no limit"
    )
    if not run.settings.watch or free_at >= run.control.until:
        run.control.end(Ending("budget_spent", f"Stopped: {text}. Unfinished work is saved."))
        return
    name = run.workspace.leases.process
    set_notice(run.workspace, name, f"a run waits: {text}")
    try:
        run.enter("waiting_for_others", f"waiting: {text}")
        while free_at and not run.control.ending:
            run.control.wait(min(max(free_at - time.time(), 0), _LOOK_AT_LEDGER))
            free_at = run.daily_budget.spent_until() or 0
    finally:
        set_notice(run.workspace, name, "")
