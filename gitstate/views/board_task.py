"""Everything that the board shows about one task."""

from typing import NamedTuple

from gitstate.model import guidance
from gitstate.model.events import Event
from gitstate.store import codec, search
from gitstate.store.index import HistoryItem
from gitstate.store.slices import SliceRecord, read_slices
from gitstate.views.board_diff import Diff, diff_of
from gitstate.views.board_view import BoardView, Row

_RELATIVES = 30


class HistoryEntry(NamedTuple):
    """One item of a task's history, with its event decoded."""

    item: HistoryItem
    event: Event | None
    """None if a newer version wrote it."""


class Detail(NamedTuple):
    """The contents of a task's page on the web board."""

    row: Row
    message: str
    commands: list[str]
    slices: list[SliceRecord]
    blockers: list[Row]
    dependants: list[Row]
    diff: Diff | None
    diff_command: str
    history: list[HistoryEntry]


def detail(view: BoardView, row: Row) -> Detail:
    workspace, task = view.workspace, row.task
    store, target = workspace.store, workspace.target_of(task)
    return Detail(
        row,
        guidance.message(task, target, row.hold),
        guidance.commands(task, target),
        read_slices(store, task),
        view.rows_with_ids(list(task.definition.blocked_by[:_RELATIVES])),
        view.rows_with_ids(search.dependants(store.database, task.id)[:_RELATIVES]),
        diff_of(workspace, task),
        guidance.diff_command(task),
        [HistoryEntry(item, codec.decode(item.fields)) for item in store.index.history(task.key)],
    )
