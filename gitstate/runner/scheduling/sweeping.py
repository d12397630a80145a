"""Looking for more work when the queue has none. A sweep is a task whose change is new entries."""

from gitstate.actions.tasks import add_task
from gitstate.model.task import SWEEP, Task
from gitstate.model.values import Definition
from gitstate.runner.context import Run
from gitstate.runner.control import Ending


class Sweeper:
    """Decides when a run should sweep for new tasks, and makes the task that does it."""

    def __init__(self, run: Run, named: bool) -> None:
        self._run = run
        settings = run.settings
        is_audit = not {"audit", "sweep"}.isdisjoint(settings.skill.lower().replace("_", "-").split("-"))
        self.only_sweeps = not named and (is_audit or settings.tag == "standing-loop")
        """The standing-loop lane: it feeds the queue, and other runs work it."""
        self._is_on = self.only_sweeps or (settings.sweep and not named)
        self._completed_then: int | None = None

    def next(self) -> Task | None:
        """The sweep to work now, if any. After one, another comes only once other work has landed."""
        run, board = self._run, self._run.store.board
        if not self._is_on or 0 < run.settings.max_tasks <= len(run.tally.touched):
            return None
        completed = board.counts().get("completed", 0) - board.page(["completed"], SWEEP, True, 1, 0)[1]
        if completed == self._completed_then:
            return None
        self._completed_then = completed
        loops = (
            task
            for task, _ in board.held(10**9)
            if task.definition.source and task.definition.source.standing
        )
        loop = next(loops, None)
        if loop is None and self.only_sweeps:
            run.control.end(
                Ending("audit_focus_blocked", "An audit needs a task with the tag standing-loop in TASKS.md.")
            )
            return None
        description = run.prompts["sweep"]
        if loop:
            description += "\nThis standing loop says where to look. Leave its entry as it is.\n\n"
            description += loop.definition.description
        tags = tuple(tag.strip() for tag in run.settings.tag.split(",") if tag.strip())
        return add_task(
            run.workspace,
            Definition("Add tasks to the queue", description, None, tags, SWEEP),
            "implement",
        )
