"""Waiting out a provider that cannot serve. None of it is charged to a task."""

import math
import time
from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.agents.backend import Failure, Outcome
from gitstate.errors import Interrupted
from gitstate.model.run.backoff import outage_pause
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.oversight.deadline import local_time
from gitstate.runner.oversight.status_file import one_line
from gitstate.runner.providers.agents import Agent, Outage
from gitstate.views.run_notices import set_notice

_LASTING = (Failure.login, Failure.no_credit, Failure.unavailable, Failure.model)
_UNKNOWN_RESET = 900
_FIRST_PAUSE = 2.0
"""Longer than for a remote, since each try starts a session."""


class CannotServe(Exception):
    """No agent of those asked for is worth waiting for."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def diagnose(run: Run, agent: Agent, outcome: Outcome) -> Outcome:
    """The outcome, blamed on the network if that is down and the agent cannot say why it failed."""
    if outcome.failure == Failure.crashed and not agent.backend.reports_causes and is_offline(run):
        return replace(outcome, failure=Failure.network)
    return outcome


def note_failure(run: Run, agent: Agent, outcome: Outcome) -> None:
    failure, now = outcome.failure, time.time()
    assert failure
    outage = Outage(failure, run.roster.describe_failure(agent, outcome), math.inf)
    if outcome.resets_at and outcome.resets_at > now:
        outage = outage._replace(until=outcome.resets_at + 1)
    elif failure not in _LASTING:
        earlier = run.roster.outage(agent) or outage
        since = earlier.since or now
        outage = outage._replace(
            until=now + _pause(run, failure, now - since),
            since=since,
            wasted=0 if outcome.usage.tokens else outcome.seconds,
        )
    run.roster.mark_unavailable(agent, outage)
    run.tell("note", outage.text)


def note_success(run: Run, agent: Agent) -> None:
    if run.roster.mark_available(agent):
        run.enter("network_back", f"{agent.name} works again")


def available(run: Run, choices: Sequence[Agent]) -> Agent:
    """The first that can serve, once one can."""
    while not run.control.ending:
        troubles = []
        for agent in choices:
            outage = run.roster.outage(agent)
            if outage is None or _is_over(run, outage):
                return agent
            troubles.append(outage)
        troubles.sort(key=lambda outage: outage.until)
        endings = [_reason_to_give_up(run, outage) for outage in troubles]
        if endings[0] and all(endings):
            raise CannotServe(endings[0])
        outage, name = troubles[endings.index(None)], run.workspace.leases.process
        set_notice(
            run.workspace,
            name,
            one_line(run, f"a run waits until {local_time(outage.until)}: {outage.text}"),
        )
        try:
            _wait_out(run, outage)
        finally:
            set_notice(run.workspace, name, "")
    raise Interrupted


def is_offline(run: Run) -> bool:
    """Whether the network is down. No address is ever probed but the one that the user named."""
    settings = run.settings
    for number in range(max(settings.net_retries, 1)):
        if not settings.net_check_url or _answers(settings.net_check_url):
            return False
        if number + 1 < settings.net_retries and run.control.stop.wait(settings.net_retry_delay):
            break
    return True


def _is_over(run: Run, outage: Outage) -> bool:
    """Saving the work can outlast the pause, so time alone does not end a network outage."""
    return outage.until <= time.time() and not (outage.failure == Failure.network and is_offline(run))


def _pause(run: Run, failure: Failure, down_for: float) -> float:
    settings = run.settings
    if failure == Failure.usage_limit:
        return min(_UNKNOWN_RESET, 30 * settings.net_wait)
    longest = settings.net_wait if failure == Failure.network else max(settings.backoff_max, 1)
    return outage_pause(down_for, longest, shortest=_FIRST_PAUSE)


def _reason_to_give_up(run: Run, outage: Outage) -> Ending | None:
    if outage.until == math.inf or _patience(run, outage) <= 0:
        return Ending(str(outage.failure), outage.text, 1)
    if not outage.since and outage.until > run.control.deadline:
        text = f"{outage.text}\nThe limit lifts at {local_time(outage.until)}, after this run's deadline."
        return Ending(str(outage.failure), text)
    return None


def _wait_out(run: Run, outage: Outage) -> None:
    pause = max(min(outage.until - time.time(), _patience(run, outage)), 0)
    run.control.extend(pause + outage.wasted)  # A CLI's own retries can take longer than our pauses.
    run.enter("waiting_for_network", f"waiting until {local_time(outage.until)} to try again")
    run.control.wait(pause)
    while outage.failure == Failure.network and not run.control.ending and _patience(run, outage) > 0:
        began = time.time()
        if not is_offline(run):
            break
        pause = min(run.settings.net_wait, _patience(run, outage))
        run.control.extend(pause + time.time() - began)
        run.enter("waiting_for_network")
        run.control.wait(pause)


def _patience(run: Run, outage: Outage) -> float:
    return outage.since + run.settings.net_max_wait - time.time() if outage.since else math.inf


def _answers(url: str) -> bool:
    from http.client import HTTPException
    from urllib import request

    # With no handler for errors and redirects, any reply counts and none leads to another address.
    opener = request.OpenerDirector()
    for handler in request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler:
        opener.add_handler(handler())
    try:
        opener.open(url, timeout=10).close()
    except (OSError, ValueError, HTTPException):
        return False
    return True
