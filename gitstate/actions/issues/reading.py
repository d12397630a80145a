"""Reading one issue from the forge, and keeping only what may be acted on."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from gitstate.actions.issues.forge import Tracker
from gitstate.forges.issue_text import as_labelled, last_labelling, name_of, outside_authors
from gitstate.forges.issues import Issue
from gitstate.model.entry_text import digest_of
from gitstate.model.task import Task
from gitstate.model.text import flat
from gitstate.sources.fetched_issues import FetchedIssue
from gitstate.sources.issue_entries import blockers_of, key_of, logged_text, visible_body, visible_title

_LABEL_AGAIN = "somebody with write access has to read it, then remove the label {label} and add it again"
_READ_IT = "to read it and decide: git grind run '#{number}'"
_WRONG_LABELLER = "#{number} was labelled by {by}, a bot or a user without write access; " + _LABEL_AGAIN
_TEXT_GONE = "#{number} was edited after it was labelled, and its earlier text is gone; " + _LABEL_AGAIN
_EDITED = "#{number} was edited after it was labelled. For that edit to count, " + _LABEL_AGAIN
_REOPENED = "#{number} was closed, and its author reopened it. For that to count, " + _LABEL_AGAIN
_EDITS_HIDDEN = (
    "the author of #{number} has no write access, and the forge does not tell whether they edited it "
    "after it was labelled; " + _READ_IT
)
_SETTLED = 5
"""Seconds after an update in which another, such as closing and reopening, could leave the same version."""


class IssueReader:
    """Reads issues during one look at the forge."""

    def __init__(self, tracker: Tracker, listed: Iterable[Issue] = ()) -> None:
        self._tracker = tracker
        self._found: dict[int, Issue | None] = {issue.number: issue for issue in listed}

    def find(self, number: int) -> Issue | None:
        if number not in self._found:
            self._found[number] = self._tracker.find(number)
        return self._found[number]

    def read(self, issue: Issue, label: str, earlier: FetchedIssue | None, task: Task | None) -> FetchedIssue:
        """`label` is empty for an issue that a person named, and `earlier` is how it read the last time."""
        fetched = without_text(issue, label)
        if earlier and (earlier.key, earlier.label) != (fetched.key, label):
            earlier = None
        if not issue.is_open:
            return _closed(fetched, (issue.closed_at or issue.updated_at).timestamp())
        # Times are in whole seconds, so whatever is in doubt is read again even if it looks the same.
        if earlier and earlier.version == fetched.version and earlier.title and not earlier.notice:
            fetched = earlier
        elif label:
            fetched = self._labelled(issue, fetched, earlier, task)
        else:
            fetched = self._named(issue, fetched, earlier, task)
        if time.time() - issue.updated_at.timestamp() < _SETTLED:
            fetched = replace(fetched, version="")
        return self.with_blockers(fetched)

    def with_blockers(self, fetched: FetchedIssue) -> FetchedIssue:
        blockers = map(self.find, blockers_of(fetched))
        return replace(fetched, open_blockers=tuple(x.number for x in blockers if x and x.is_open))

    def _labelled(
        self, issue: Issue, fetched: FetchedIssue, earlier: FetchedIssue | None, task: Task | None
    ) -> FetchedIssue:
        label, history = fetched.label, self._tracker.history(issue)
        labelling, may_write = last_labelling(history, label), self._tracker.project.is_heard
        fetched = replace(fetched, labelling=labelling.id if labelling else "")
        if not (labelling and issue.has_label(label) and may_write(labelling.by)):
            if task:
                return replace(fetched, called_off=f"issue unlabelled after {fetched.labelling}")
            by = flat(name_of(labelling.by if labelling else None))
            return replace(fetched, doubt=_WRONG_LABELLER.format(number=issue.number, label=label, by=by))
        if history.shut_at >= labelling.at:
            advice = _REOPENED.format(number=issue.number, label=label)
            if task:
                return replace(_closed(fetched, history.shut_at), notice=advice)
            return replace(fetched, doubt=advice)
        title, body, is_outdated = as_labelled(history, labelling, may_write)
        if title is not None and body is not None:
            fetched = with_text(fetched, title, body)
        else:
            is_same = earlier and earlier.labelling == labelling.id
            fetched = _as_before(fetched, earlier if is_same else None, task)
        if not fetched.title:
            doubt = _EDITS_HIDDEN if history.hides_edits else _TEXT_GONE
            return replace(fetched, doubt=doubt.format(number=issue.number, label=label))
        if is_outdated and not history.hides_edits:
            return replace(fetched, notice=_EDITED.format(number=issue.number, label=label))
        return fetched

    def _named(
        self, issue: Issue, fetched: FetchedIssue, earlier: FetchedIssue | None, task: Task | None
    ) -> FetchedIssue:
        """Once an outsider has had a hand in it, it stays as the person who named it saw it."""
        history = self._tracker.history(issue)
        if task and history.shut_at >= task.created_at:
            return _closed(fetched, history.shut_at)
        title, body = history.titles[-1].text, history.bodies[-1].text
        if title is None or body is None or outside_authors(history, self._tracker.project.is_heard):
            fetched = _as_before(fetched, earlier, task)
            doubt = _READ_IT.format(number=issue.number)
            return fetched if fetched.title else replace(fetched, doubt=doubt)
        return with_text(fetched, title, body)


def without_text(issue: Issue, label: str) -> FetchedIssue:
    return FetchedIssue(
        issue.number,
        key_of(issue.number, issue.created_at.timestamp()),
        flat(issue.html_url),
        label,
        tags=tuple(map(flat, issue.label_names)),
        version=digest_of(repr(issue)),
    )


def with_text(fetched: FetchedIssue, title: str, body: str) -> FetchedIssue:
    return replace(fetched, title=visible_title(title), body=visible_body(body))


def _closed(fetched: FetchedIssue, at: float) -> FetchedIssue:
    return replace(fetched, called_off=f"issue closed at {at:.0f}")


def _as_before(fetched: FetchedIssue, earlier: FetchedIssue | None, task: Task | None) -> FetchedIssue:
    """With the text that was vouched for when it could still be read. The log's is the same everywhere."""
    title, body = (task and logged_text(task)) or ((earlier.title, earlier.body) if earlier else ("", ""))
    return replace(fetched, title=title, body=body)
