"""How well the work goes, measured from the log."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.model import events as e
from gitstate.model import failure_stats
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.model.values import Rung
from gitstate.store.statistics import histories
from gitstate.views.time_spent import kept, time_spent, waited_for_people

TOP = 10
MUCH_REWORK = 3
_KINDS = ("session_ended", *failure_stats.KINDS)


class _Work(NamedTuple):
    name: str
    task: Task
    events: list[e.Event]
    sessions: list[e.SessionEnded]

    @property
    def has_landed(self) -> bool:
        return self.task.state == "completed"

    @property
    def is_settled(self) -> bool:
        """Whether the task has an outcome to count.

        A deleted task, such as a sweep that found nothing, is no failure.
        """
        is_over = self.task.state in ("completed", "blocked", "abandoned")
        return is_over and (self.has_landed or not self.task.deleted)

    @property
    def is_priced(self) -> bool:
        """Whether its whole cost is known.

        A session that failed before it used anything leaves no gap in the cost.
        """
        costs = [x.usage.cost_usd for x in self.sessions if not x.failure or x.usage != Usage()]
        return bool(costs) and None not in costs

    @property
    def agent(self) -> tuple[str, str] | None:
        """The one that spent longest on the work itself."""
        seconds: dict[tuple[str, str], float] = defaultdict(float)
        for session in self.sessions:
            if session.role not in ("review", "plan"):
                seconds[session.backend, session.model] += session.seconds
        return max(seconds, key=seconds.__getitem__, default=None)


def insights(workspaces: Mapping[str, Workspace]) -> Document:
    """Where there are several repositories, each task's id is prefixed with its repository's name."""
    work, runs, people = [], [], 0.0
    for name, workspace in workspaces.items():
        prefix = f"{name}/" if len(workspaces) > 1 else ""
        logged = histories(workspace.store.database, _KINDS)
        if own := kept(workspace):
            runs += own
            people += waited_for_people(workspace, (task for task, _ in logged), int(own[0].started))
        for task, events in logged:
            if events or task.change or task.landing:
                sessions = [event for event in events if isinstance(event, e.SessionEnded)]
                work.append(_Work(prefix + task.id, task, events, sessions))
    by_agent: dict[tuple[str, str], list[_Work]] = defaultdict(list)
    for item in work:
        if agent := item.agent:
            by_agent[agent].append(item)
    return {
        "repositories": list(workspaces),
        **_rates(work),
        "agents": [
            {"backend": backend, "model": model or None, **_rates(items)}
            for (backend, model), items in sorted(by_agent.items(), key=lambda pair: -len(pair[1]))
        ],
        "rungs": _rungs(work),
        **_failure_counts(work),
        "sessions": _sessions(work),
        "time": time_spent(runs, people),
    }


def _rates(work: Sequence[_Work]) -> Document:
    """Work that failed was paid for too, so it counts towards the price of what landed."""
    settled = [item for item in work if item.is_settled]
    landed = [item for item in settled if item.has_landed]
    priced = [item for item in settled if item.is_priced]
    timed = [item for item in settled if item.sessions]
    first_pass = sum(not any(map(failure_stats.is_failure, item.events)) for item in landed)
    return {
        "started": len(work),
        "settled": len(settled),
        "landed": len(landed),
        "first_pass": first_pass,
        "ship_rate": _ratio(len(landed), len(settled)),
        "first_pass_rate": _ratio(first_pass, len(landed)),
        "cost_per_landed_usd": _ratio(
            sum(item.task.usage.cost_usd or 0 for item in priced), sum(item.has_landed for item in priced)
        ),
        "unpriced": len(settled) - len(priced),
        "seconds_per_landed": _ratio(
            sum(x.seconds for item in timed for x in item.sessions), sum(item.has_landed for item in timed)
        ),
    }


def _rungs(work: Sequence[_Work]) -> list[Document]:
    """A rung pays for every session held on it, and is credited with the tasks that landed from it."""
    tried: dict[Rung, list[_Work]] = defaultdict(list)
    landed = Counter[Rung]()
    for item in work:
        rungs = [session.rung for session in item.sessions if session.rung]
        for rung in set(rungs):
            tried[rung].append(item._replace(sessions=[x for x in item.sessions if x.rung == rung]))
        if rungs and item.has_landed and item.sessions[-1].rung:
            landed[rungs[-1]] += 1
    rows = []
    for rung, items in sorted(tried.items(), key=lambda pair: (pair[0].number, pair[0].name)):
        sessions = [session for item in items for session in item.sessions]
        is_priced = all(item.is_priced for item in items)
        cost = round(sum(session.usage.cost_usd or 0 for session in sessions), 6) if is_priced else None
        rows.append(
            {
                "rung": rung.number,
                "agent": rung.name,
                "started": len(items),
                "landed": landed[rung],
                "sessions": len(sessions),
                "cost_usd": cost,
                "cost_per_landed_usd": None if cost is None else _ratio(cost, landed[rung]),
            }
        )
    return rows


def _failure_counts(work: Sequence[_Work]) -> Document:
    events = [event for item in work for event in item.events]
    rounds = Counter[str]()
    for item in work:
        rounds[item.name] += sum(map(failure_stats.is_rework, item.events))
    return {
        "blockers": _commonest([x for item in work for x in failure_stats.blockers(item.task, item.events)]),
        "failing_checks": _commonest([x for event in events for x in failure_stats.failed_checks(event)]),
        "flaky_checks": _commonest(
            [x.verification.command for x in events if isinstance(x, e.Verified) and x.verification.flaky]
        ),
        "missing_programs": _commonest(
            [x for event in events for x in failure_stats.missing_programs(event)]
        ),
        "failed_sessions": _commonest([x.failure for item in work for x in item.sessions if x.failure]),
        "rework": [{"id": id, "rounds": n} for id, n in rounds.most_common(TOP) if n >= MUCH_REWORK],
    }


def _sessions(work: Sequence[_Work]) -> Document:
    sessions = [(item.name, session) for item in work for session in item.sessions]
    spreads: Document = {"count": len(sessions)}
    for measure in ("output_tokens", "cost_usd"):
        known = sorted(
            (value, id) for id, session in sessions if (value := getattr(session.usage, measure)) is not None
        )
        spreads[measure] = None
        if known:
            spread = {f"p{rank}": known[math.ceil(len(known) * rank / 100) - 1][0] for rank in (50, 90, 95)}
            outliers = dict.fromkeys(id for value, id in reversed(known) if value > spread["p95"])
            spreads[measure] = spread | {"above_p95": list(outliers)[:TOP]}
    return spreads


def _commonest(names: Sequence[str]) -> list[Document]:
    return [{"name": name, "count": count} for name, count in Counter(names).most_common(TOP)]


def _ratio(part: float, whole: int) -> float | None:
    return round(part / whole, 6) if whole else None
