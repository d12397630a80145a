"""The tasks, grouped by what they need next."""

from typing import NamedTuple, get_args

from gitstate.actions.envelope import Document
from gitstate.actions.gone import gone
from gitstate.actions.landings import reverted
from gitstate.actions.stacks import Footing, stands_on
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance, schedule
from gitstate.model.task import Task
from gitstate.store import search
from gitstate.store.board import Card
from gitstate.store.search import Filter, Need
from gitstate.views.activity import running
from gitstate.views.overview import need, waiting_item
from gitstate.views.proposals import is_proposal, proposal_item

NEEDS: tuple[Need, ...] = get_args(Need)
PAGE = 100
_GLIMPSE = 6


class Row(NamedTuple):
    """One task as the board lists it."""

    task: Task
    hold: str
    name: str
    """Its id, or its key where the id means another task."""
    asks: Document | None
    """What it wants from a person, and the command that answers."""
    work: Document | None
    """Who has it right now."""
    reverted_by: str
    is_gone: bool
    stands_on: list[Footing]


class Group(NamedTuple):
    """One page of the tasks that need the same thing next."""

    need: Need
    total: int
    rows: list[Row]
    offset: int


class BoardView:
    """The board's tasks at one moment, as rows and groups for the web pages."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._database = workspace.store.database
        self.running = {item["key"]: item for item in running(workspace)}
        self._reverts = {task.key: commit for task, commit in reverted(workspace)}
        self._gone = gone(workspace)
        self._keys = search.keys_by_need(self._database, self.running)
        self.totals = {name: len(self._keys.get(name, ())) for name in NEEDS}

    def groups(self, wanted: Filter, only: str = "", offset: int = 0) -> list[Group]:
        """The first few tasks of every group, or a page of one."""
        found = search.matching(self._database, wanted) if any(wanted) else None
        groups = []
        for name in (name for name in NEEDS if only in ("", name)):
            if keys := [key for key in self._keys.get(name, ()) if found is None or key in found]:
                size = PAGE if only or name == "running" else _GLIMPSE
                start = min(offset, (len(keys) - 1) // size * size) if only else 0
                groups.append(Group(name, len(keys), self.rows(keys[start : start + size]), start))
        return groups

    def rows(self, keys: list[str]) -> list[Row]:
        cards = search.cards(self._database, keys)
        meant = search.keys_of(self._database, [card.task.id for card in cards])
        return [self._row(card, meant.get(card.task.id) == card.task.key) for card in cards]

    def rows_with_ids(self, ids: list[str]) -> list[Row]:
        return self.rows(list(search.keys_of(self._database, ids).values()))

    def named(self, name: str) -> Row | None:
        return next(iter(self.rows_with_ids([name]) or self.rows([name])), None)

    def _row(self, card: Card, has_its_id: bool) -> Row:
        task, work = card.task, self.running.get(card.task.key)
        asks = need(self.workspace, task) if schedule.needs_a_person(task) and not work else None
        if is_proposal(task):
            asks = proposal_item(task)
        if is_gone := task.key in self._gone:
            asks = waiting_item(
                task, f"its landing is gone from {task.target}", guidance.land_again_command(task)
            )
        name, hold = task.id if has_its_id else task.key, card.hold if task.is_open else ""
        reverted_by, footings = self._reverts.get(task.key, ""), stands_on(self.workspace, task)
        return Row(task, hold, name, asks, work, reverted_by, is_gone, footings)
