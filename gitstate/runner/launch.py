"""A whole run, from its first check to its last notice."""

import pkgutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib import import_module

import gitstate
from gitstate.actions.envelope import Document
from gitstate.actions.repos import register
from gitstate.agents.acp.backend import CLIENT_MODULE
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.runner.agent_checks import unfit_agents
from gitstate.runner.context import Run
from gitstate.runner.coordinator import grind
from gitstate.runner.issues import following_issues
from gitstate.runner.oversight.desktop import awake
from gitstate.runner.oversight.next_command import RESUME
from gitstate.runner.oversight.notifier import Notifier
from gitstate.runner.oversight.preview import banner
from gitstate.runner.oversight.status_file import RunLog, StatusFile, one_line
from gitstate.runner.oversight.summary import summarise
from gitstate.runner.preflight import require_passing, unenforced_budget
from gitstate.runner.resuming import RunSnapshot, SavedRun, restore
from gitstate.views.run_notices import FAILURE, set_notice

_PACK_EVERY = 200
_LOADED_BY_THEIR_USERS = CLIENT_MODULE, "gitstate.forges.gitea"
"""Their libraries are slow to import. A run that needs one loads it as it starts."""


def launch(
    run: Run,
    named: Sequence[Task],
    announce: Callable[[dict[str, str]], None],
    earlier: SavedRun | None = None,
) -> Document:
    """Carries out a whole run.

    Returns the summary. `announce` is given the banner once the run is known to be able to start.
    """
    if earlier:
        restore(run, earlier)
    status = StatusFile(run)
    run.updates.listeners.append(status.listen)
    try:
        run.enter("checking_in")
        notifier = None if run.config.is_merge else Notifier(run)
        _preflight(run, notifier)
        run.steering.forget_earlier_stops()
        summary = _work(run, named, announce, notifier)
    except BaseException:
        status.close(None, has_failed=True)
        raise
    status.close(summary["reason"], has_failed=summary["exit_code"] == 1)
    return summary


def _preflight(run: Run, notifier: Notifier | None) -> None:
    try:
        require_passing(run)
    except GrindError as error:
        if notifier:
            notifier.ended("failed", str(error))
        raise


def _work(
    run: Run, named: Sequence[Task], announce: Callable[[dict[str, str]], None], notifier: Notifier | None
) -> Document:
    """A merge by hand has no notifier."""
    with ExitStack() as stack:
        log = stack.enter_context(closing(RunLog(run)))
        if not run.config.is_merge:
            _load_everything()
        facts = banner(run) | {"log": str(log.path)}
        log.write("; ".join(f"{name}: {value}" for name, value in facts.items()))
        announce(facts)
        register(run.workspace)
        run.updates.listeners.append(log.listen)
        stack.callback(run.updates.listeners.remove, log.listen)
        if not notifier:
            with following_issues(run):
                grind(run, named)
            return summarise(run, named)
        run.updates.listeners.append(notifier.listen)

        set_notice(run.workspace, FAILURE, "")

        def report(reason: str, text: str, summary: Document | None = None) -> None:
            # `status` gives the cause once: with the tasks that it holds up, or else as this notice.
            if not summary or (summary["exit_code"] == 1 and not summary["held_by_the_ending"]):
                cause = one_line(run, text)[:500]
                advice = f" Once that is mended: {RESUME}" if run.control.has_failed else ""
                set_notice(run.workspace, FAILURE, f"the last run failed: {cause.rstrip('.')}.{advice}")
            log.write(f"{reason}: {text}")
            notifier.ended(reason, text, summary)

        try:
            summary = _work_unattended(run, named)
        except Exception as error:
            with suppress(GrindError, OSError):  # The first error is the one to show.
                report("failed", str(error))
            raise
        counts = f"{len(summary['landed'])} landed, {summary['remaining']} left"
        report(summary["reason"], f"{counts}. {summary['message']}", summary)
        _pack(run)
        return summary


def _work_unattended(run: Run, named: Sequence[Task]) -> Document:
    for warning in *unenforced_budget(run), *unfit_agents(run):
        run.tell("note", warning)
    snapshot = RunSnapshot(run, named)
    run.updates.listeners += [snapshot.listen, lambda update: _pack_now_and_then(run, update.kind)]
    try:
        with awake(), following_issues(run):
            grind(run, named, lambda: snapshot.close(keep=run.control.has_failed))
    finally:
        run.updates.listeners.remove(snapshot.listen)
    return summarise(run, named)


def _load_everything() -> None:
    """So that upgrading the tool during a run cannot mix two versions of it."""
    for module in pkgutil.walk_packages(gitstate.__path__, "gitstate."):
        if not module.name.startswith(_LOADED_BY_THEIR_USERS):
            import_module(module.name)
    for library in ("psutil", "platformdirs"):
        import_module(library)


def _pack_now_and_then(run: Run, kind: str) -> None:
    if kind == "landed" and len(run.tally.landed) % _PACK_EVERY == 0:
        _pack(run)


def _pack(run: Run) -> None:
    """Our own commits skip git's upkeep, to be quick. Git decides if any is due, and does it detached."""
    if run.tally.touched and run.repository.config.get("maintenance.auto") != "false":
        with suppress(GrindError, OSError):  # They stay loose, which harms nothing.
            run.store.spent.pack()
        run.repository.git.attempt("maintenance", "run", "--auto", "--quiet")
