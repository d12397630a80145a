"""What the log says about a task's pull request. Whatever must happen only once is known from here."""

from typing import NamedTuple

from gitstate.actions.stacks import versions
from gitstate.model import events as e
from gitstate.model.values import Change
from gitstate.runner.job import Job


class History(NamedTuple):
    """The past of a task's pull request."""

    offered: str = ""
    """The task's commit whose files were last put on the branch."""
    tip: str = ""
    """The branch's last commit that we pushed or took in."""
    remarks: frozenset[str] = frozenset()
    """The ids of those that have been dealt with."""
    unanswered: tuple[str, ...] = ()
    """For each rework since the last push, the id of the first remark that asked for it."""
    unpushed: tuple[Change, ...] = ()
    """The forms that the change has had since `tip`. A run that died may have pushed one."""
    is_joining: bool = False
    """Whether commits were taken in since `offered`, which therefore lacks them."""


def history_of(job: Job) -> History:
    past = History()
    kinds = "pull_requested", "request_followed", "reopened", "unlanded"
    edits = "implemented", "revised", "committed", "mended"
    for event in job.run.store.index.applied(job.task.key, *kinds, *edits):
        match event:
            case e.Implemented() | e.Revised() | e.Committed() | e.Mended():
                past = past._replace(unpushed=(*past.unpushed, event.change))
            case e.PullRequested(request=request) if request.head:
                past = past._replace(offered=request.head, unanswered=(), is_joining=False)
            case e.RequestFollowed():
                asked = () if event.max_rounds is None else event.remarks[:1]
                remarks = past.remarks.union(event.remarks)
                past = past._replace(remarks=remarks, unanswered=past.unanswered + asked)
                if event.tip:
                    past = past._replace(tip=event.tip, unpushed=(), is_joining=True)
            case e.Reopened() | e.Unlanded():
                past = History()
    return past


def recent_versions(job: Job) -> list[Change]:
    """The forms that the change has had, newest first, back to the one that was last offered."""
    offered, found = history_of(job).offered, []
    for change in versions(job.run.workspace, job.task):
        if change.commit and job.run.repository.resolve(change.commit):
            found.append(change)
        if offered and change.commit == offered:
            break
    return found
