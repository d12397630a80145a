"""What a run will do, settled before it starts. Nothing that a session does can change it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gitstate.git.repository import Repository
from gitstate.git.slot_config import SlotConfig
from gitstate.model.decide import Policy
from gitstate.model.task import Task
from gitstate.model.values import Gates
from gitstate.runner.confinement import RunSandbox
from gitstate.settings import Settings

LOAN = "grind-loan"
"""In the checkout's git directory while it is lent to a run: the branch to put back."""


class Destination(NamedTuple):
    """What the rest of a run has to know about its way to land. The defaults are those of `--land local`."""

    description: str = ""
    """What the banner adds to the target's name."""
    lands: Literal["target", "request", "nothing"] = "target"
    starts_from_remote: bool = False
    """Whether work starts from the remote's branch, and so may be pushed."""
    edits_queue: bool = True
    """Whether a task's commit takes its entry out of the queue file."""


@dataclass(frozen=True)
class RunConfig:
    """The target, the gates and the way to land of one run."""

    target: str
    verify_command: str
    """Empty when changes land unverified."""
    conventional: bool
    gates: Gates
    warnings: tuple[str, ...]
    start: str
    """The target's tip, or the commit that it will be made from."""
    destination: Destination
    plan_gates: Gates
    """For a task that has not begun, unless it is a queue entry with no plan."""
    sandbox: RunSandbox
    slot_config: SlotConfig
    settings: Settings
    is_merge: bool = False
    reviews_batches: bool = False
    reviews_each: bool = False
    force: bool = False

    @property
    def checks(self) -> int:
        """How many may run at once. Tests that use Docker are taken to share its containers."""
        return self.settings.checks or (1 if self.sandbox.grants_docker else self.settings.jobs)

    @property
    def has_check_pool(self) -> bool:
        """Whether checks and landings get slots of their own, so that no agent waits for them."""
        settings = self.settings
        is_wanted = settings.jobs > 1 or settings.checks or settings.remote
        return bool(is_wanted) and not self.is_merge and settings.execution_mode != "current"

    def policy(self, named: Sequence[Task] = ()) -> Policy:
        settings = self.settings
        return Policy(
            self.target,
            self.destination.lands,
            frozenset(tag.strip().lower() for tag in settings.tag.split(",") if tag.strip()),
            frozenset(task.key for task in named),
            self.force,
            self.is_merge,
            bool(self.verify_command),
            settings.task_budget or 0,
            settings.task_token_budget or 0,
        )

    def gates_for(self, task: Task) -> Gates:
        """The gates that this run puts on a task.

        A merge by hand adds verification alone, and keeps the reviews that the task has.
        """
        if not self.is_merge:
            is_specified = task.slices.plans or not (task.definition.source or task.is_sweep)
            has_begun = task.change or task.slices.completed
            return self.gates | self.plan_gates if is_specified and not has_begun else self.gates
        reviews = {name: gate for name, gate in task.runner_gates.items() if name != "verification"}
        return reviews | {
            name: gate for name, gate in self.gates.items() if name != "agent_review" or self.reviews_each
        }


@dataclass(frozen=True)
class Committed:
    """A project as one commit has it."""

    repository: Repository
    commit: str

    def names(self, folder: str = "") -> list[str]:
        found = self.repository.objects.read(f"{self.commit}:{folder}")
        if not found or found.type != "tree":
            return []
        # An entry is a mode, a name and a binary id. There are too many folders to start git for each.
        entry = re.compile(rb"\d+ ([^\0]+)\0.{%d}" % (len(found.id) // 2), re.DOTALL)
        return [os.fsdecode(name) for name in entry.findall(found.data)]

    def read(self, path: str) -> bytes | None:
        return self.repository.read_file(self.commit, path)
