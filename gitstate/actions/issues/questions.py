"""A blocked task asks its question on its issue, and a collaborator's reply answers it."""

from gitstate.actions.issues.forge import Tracker
from gitstate.actions.tasks import unblock_task
from gitstate.actions.transact import current_task
from gitstate.actions.workspace import Workspace
from gitstate.agents.prompt import quoted
from gitstate.forges.project import Comment
from gitstate.model.task import Task
from gitstate.model.text import clip, safe
from gitstate.sources.issue_entries import visible_body

_LONGEST_QUESTION = 8000
_ENDS_OF_A_BLOCK = ("unblocked", "replanned", "findings_waived", "reopened")


def discuss(workspace: Workspace, tracker: Tracker, task: Task, number: int) -> str:
    """Asks a blocked task's question unless that was done, or takes in the answer. Returns what happened."""
    assert task.block
    project, key = tracker.project, _key(workspace, task)
    comments = project.comments(number)
    question = next((x for x in comments if project.own_key(x.user, x.body) == key), None)
    if question is None:
        return f"its question is at {project.comment_once(number, key, _question(task)).html_url}"
    replies = [x for x in comments if x.id > question.id and project.is_heard(x.user, x.body) and _said(x)]
    if not replies:
        return ""
    with workspace.store.locked():
        task = current_task(workspace, task.key)
        if not task.block or _key(workspace, task) != key or workspace.lease_on(task.key):
            return ""
        unblock_task(workspace, task, "\n\n".join(map(_said, replies)), 1 if task.block.loop else 0)
    return f"it was answered at {replies[0].html_url}"


def _key(workspace: Workspace, task: Task) -> str:
    """The same on every machine for as long as the task stays blocked, and another the next time."""
    return f"question {task.key} {len(workspace.store.index.applied(task.key, *_ENDS_OF_A_BLOCK))}"


def _question(task: Task) -> str:
    """In a fence, where an agent's words call nobody, load no picture and hide nothing."""
    assert task.block
    opening = "has run out of tries" if task.block.loop else "needs an answer"
    reason = quoted(clip(safe(task.block.reason), _LONGEST_QUESTION))
    closing = "A reply here from somebody with write access is passed to the agent, and the work goes on."
    return f"The work on this issue {opening}:\n\n{reason}\n\n{closing}"


def _said(comment: Comment) -> str:
    return visible_body(comment.body)
