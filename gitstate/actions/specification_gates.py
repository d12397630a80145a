"""What the repository asks of every specification, whichever command gives it."""

from gitstate.actions.workspace import Workspace
from gitstate.model.events import Event, Specified
from gitstate.model.task import Task
from gitstate.model.values import Gate, Gates
from gitstate.settings import Settings


def specification_gates(settings: Settings) -> Gates:
    return {"human_spec_review": Gate(settings.max_rework_attempts)} if settings.human_spec_review else {}


def without_a_plan(workspace: Workspace, task: Task) -> list[Event]:
    """The events that take a task with no plan to its gates for specifications.

    `--ready` skips the planning and not the gate: the description is then what a person approves.
    """
    gates = specification_gates(workspace.settings_for(task))
    return [Specified("", gates, task=task.key)] if gates else []
