"""Fetched issues, read over the log: the entries of new ones, and the edits that started ones propose."""

from collections.abc import Container

from gitstate.model import events as e
from gitstate.model.guidance import command_line
from gitstate.model.task import Task
from gitstate.sources.fetched_issues import Fetched, FetchedIssue
from gitstate.sources.issue_entries import entry_of
from gitstate.sources.source import Listing, Notice
from gitstate.store.board import QueuedEntry, mark
from gitstate.store.store import Store

_UNCONFIRMED = "the forge could not be asked whether its issue is still open"


def list_issues(store: Store, fetched: Fetched, label: str) -> Listing:
    issues = fetched.issues
    tasks = {number: task for number, issue in issues.items() if (task := store.index.task(issue.key))}
    wanted = (issue for issue in issues.values() if issue.label in ("", label) and not issue.called_off)
    new = [issue for issue in wanted if issue.number not in tasks]
    numbers = {*tasks, *(issue.number for issue in new)}
    # An issue that may have been closed since is not worth a session.
    entries = [entry_of(issue, numbers, _UNCONFIRMED if fetched.trouble else "") for issue in new]
    notices = [Notice(f"the issues could not be fetched: {fetched.trouble}", True)] if fetched.trouble else []
    notices += [Notice(x.notice) for x in issues.values() if x.notice and x.number in numbers]
    for number, task in tasks.items():
        issue = issues[number]
        if task.frozen or task.untrusted or task.deleted:
            continue
        if task.is_open:
            entries.append(_started(store, task, issue, tasks))
        elif not issue.called_off and (issue.is_left_open or not task.landing):
            again = f"To do it again: {command_line(task, 'reopen')}"
            notices.append(Notice(f"#{number} is open, but its task is {task.state}. {again}"))
    return Listing(entries, (), notices)


def edits_logged(store: Store, key: str) -> int:
    """It only grows, so it shows whether the log has learnt something since an issue was fetched."""
    return len(store.index.applied(key, "edited", "withdrawn", "reopened"))


def _started(store: Store, task: Task, issue: FetchedIssue, tasks: Container[int]) -> QueuedEntry:
    """What was fetched may be older than the log, and then it can only hold the task back."""
    entry = entry_of(issue, tasks)
    if issue.called_off:
        # Each closing is logged once, so that a person can tell the task to go on in spite of it.
        logged = store.index.applied(task.key, "withdrawn")
        is_known = any(isinstance(x, e.Withdrawn) and x.copy == issue.called_off for x in logged)
        return entry._replace(definition=None, edits=[] if is_known else [e.Withdrawn(issue.called_off)])
    text = entry.definition
    assert text
    is_logged = mark(text.source) == mark(task.definition.source)
    if issue.basis != edits_logged(store, task.key):
        return entry._replace(definition=text if is_logged else task.definition)
    edits: list[e.Event] = [e.Withdrawn(name, on=False) for name in task.withdrawn_from]
    if not is_logged:
        edits.append(e.Edited(entry=text, replaces=task.definition))
    return entry._replace(edits=store.as_stored(edits))
