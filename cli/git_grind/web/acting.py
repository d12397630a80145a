"""A person's actions on the board: those of the catalogue, and the commands that start a runner."""

import os
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from git_grind.web.jobs import Job, Jobs
from gitstate.actions import seen
from gitstate.actions.catalog import ACTIONS, Action
from gitstate.actions.last_run import LastRun, last_run
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.steering import runs_now
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.settings import SETTINGS
from gitstate.views.board_offers import RunOffer, run_offer, what_happens_next

# Each action of the catalogue that the board offers, with the words for having done it.
_DONE = {
    "approve": "Approved.",
    "reject": "Rejected.",
    "answer": "Answered.",
    "accept": "Accepted.",
    "add": "Added to TASKS.md.",
    "edit": "Changed.",
    "queue stop": "Held back.",
    "queue add": "Let go.",
    "abandoned": "Abandoned.",
    "reopen": "Opened again.",
    "steer": "",
    "stop": "",
}
# How the last run landed, and what it was confined by. Its limits and its choice of tasks do not carry over.
_FOR_LANDING = """land backend agent_command model review_backend review_model setup verify_timeout key_file
    sandbox allow_write allow_read allow_env allow_docker go_without queue forge forge_url"""


class Outcome(NamedTuple):
    """What the page says after an action."""

    text: str
    seen: str = ""
    """Names the task as the action left it. Any other difference is news to the reader."""
    offer: RunOffer | None = None
    """Given if there is now work for a run, and no run to do it."""


class _Wish(msgspec.Struct, forbid_unknown_fields=True):
    seen: str
    request: dict[str, Any] = {}


class _Landing(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    reason: str = ""
    redo: bool = False


class Actor:
    """Does what a request asks, unless what its sender saw has changed."""

    def __init__(self, workspace: Workspace, jobs: Jobs) -> None:
        self._workspace = workspace
        self._jobs = jobs
        # Loaded now, so that the first action does not wait for them.
        self._requests = {name: ACTIONS[name].request_type for name in _DONE}
        for module in "store.objects", "store.signing", "store.ingest":
            import_module(f"gitstate.{module}")

    def act(self, name: str, body: bytes) -> Outcome:
        try:
            wish = msgspec.json.decode(body, type=_Wish)
            if name in _DONE:
                return self._perform(
                    ACTIONS[name],
                    msgspec.convert(wish.request, self._requests[name], strict=False),
                    wish.seen,
                )
            if name in ("merge", "revert"):
                return self._land(name, msgspec.convert(wish.request, _Landing, strict=False), wish.seen)
        except msgspec.DecodeError as error:
            raise UsageError(f"{name}: {error}") from None
        if name != "run":
            raise UsageError(f"the board has no action named {name}")
        return self._start_run(wish.seen)

    def _perform(self, action: Action, request: Any, saw: str) -> Outcome:
        workspace = self._workspace
        with workspace.store.locked():
            document = action.perform_as_seen(workspace, request, saw)
            name = "" if action.is_order else getattr(request, "id", document["task"]["id"])
            card = find(workspace, name) if name else None
        sharing = ""
        if card and workspace.settings.remote and not card.task.created_at:
            sharing = " Other machines see it once you commit the queue file and push it."
        elif workspace.settings.remote:
            self._jobs.start(Job("sync", "Tell the other machines", True), ["sync"], os.environ)
            sharing = " It is being pushed, and holds on other machines from their next fetch."
        runs = runs_now(workspace)
        if not card:
            paused = "Paused. Sessions under way go on, and no other starts until you continue."
            return Outcome(
                (document.get("message") or (paused if runs.is_paused else "Runs go on.")) + sharing
            )
        text, needs_a_run = what_happens_next(workspace, card, runs)
        offer = run_offer(workspace, runs) if needs_a_run else None
        return Outcome(f"{_DONE[action.command]} {text}{sharing}", seen.of_task(card.task), offer)

    def _land(self, command: str, request: _Landing, saw: str) -> Outcome:
        """The command looks again for itself, since it starts a moment later."""
        workspace = self._workspace
        refresh(workspace)
        seen.require_task(workspace, request.id, saw)
        task = find(workspace, request.id).task
        arguments = [command, f"--id={task.key}", f"--seen={saw}", "--log-level=warn"]
        if command == "revert":
            arguments += [
                f"--reason={request.reason.replace(chr(0), '')}",
                *(["--redo"] if request.redo else []),
            ]
        last = last_run(workspace) or LastRun({}, {})
        environ = {**os.environ, **last.as_variables(_FOR_LANDING.split())}
        self._jobs.start(Job(task.key, f"{command.capitalize()} {task.id}", False), arguments, environ)
        then = ", and the task is opened again" if request.redo else ""
        return Outcome(
            f"The {command} has begun. Once its check passes it lands{then}. You may close this page."
        )

    def _start_run(self, saw: str) -> Outcome:
        workspace = self._workspace
        workspace.store.refresh()
        if run_offer(workspace, runs_now(workspace)).seen != saw:
            raise GrindError(
                "the runs, or the last one's settings, have changed since you looked, so none was started"
            )
        if workspace.leases.slots_here():
            raise GrindError("a run is live here already")
        arguments, environ = ["run", "--detach", "--log-level=warn"], dict(os.environ)
        if last := last_run(workspace):
            for setting in SETTINGS.values():  # The board's own variables must not turn the run.
                for name in *setting.variables, setting.tao:
                    environ.pop(name, None)
            arguments += last.arguments()
            environ |= last.as_variables(last.variables)
        self._jobs.start(Job("run", "Start a run", False), arguments, environ)
        return Outcome("A run is starting. It goes on if you close this page, or stop the board.")
