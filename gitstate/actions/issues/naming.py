"""`run '#12'`: the person who names an issue stands in for the label."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from gitstate.actions.guards import require_person
from gitstate.actions.issues.fetching import fetch_issues, keep
from gitstate.actions.issues.forge import open_tracker
from gitstate.actions.issues.reading import IssueReader, with_text, without_text
from gitstate.actions.lookup import cards_named, issue_number, may_mean
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.forges.issue_text import outside_authors
from gitstate.model.task import Task
from gitstate.sandbox.process import Stop
from gitstate.sources.issue_entries import logged_text


class Unvouched(NamedTuple):
    """An issue that outsiders wrote or edited, exactly as it would go into the prompt."""

    url: str
    authors: list[str]
    title: str
    body: str


def admit(workspace: Workspace, name: str, confirm: Callable[[Unvouched], bool] | None) -> None:
    """Puts the issue that a name means into the queue, unless it is there, or the name means no issue.

    An outsider can edit an issue after the person has read it, and a mistyped number is some other issue.
    So such a text counts only once `confirm` has shown it to them. None: there is nobody to ask.
    """
    number, label = issue_number(name), workspace.settings.issue_label
    if not number:
        return
    workspace.issues.label = label
    workspace.sources.read()
    tasks = [card.task for card in cards_named(workspace, name)]
    if any(not task.definition.issue or (task.created_at and _is_settled(task)) for task in tasks):
        return
    require_person(workspace, "put an issue in the queue")
    tracker = open_tracker(workspace, Stop())
    fetch_issues(workspace, tracker, label)
    if any(_is_settled(card.task) for card in cards_named(workspace, name)):
        return  # Whoever labelled it, or named it before, has vouched for it.
    issue = tracker.find(number)
    if issue is None or issue.pull_request:
        raise GrindError(
            f"{tracker.project.address.owner}/{tracker.project.address.name} has no issue #{number}"
        )
    if not may_mean(name, issue.html_url):
        raise GrindError(f"{name} is not an issue of this repository, whose #{number} is {issue.html_url}")
    if not issue.is_open:
        raise GrindError(f"{issue.html_url} is closed; reopen it first")
    history = tracker.history(issue)
    title, body = history.titles[-1].text, history.bodies[-1].text
    if title is None or body is None:
        raise GrindError(f"{issue.html_url} is being edited just now; try again")
    fetched = with_text(without_text(issue, ""), title, body)
    if authors := outside_authors(history, tracker.project.is_heard):
        if confirm is None:
            raise GrindError(
                f"{issue.html_url} was written or edited by {', '.join(authors)}, without write access, and "
                f"would be a prompt for an agent with a shell. To read it first, run in a terminal: "
                f"git grind run {shlex.quote(name)}. Or label it, and use --issue-label"
            )
        if not confirm(Unvouched(fetched.url, authors, fetched.title, fetched.body)):
            raise GrindError(f"#{number} was left alone")
    keep(workspace, {number: IssueReader(tracker).with_blockers(fetched)})


def _is_settled(task: Task) -> bool:
    """One that is held because nobody has vouched for its text still needs the person's word."""
    return bool(logged_text(task)) or not task.is_open
