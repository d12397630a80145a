"""The tasks, grouped by what they need next."""

from functools import cached_property
from typing import NamedTuple, get_args

from gitstate.actions.envelope import Document
from gitstate.actions.stacks import Footing, stands_on
from gitstate.actions.steering import runs_now
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance
from gitstate.model.task import Task
from gitstate.store import search
from gitstate.store.board import Card
from gitstate.store.search import Filter, Need
from gitstate.views.figures import read_figures
from gitstate.views.overview import READ_IT, asked_of_a_person, waiting_item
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

    @property
    def reason(self) -> str:
        """What it asks of a person who has its work in front of them."""
        return str(self.asks["reason"]).partition(READ_IT)[0] if self.asks else ""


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
        self.figures = read_figures(workspace)
        self.running = self.figures.running
        self.runs = runs_now(workspace)
        self._needs_you = set(self.figures.needs_you)

    def groups(self, wanted: Filter, only: str = "", offset: int = 0, opened: str = "") -> list[Group]:
        """The first few tasks of every group, or a page of one. The `opened` task is never left for later."""
        found, groups = self._matching(wanted), []
        for name in (name for name in NEEDS if only in ("", name)):
            if keys := [key for key in self._keys.get(name, ()) if found is None or key in found]:
                size = PAGE if only or name == "running" else _GLIMPSE
                start = min(offset, (len(keys) - 1) // size * size) if only else 0
                shown = keys[start : start + size]
                if not only and opened in keys[size:]:
                    shown.append(opened)
                groups.append(Group(name, len(keys), self.rows(shown), start))
        return groups

    @cached_property
    def _keys(self) -> dict[Need, list[str]]:
        """As in `status`, a task that was reverted or is gone counts among the landed too."""
        figures = self.figures
        return search.keys_by_need(self._database, [*figures.running, *figures.needs_you]) | {
            "person": figures.needs_you,
            "running": list(figures.running),
            "reverted": list(figures.reverted),
            "gone": list(figures.gone),
        }

    def _matching(self, wanted: Filter) -> set[str] | None:
        undone = {"reverted": self.figures.reverted.keys(), "gone": self.figures.gone.keys()}
        if wanted.state in undone:
            return search.matching(self._database, wanted._replace(state="completed")) & undone[wanted.state]
        return search.matching(self._database, wanted) if any(wanted) else None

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
        asks = asked_of_a_person(self.workspace, self.figures, task) if task.key in self._needs_you else None
        if is_proposal(task):
            asks = proposal_item(task)
        if is_gone := task.key in self.figures.gone:
            asks = waiting_item(
                task, f"its landing is gone from {task.target}", guidance.land_again_command(task)
            )
        if commit := self.figures.reverted.get(task.key):
            asks = waiting_item(task, f"undone by {commit[:7]}", guidance.command_line(task, "reopen"))
        name, hold = task.id if has_its_id else task.key, card.hold if task.is_open else ""
        reverted_by, footings = self.figures.reverted.get(task.key, ""), stands_on(self.workspace, task)
        return Row(task, hold, name, asks, work, reverted_by, is_gone, footings)
