"""Everything that the board shows about one task."""

import textwrap
from typing import NamedTuple

from gitstate.actions import seen
from gitstate.actions.transcripts import transcripts
from gitstate.model import guidance
from gitstate.model.events import Event
from gitstate.model.evidence import describe_evidence
from gitstate.model.values import Definition
from gitstate.store import codec, search
from gitstate.store.index import HistoryItem
from gitstate.store.slices import SliceRecord, read_slices
from gitstate.views.board_diff import ChangedFile, changed_files
from gitstate.views.board_offers import offers, to_approve
from gitstate.views.board_view import BoardView, Row

_RELATIVES = 30
_SHOWN_ELSEWHERE = ("Task", "Summary", "Concern", "Agent", "Sessions", "Usage")


class HistoryEntry(NamedTuple):
    """One item of a task's history, with its event decoded."""

    item: HistoryItem
    event: Event | None
    """None if a newer version wrote it."""


class Detail(NamedTuple):
    """The contents of a task's page on the web board."""

    row: Row
    seen: str
    """What each action on this page names."""
    offers: list[str]
    to_approve: str
    command: str
    """What a person would type next, if anything."""
    description: str
    evidence: list[tuple[str, str]]
    has_output: bool
    slices: list[SliceRecord]
    blockers: list[Row]
    dependants: list[Row]
    files: list[ChangedFile] | None
    diff_command: str
    history: list[HistoryEntry]


def detail(view: BoardView, row: Row) -> Detail:
    workspace, task = view.workspace, row.task
    store = workspace.store
    noted = (line.partition(": ")[::2] for line in describe_evidence(task).splitlines() if task.change)
    return Detail(
        row,
        seen.of_task(task),
        offers(row),
        to_approve(task),
        _command(row),
        _description(task.definition),
        [(name, text) for name, text in noted if name not in _SHOWN_ELSEWHERE],
        bool(transcripts(workspace, task.key)),
        read_slices(store, task),
        view.rows_with_ids(list(task.definition.blocked_by[:_RELATIVES])),
        view.rows_with_ids(search.dependants(store.database, task.id)[:_RELATIVES]),
        changed_files(workspace, task),
        guidance.diff_command(task),
        [HistoryEntry(item, codec.decode(item.fields)) for item in store.index.history(task.key)],
    )


def _command(row: Row) -> str:
    task = row.task
    if row.asks:
        return str(row.asks["command"])
    if "merge" in offers(row):
        return guidance.command_line(task, "merge")
    if task.held:
        return guidance.queue_add_command(task)
    return "git grind run" if task.is_open and not (row.work or row.hold) else ""


def _description(definition: Definition) -> str:
    """An entry's text begins with its title and its id, which the page has shown already."""
    if not definition.source:
        return definition.description
    lines = definition.description.split("\n")[1:]
    return textwrap.dedent("\n".join(x for x in lines if not x.startswith("  - **ID**:")))
