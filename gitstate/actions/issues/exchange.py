"""One exchange with the forge: fetch the issues, then ask questions, take answers and close what is done."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gitstate.actions.issues.closing import close_if_due
from gitstate.actions.issues.fetching import fetch_issues, uses_issues
from gitstate.actions.issues.forge import Tracker, open_tracker
from gitstate.actions.issues.questions import discuss
from gitstate.actions.workspace import Workspace
from gitstate.forges.errors import ForgeError, Outage
from gitstate.model.apply import Refused
from gitstate.sandbox.process import Stop


class News(NamedTuple):
    """Something that was done on an issue, or could not be."""

    task: str
    text: str


def exchange(workspace: Workspace, label: str, stop: Stop, *, waits: bool = False) -> list[News]:
    """Raises `ForgeError` if the issues cannot be fetched, and leaves the cause for `status` to show."""
    if not uses_issues(workspace, label):
        workspace.issues.forget_label()
        return []
    try:
        tracker = open_tracker(workspace, stop, waits=waits)
        fetch_issues(workspace, tracker, label)
    except ForgeError as cause:
        workspace.issues.note_trouble(str(cause))
        raise
    return list(_speak(workspace, tracker)) if workspace.issues.is_saving else []


def fetch_for_a_trial(workspace: Workspace) -> None:
    """For a dry run: nothing is saved, logged or posted. A missing login is an error, as it is for a run."""
    label = workspace.settings.issue_label
    workspace.issues.stop_saving()
    with suppress(Outage if label else ForgeError):  # A notice gives the cause.
        exchange(workspace, label, Stop())
    workspace.sources.read()


def _speak(workspace: Workspace, tracker: Tracker) -> Iterator[News]:
    for issue in workspace.issues.fetched().issues.values():
        task = workspace.store.index.task(issue.key)
        if task is None or task.frozen or task.untrusted or issue.called_off:
            continue
        text = ""
        try:
            if task.block:
                with suppress(Refused):  # Somebody else has answered it meanwhile.
                    text = discuss(workspace, tracker, task, issue.number)
            elif task.landing and not issue.is_left_open:
                text = close_if_due(workspace, tracker, task, issue)
        except ForgeError as cause:  # The next exchange tries again. One locked issue stops no other.
            yield News(task.id, f"#{issue.number} could not be brought up to date: {cause}")
            if isinstance(cause, Outage):
                return
        if text:
            yield News(task.id, text)
