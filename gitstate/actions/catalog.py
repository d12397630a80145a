"""The actions of the command line, the MCP server and the board. Each is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from gitstate.actions.settle import refresh

if TYPE_CHECKING:
    from gitstate.actions.envelope import Document
    from gitstate.actions.requests import Request
    from gitstate.actions.workspace import Workspace


class Action(NamedTuple):
    """One entry of the catalogue: a command's name, the function that performs it, and who may call it."""

    command: str
    location: str
    """`module.function`. Its docstring is the help, and its second parameter's type declares the options."""
    reads_only: bool = False
    for_people: bool | str = False
    """Whether it speaks for a person, so that an agent may only relay it.

    For an action that does so only at times, this is the `module.function` that tells when.
    """
    request: str = ""
    summary: str = ""
    arguments: tuple[str, ...] = ()
    """These three are for a function that serves several commands."""
    words: str = "text"
    """The field that a command line's bare words fill, if the request has it."""
    is_order: bool = False
    """Whether it is an order to runs, which belongs to no task and is sent to other machines at once."""

    @property
    def tool(self) -> str:
        return f"task_{self.command.replace(' ', '_')}"

    @property
    def help(self) -> str:
        return self.summary or str(self._function.__doc__)

    @property
    def request_type(self) -> "type[Request]":
        function = self._function
        found: type[Request] = (
            function.__globals__[self.request] if self.request else function.__annotations__["request"]
        )
        return found

    def perform(self, workspace: "Workspace", request: "Request") -> "Document":
        if not self.is_order:
            refresh(workspace)
            return self._function(workspace, request, *self.arguments)
        workspace.store.refresh()  # A run can be stopped whatever state the queue files are in.
        before = workspace.store.index.tips()
        document = self._function(workspace, request)
        if workspace.settings.remote and workspace.store.index.tips() != before:
            _load("steering.tell_other_machines")(workspace)
        return document

    def perform_as_seen(self, workspace: "Workspace", request: "Request", seen: str) -> "Document":
        """Refuses unless the task, or the runs, are as they were `seen`. It never waits for a remote.

        The look and the action share one hold of the writers' lock, so nothing comes between them.
        """
        from gitstate.actions.seen import require_runs, require_task

        with workspace.store.locked():
            refresh(workspace)
            if self.is_order:
                require_runs(workspace, seen)
            elif name := getattr(request, "id", ""):
                require_task(workspace, name, seen)
            return self._function(workspace, request, *self.arguments)

    def persons_part(self, workspace: "Workspace", request: "Request") -> str:
        """What this request would do that is a person's to decide, or nothing."""
        if isinstance(self.for_people, str):
            refresh(workspace)
            return str(_load(self.for_people)(workspace, request))
        return self.command if self.for_people else ""

    @property
    def _function(self) -> Callable[..., dict[str, Any]]:
        return _load(self.location)


def _load(location: str) -> Callable[..., Any]:
    module, _, name = location.rpartition(".")
    function: Callable[..., Any] = getattr(import_module(f"gitstate.actions.{module}"), name)
    return function


def _verdict(subject: str, reviewer: str, outcome: str) -> Action:
    rejection = "Findings" if reviewer == "agent" else "Rejection"
    who = "an agent" if reviewer == "agent" else "a person"
    return Action(
        f"{subject} review {reviewer} {outcome}",
        "verdicts.verdict",
        for_people=reviewer == "human",
        request="Approval" if outcome == "approved" else rejection,
        summary=f"Report that {who} {outcome} the {subject}.",
        arguments=(subject, reviewer),
    )


_ALL = (
    Action("list", "queries.list_tasks", reads_only=True),
    Action("get", "queries.get", reads_only=True),
    Action("next", "queries.next_task"),
    *(
        Action(name, f"tasks.{name}", for_people=f"tasks.persons_part_of_{name}")
        for name in ("create", "edit")
    ),
    Action("add", "tasks.add", for_people="tasks.persons_part_of_add", words="title"),
    Action("escalated", "tasks.escalated"),
    *(
        Action(name, f"tasks.{name}", for_people=True)
        for name in ("delete", "prune", "reopen", "unblocked", "abandoned")
    ),
    Action("accept", "holds.accept", for_people=True),
    Action("queue stop", "holds.hold", for_people=True),
    Action("queue add", "holds.lift_hold", for_people=True),
    *(Action(name, f"steering.{name}", for_people=True, is_order=True) for name in ("stop", "steer")),
    *(
        Action(name, f"claims.{name}", for_people=f"claims.persons_part_of_{name}")
        for name in ("claim", "release")
    ),
    *(
        Action(name, f"reports.{name}")
        for name in ("specified", "implemented", "verified", "committed", "merged")
    ),
    *(
        _verdict(subject, reviewer, outcome)
        for subject in ("specification", "implementation")
        for reviewer in ("agent", "human")
        for outcome in ("approved", "rejected")
    ),
    *(Action(name, f"verdicts.{name}", for_people=True) for name in ("approve", "reject", "answer")),
    Action("workspace prepare", "task_worktrees.prepare"),
    Action("slice complete", "planning.slice_reports.complete"),
    *(Action(f"slice {name}", f"planning.slices.{name}") for name in ("block", "move")),
    *(Action(f"slice {name}", f"planning.slices.{name}", for_people=True) for name in ("remove", "skip")),
)
ACTIONS = {action.command: action for action in _ALL}
