"""Waiting out a provider that cannot serve. None of it is charged to a task."""

import math
import time
from collections.abc import Sequence

from gitstate.agents.backend import Failure, Outcome
from gitstate.runner.agents import Agent
from gitstate.runner.context import Ending, Interrupted, Run

_LASTING = (Failure.login, Failure.no_credit, Failure.unavailable, Failure.model)
_UNKNOWN_RESET = 900


def note_failure(run: Run, agent: Agent, outcome: Outcome) -> None:
    failure, now, settings = outcome.failure, time.time(), run.settings
    assert failure
    run.outage.cause = Ending(
        str(failure), f"{agent.name} cannot work ({failure.replace('_', ' ')}): {outcome.detail}", 1
    )
    if failure in _LASTING:
        run.roster.bench(agent, model_only=failure == Failure.model)
    elif outcome.resets_at and outcome.resets_at > now:
        run.roster.bench(agent, outcome.resets_at + 1)
    else:
        run.outage.tries += 1
        run.outage.since = run.outage.since or now
        pause = min(
            2.0 ** min(run.outage.tries, 12),
            settings.net_wait if failure == Failure.network else max(settings.backoff_max, 1),
        )
        run.roster.bench(
            agent,
            now + (min(_UNKNOWN_RESET, 30 * settings.net_wait) if failure == Failure.usage_limit else pause),
        )
    run.tell("note", run.outage.cause.text)


def note_success(run: Run) -> None:
    if run.outage.since:
        run.enter("network_restored")
    run.outage.since = run.outage.tries = 0


def available(run: Run, choices: Sequence[Agent]) -> Agent:
    """The first that can serve, once one can."""
    while not run.ending:
        if agent := next(filter(run.roster.is_free, choices), None):
            return agent
        free_at, cause = min(map(run.roster.free_at, choices)), run.outage.cause
        assert cause
        if free_at == math.inf or _has_lasted(run):
            run.end(cause)
        elif not run.outage.since and free_at > run.deadline:
            text = f"{cause.text}\nThe limit lifts at {_clock(free_at)}, after this run's deadline."
            run.end(Ending(cause.reason, text))
        else:
            run.enter("waiting_for_network", f"waiting until {_clock(free_at)} to try again")
            run.wait(free_at - time.time())
            while cause.reason == Failure.network and not (run.ending or _has_lasted(run) or _is_online(run)):
                run.wait(run.settings.net_wait)
    raise Interrupted


def _has_lasted(run: Run) -> bool:
    return bool(run.outage.since) and time.time() - run.outage.since >= run.settings.net_max_wait


def _is_online(run: Run) -> bool:
    """No address is ever probed but the one that the user named."""
    if not run.settings.net_check_url:
        return True
    from urllib.error import HTTPError
    from urllib.request import urlopen

    try:
        urlopen(run.settings.net_check_url, timeout=10).close()
    except HTTPError as answer:
        answer.close()
    except (OSError, ValueError):
        return False
    return True


def _clock(moment: float) -> str:
    return time.strftime("%a %H:%M:%S", time.localtime(min(moment, 2**35)))
