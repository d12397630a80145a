"""Running an agent session for a task, and trying again for as long as its provider is what fails."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gitstate.agents.backend import Failure, Outcome, Progress, Request
from gitstate.agents.schemas import Schema
from gitstate.agents.session import run_session
from gitstate.errors import GrindError, Interrupted
from gitstate.model.decide import Wait, task_overspent
from gitstate.model.events import Deferred, SessionEnded
from gitstate.model.usage import Usage
from gitstate.model.wait_reasons import why_not
from gitstate.runner.agent_checks import report_changed_settings
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.oversight.daily_budget import chargeable
from gitstate.runner.oversight.limits import low_disk
from gitstate.runner.providers import outages
from gitstate.runner.providers.agents import Agent
from gitstate.runner.providers.allowance import allowance_for
from gitstate.runner.stages.tampering import check_tampering
from gitstate.runner.worktrees.commands import confined, log_path, variables
from gitstate.runner.worktrees.slot import Slot

_PHASES = {
    "implement": "implementing",
    "fix": "fixing",
    "review": "reviewing",
    "resolve": "resolving conflicts",
    "plan": "planning",
    "sweep": "looking for work",
}
_CONTINUATIONS = 3
_SIGNS_OF_CI = "CI", "GITHUB_ACTIONS"
"""With these, tools refuse to write a new snapshot or to update a lock file, which is a session's work."""
CARRY_ON = (
    "An earlier session was interrupted. Its edits are in the worktree: "
    "see `git status`, and continue from them."
)


def session_limit(job: Job) -> float:
    return min(job.run.settings.max_session, job.run.control.time_left())


def run_agent_session(
    slot: Slot,
    job: Job,
    role: str,
    prompt: str,
    *,
    read_only: bool = False,
    readable: tuple[Path, ...] = (),
    before_waiting: Callable[[], None] = lambda: None,
    schema: Schema | None = None,
) -> Outcome:
    """Runs one session for the task. Raises `Interrupted` for anything that is not the task's fault."""
    run, overflows, addition = job.run, 0, ""
    logs = slot.logs(job.task)  # It has the files that the prompt or the CLI's flags name.
    logs.mkdir(parents=True, exist_ok=True, mode=0o700)
    slot.lend_to_session(read_only=read_only)
    while True:
        run.checks.wait_for_sessions_to_be_allowed()
        _check_limits(slot, job, may_land=read_only and role != "plan")
        asked_at = time.monotonic()
        try:
            agent = _choose(job, role)
        finally:
            run.tally.spend("limits", time.monotonic() - asked_at)
        allowance = allowance_for(run, agent, slot.number, job.task.usage)
        if allowance is None:
            continue
        limit = session_limit(job)
        access = run.roster.logins.access(*agent)
        access = replace(access, readable=(*access.readable, *readable, logs))
        environ, confinement = confined(slot, access, read_only=read_only)
        environ = {name: value for name, value in environ.items() if name not in _SIGNS_OF_CI}
        request = Request(
            role,
            prompt + addition,
            slot.path,
            environ | variables(slot, job.task) | {"GRIND_ROLE": role, "GRIND_MODEL": agent.model},
            log_path(slot, job.task, role),
            limit,
            agent.model,
            read_only,
            run.settings.dangerously_skip_permissions,
            run.settings.idle_timeout,
            slot.owner,
            readable,
            allowance.dollars if allowance.dollars < math.inf else None,
            confinement,
            schema=schema,
            effort=run.settings.effort or "",
        )
        with run.checks.session():
            outcome = _run(slot, job, agent, request, allowance.entry)
        failure = outcome.failure
        if failure and failure.is_providers:
            outages.note_failure(run, agent, outcome)
        elif failure == Failure.budget and allowance.entry and run.daily_budget.spent_until():
            pass  # Once the work is saved, the next allowance waits or ends the run.
        elif failure == Failure.budget:
            # It may have used only its slot's share. With no cost to show, another try could go on for ever.
            _check_limits(slot, job, may_land=True, is_spent=not outcome.usage.cost_usd)
            run.tell(
                "note", "the session used up its share of the budget; trying again", slot.number, job.task.id
            )
        elif failure == Failure.stopped:
            raise Interrupted
        elif failure == Failure.timeout and limit < run.settings.max_session:
            pass  # The run's deadline ended it, and another slot's wait may have moved that since.
        elif failure == Failure.context_overflow and overflows < _CONTINUATIONS:
            overflows += 1
            run.tell("note", "the context is full; going on in a fresh session", slot.number, job.task.id)
        else:
            outages.note_success(run, agent)
            run.stalls.session(outcome, role)
            return outcome
        before_waiting()
        addition = "" if read_only or CARRY_ON in prompt else f"\n{CARRY_ON}\n"


def _choose(job: Job, role: str) -> Agent:
    run, steered = job.run, job.run.steering.model()
    usual = run.roster.choices(role, None, steered, job.task.rung)
    try:
        choices = run.roster.choices(role, job.definition.source, steered, job.task.rung)
    except GrindError as error:
        raise _defer(job, f"its **Backend** cannot be used: {error}") from None
    try:
        return outages.available(run, choices)
    except outages.CannotServe as cause:
        # One task's own choice of agent must not end the run for the others.
        if choices != usual and any(map(run.roster.is_free, usual)):
            raise _defer(job, cause.ending.text) from None
        run.control.end(cause.ending)
        raise Interrupted from None


def _check_limits(slot: Slot, job: Job, *, may_land: bool, is_spent: bool = False) -> None:
    """`may_land`: the last session's work is still on its way, so it is too soon to call it fruitless."""
    run = job.run
    if spent := task_overspent(run.config.policy(), job.task.usage):
        raise _defer(job, why_not(job.task, Wait("task_budget", spent)))
    if reason := run.meter.overspent() or ("the budget is spent" if is_spent else ""):
        run.control.end(Ending("budget_spent", f"Stopped: {reason}. Unfinished work is saved."))
    elif reason := low_disk(run.settings, slot.folder, run.repository.common_dir):
        run.control.end(Ending("low_disk", f"Stopped: {reason}.", 1))
    elif not may_land and (reason := run.stalls.stall()):
        run.control.end(Ending("stalled", f"The run has stalled: {reason}.", 1))
    elif pause := run.stalls.backoff():
        run.enter(
            "cooling_down", f"backing off for {pause:g} s after {run.stalls.fast_failures} fast failures"
        )
        run.control.wait(pause)
    run.steering.wait_while_paused()
    if run.control.time_left() <= 0 or run.control.ending:
        raise Interrupted


def _defer(job: Job, reason: str) -> Interrupted:
    job.record(Deferred(reason))
    return Interrupted()


def _run(slot: Slot, job: Job, agent: Agent, request: Request, entry: int | None) -> Outcome:
    """`entry` is the session's number in the default budget's ledger."""
    run, task, settings, role = job.run, job.task, job.run.settings, request.role
    policy, began = run.config.policy(), time.monotonic()

    def ending(usage: Usage, failure: str, model: str, seconds: float) -> SessionEnded:
        host = os.uname().nodename
        name, part = agent.backend.name, task.next_slice
        rung = run.roster.rung(task.rung)
        return SessionEnded(
            role, name, round(seconds, 3), slot.number, model, usage, failure, host, part, rung, task=task.key
        )

    def watch(progress: Progress) -> bool:
        unlogged, is_day_spent = slot.memory.unlogged, False
        if progress.usage != (unlogged.usage if unlogged else Usage()):
            slot.remember(
                unlogged=ending(progress.usage, Failure.stopped.value, agent.model, time.monotonic() - began)
            )
            if entry:
                run.daily_budget.charge(entry, progress.usage)
                is_day_spent = run.daily_budget.spent_until() is not None
        run.meter.show(slot.number, progress.usage)
        run.tell("activity", progress.activity, slot.number, task.id)
        return not (
            is_day_spent or run.meter.overspent() or task_overspent(policy, task.usage + progress.usage)
        )

    part = f" {task.next_slice}" if task.next_slice and role in ("implement", "fix") else ""
    run.tell("phase", _PHASES[role] + part, slot.number, task.id)
    run.tally.started_sessions += 1
    run.enter("sweeping" if role == "sweep" else "working")
    tip = run.target.local_tip()
    outcome = run_session(
        agent.backend, request, run.control.stop, watch, settings.session_grace, job.is_called_off
    )
    if entry:
        run.daily_budget.charge(entry, chargeable(outcome), is_over=True)
    report_changed_settings(run, agent)
    outcome = outages.diagnose(run, agent, outcome)
    job.has_had_session, job.last_agent = True, Agent(agent.backend, outcome.model).name
    run.meter.add(slot.number, outcome.usage)
    run.tally.count_session(outcome)
    run.enter("session_over")
    job.pending.append(ending(outcome.usage, str(outcome.failure or ""), outcome.model, outcome.seconds))
    if slot.memory.unlogged:
        slot.remember(unlogged=None)
    # What was spent is logged at once, and a lost lease is found out.
    if outcome.usage != Usage() or job.is_lost():
        job.record()
    check_tampering(slot, job, tip)
    return outcome
