"""The command to give after a run."""

import shlex
from collections.abc import Sequence

from gitstate.actions.envelope import Document
from gitstate.model.guidance import OPEN_REQUESTS, after_a_refused_push, command_for
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.settings import SETTINGS, Settings, switch

RESUME = "git grind run --resume"
_RUN = "git grind run"


def next_command(
    run: Run,
    ending: Ending,
    waiting: Sequence[Document],
    unfinished: Sequence[str] | None,
    unpushed: int | None,
) -> str:
    """The command to suggest at the end of a run.

    `unfinished` is None when no task is left, and otherwise has those that were named.
    """
    command = next((_first_step(run, item) for item in waiting if item["command"]), "")
    if ending.reason == "target_failing" and not run.config.is_merge:
        command = RESUME if run.control.ending else _RUN
    if ending.reason == "push_refused":
        way_on = after_a_refused_push(ending.text)
        command = way_on if way_on == OPEN_REQUESTS or run.config.is_merge else _RUN
    if not command and unfinished is not None and (run.control.ending or run.control.winding_down):
        # A merge saves no run to resume.
        command = RESUME if ending.exit_code and not run.config.is_merge else _RUN
    if command == _RUN:
        return f"{_RUN} {shlex.join((*_flags(run), *(unfinished or ())))}".rstrip()
    if command or not run.tally.landed:
        return command or "git grind list"
    return (
        "git push"
        if unpushed and run.config.destination.lands == "target" and not run.target.remote
        else f"git log --notes=grind -{len(run.tally.landed)} {shlex.quote(run.config.target)}"
    )


def _first_step(run: Run, waiting: Document) -> str:
    """Work that weakens the check is to be read, and not approved by pasting a run's last line."""
    tasks = run.store.index.tasks_with_id(waiting["id"])[:1]
    if any(task.state == "human_review" and task.has_weakened_check() for task in tasks):
        return command_for(waiting["id"], "get")
    return str(waiting["command"])


def _flags(run: Run) -> list[str]:
    """Without them, the next run would have another target, other gates or no budget."""
    usual, words = Settings(run.repository, {}, lambda: run.config.target), []
    for name, setting in SETTINGS.items():
        (written, source), ambient = run.settings.lookup(setting), usual.lookup(setting)[0]
        if name == "target":
            ambient = ambient or run.repository.current_branch
        if source != setting.flag or written.lower() == ambient.lower():
            continue
        if setting.conceal(written) != written:  # The summary may end in a log.
            continue
        if setting.parse is switch:
            words.append(setting.flag if switch(written) else setting.off_flag)
        elif written or name != "target":
            words.append(f"{setting.flag}={written}")
    return words
