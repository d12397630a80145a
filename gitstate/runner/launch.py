"""A whole run, from its first check to its last notice."""

import pkgutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from importlib import import_module

import gitstate
from gitstate.actions.envelope import Document
from gitstate.actions.repos import register
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.desktop import Notifier, awake
from gitstate.runner.loop import grind
from gitstate.runner.preflight import require_passing
from gitstate.runner.preview import banner
from gitstate.runner.resuming import RunSnapshot, SavedRun
from gitstate.runner.status_file import RunLog, StatusFile
from gitstate.runner.summary import summarise

_PACK_EVERY = 200


def launch(
    run: Run,
    named: Sequence[Task],
    announce: Callable[[dict[str, str]], None],
    earlier: SavedRun | None = None,
) -> Document:
    """Returns the summary. `announce` is given the banner once the run is known to be able to start."""
    status = StatusFile(run)
    run.listeners.append(status.listen)
    try:
        run.enter("preflight")
        require_passing(run)
        summary = _work(run, named, announce, earlier)
    except BaseException:
        run.enter("failed")
        raise
    status.reason = summary["reason"]
    run.enter("failed" if summary["exit_code"] == 1 else "complete")
    return summary


def _work(
    run: Run, named: Sequence[Task], announce: Callable[[dict[str, str]], None], earlier: SavedRun | None
) -> Document:
    with ExitStack() as stack:
        log, notifier = stack.enter_context(closing(RunLog(run))), Notifier(run)
        facts = banner(run) | {"log": str(log.path)}
        log.write("; ".join(f"{name}: {value}" for name, value in facts.items()))
        announce(facts)
        register(run.workspace)
        run.listeners.append(log.listen)
        stack.callback(run.listeners.remove, log.listen)
        if run.terms.is_merge:
            grind(run, named)
            return summarise(run, named)
        _load_everything()
        snapshot = RunSnapshot(run, named, earlier)
        run.listeners += [
            notifier.listen,
            snapshot.listen,
            lambda update: _pack_now_and_then(run, update.kind),
        ]
        with awake():
            grind(
                run, named, finally_do=lambda: snapshot.close(keep=bool(run.ending and run.ending.exit_code))
            )
        run.listeners.remove(snapshot.listen)
        summary = summarise(run, named)
        log.write(
            f"{summary['reason']}: {len(summary['landed'])} landed, {summary['remaining']} left. {summary['message']}"
        )
        notifier.ended(summary["reason"], f"{len(summary['landed'])} landed. {summary['message']}")
        _pack(run)
        return summary


def _load_everything() -> None:
    """So that upgrading the tool during a run cannot mix two versions of it."""
    for module in pkgutil.walk_packages(gitstate.__path__, "gitstate."):
        import_module(module.name)
    import_module("psutil")


def _pack_now_and_then(run: Run, kind: str) -> None:
    if kind == "landed" and len(run.tally.landed) % _PACK_EVERY == 0:
        _pack(run)


def _pack(run: Run) -> None:
    """Our own commits skip git's upkeep, to be quick. Git decides whether any is due, and does it detached."""
    if run.tally.touched and run.repository.config.get("maintenance.auto") != "false":
        run.repository.git.attempt("maintenance", "run", "--auto", "--quiet")
