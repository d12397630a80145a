"""Fetching the issues that are tasks, and logging what people have done to those that are started."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from gitstate.actions.issues.forge import Tracker
from gitstate.actions.issues.reading import IssueReader, without_text
from gitstate.actions.transact import log_edits
from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task
from gitstate.sources.fetched_issues import Fetched, FetchedIssue
from gitstate.sources.issue_listing import edits_logged


def uses_issues(workspace: Workspace, label: str) -> bool:
    """Whether the forge has to be asked: for new issues, or about those that are tasks already."""
    if label or any(not (x.frozen or x.untrusted) for x in workspace.store.index.open_issues()):
        return True
    return any(_is_followed(workspace, issue) for issue in workspace.issues.fetched().issues.values())


def fetch_issues(workspace: Workspace, tracker: Tracker, label: str) -> None:
    """All or nothing: if the forge fails halfway, every task stays as it was."""
    source, index = workspace.issues, workspace.store.index
    with workspace.store.locked():
        before = source.fetched().issues
        known = {number: x for number, x in before.items() if _is_followed(workspace, x)}
        known |= _started(workspace, index.open_issues(), before)
    listed = {issue.number: issue for issue in tracker.labelled(label)} if label else {}
    reader = IssueReader(tracker, listed.values())
    news = {number: _read_again(workspace, reader, issue) for number, issue in known.items()}
    for number, issue in listed.items():
        if news.get(number):
            continue
        fetched, earlier = without_text(issue, label), before.get(number)
        task = index.task(fetched.key)
        is_finished = task and not task.is_open
        news[number] = (
            _finished(fetched, earlier) if is_finished else reader.read(issue, label, earlier, None)
        )
    gone = [number for number, issue in before.items() if issue.label == label and number not in listed]
    # What another label brought in is left for the run that asked for it.
    keep(workspace, dict.fromkeys(gone) | news, label=label)


def fetch_again(workspace: Workspace, tracker: Tracker, tasks: Sequence[Task]) -> None:
    """Asks about these started tasks alone."""
    with workspace.store.locked():
        known = _started(workspace, tasks, workspace.issues.fetched().issues)
    reader = IssueReader(tracker)
    news = {
        number: _read_again(workspace, reader, replace(issue, version="")) for number, issue in known.items()
    }
    keep(workspace, news)


def keep(workspace: Workspace, news: Mapping[int, FetchedIssue | None], *, label: str | None = None) -> None:
    """Stores what was fetched, and logs the edits in it. None forgets an issue.

    The `label` is given after a fetch of everything.
    """
    source = workspace.issues
    with workspace.store.locked():
        before = source.fetched()
        issues = {number: x for number, x in {**before.issues, **news}.items() if x}
        source.keep(replace(before, issues=issues) if label is None else Fetched(label, issues))
        if source.is_saving:
            log_edits(workspace)
        workspace.sources.read()


def _is_followed(workspace: Workspace, issue: FetchedIssue) -> bool:
    """Whether it is asked about whatever its labels are: it was named, or its task is in the log."""
    return not issue.label or bool(workspace.store.index.known_keys([issue.key]))


def _started(
    workspace: Workspace, tasks: Collection[Task], before: Mapping[int, FetchedIssue]
) -> dict[int, FetchedIssue]:
    """What is known of these tasks' issues, with how far the log has got. They may be new here."""
    known = {}
    for task in tasks:
        if (source := task.definition.source) and source.issue and not (task.frozen or task.untrusted):
            issue = before.get(source.issue)
            if not (issue and issue.key == task.key and issue.label in ("", source.issue_label)):
                issue = FetchedIssue(source.issue, task.key, source.path, source.issue_label)
            basis = edits_logged(workspace.store, task.key)
            # After somebody's edit of the log, what was read before is no answer to go by.
            version = issue.version if issue.basis == basis else ""
            known[source.issue] = replace(issue, basis=basis, version=version)
    return known


def _read_again(workspace: Workspace, reader: IssueReader, known: FetchedIssue) -> FetchedIssue | None:
    """None once nothing more is to be done about it."""
    issue = reader.find(known.number)
    task = workspace.store.index.task(known.key)
    if issue and without_text(issue, "").key != known.key:
        issue = None  # The repository has moved, and its numbers mean other issues.
    if task and task.is_open:
        if issue is None:
            return FetchedIssue(known.number, known.key, known.url, known.label, called_off="issue gone")
        return replace(reader.read(issue, known.label, known, task), basis=known.basis)
    if not (issue and issue.is_open):
        return None
    if task:
        is_to_close = task.landing and not known.is_left_open
        return _finished(without_text(issue, known.label), known) if is_to_close else None
    return reader.read(issue, known.label, known, None)


def _finished(fetched: FetchedIssue, earlier: FetchedIssue | None) -> FetchedIssue:
    """An open issue whose task is finished needs no text, only what was found out about closing it."""
    if earlier is None or earlier.title or earlier.key != fetched.key:
        return fetched
    return replace(fetched, notice=earlier.notice, is_left_open=earlier.is_left_open)
