"""Whether the target has moved under a plan. It is advice, and stops nothing."""

from collections.abc import Iterator

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.planning.plans import planned_task, starting_tip
from gitstate.actions.workspace import Workspace
from gitstate.model.plan_findings import PlanFinding
from gitstate.model.plan_paths import normal, with_folders
from gitstate.model.task import Task
from gitstate.store.slices import read_slices


def staleness(workspace: Workspace, name: str) -> Document:
    task = planned_task(workspace, name)
    base, tip = task.planned_at, starting_tip(workspace, task)
    found = list(_findings(workspace, task, base, tip)) if task.is_open else []
    return {
        "id": task.id,
        "base": base or None,
        "head": tip or None,
        "stale": bool(found),
        "findings": msgspec.to_builtins(found),
    }


def _findings(workspace: Workspace, task: Task, base: str, tip: str) -> Iterator[PlanFinding]:
    repository, target = workspace.repository, workspace.target_of(task)
    if not (base and tip and repository.resolve(base)):
        yield PlanFinding(
            "warning", "", "base_missing", "the commit that it was planned at is not known here"
        )
        return
    if not repository.is_ancestor(base, tip):
        message = f"it was planned at {base[:12]}, which is not in the history of {target}"
        yield PlanFinding("warning", "", "base_not_ancestor", message)
    changed = {name for path in repository.changed_paths(base, tip) for name in with_folders(path)}
    for part in (item.slice for item in read_slices(workspace.store, task) if item.status == "pending"):
        codes = {normal(needed.path): "required_input_changed" for needed in part.required_inputs}
        codes |= {normal(path): "expected_file_changed" for path in part.expected_files}
        for path, code in codes.items():
            if path in changed:
                yield PlanFinding("warning", part.id, code, f"{path} changed on {target} since the plan")
