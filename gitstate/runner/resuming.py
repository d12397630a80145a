"""A run's own snapshot, from which `run --resume` restores its settings, deadline and counters."""

import json
import math
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gitstate.actions.last_run import remember_run
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically
from gitstate.git.batch import RefUpdate
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.runner.context import Run
from gitstate.runner.updates import Update
from gitstate.settings import SETTINGS
from gitstate.store import refs
from gitstate.store.keys import fingerprint

# Any other setting that a tracked file may not make stays on the machine.
_SHARED_SETTINGS = ("target", "land")
# Saved even when unset, so that later configuration cannot turn a resumed run.
_DIRECTION = ("backend", "agent_command", "model", "skill", "prompt")
# They say who is told, not what is done, so a resumed run may change them.
_REPORTING = ("status_file", "log", "notify", "notify_command", "notify_url", "board_url", "run_header")


class SavedRun(msgspec.Struct, frozen=True):
    """What `run --resume` needs to carry a run on: its settings, its deadline and its counters."""

    name: str
    settings: dict[str, str]
    tasks: tuple[str, ...]
    deadline: float
    saved_at: float
    pulse: str
    process: str
    sessions: int = 0
    landed: int = 0
    usage: Usage = Usage()
    taken: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    """These two are kept only under a limit on them."""
    until: float | None = None
    """The moment that `--until` named."""


def resumable(workspace: Workspace, flags: Mapping[str, str]) -> SavedRun:
    """The latest run that did not end in order, with the settings that stayed on this machine."""
    workspace.store.refresh()
    runs = [saved for _, saved in _saved_runs(workspace) if not _is_running(workspace, saved)]
    place = workspace.store.place
    saved = max(runs, key=lambda saved: (saved.name.startswith(place), saved.saved_at), default=None)
    if saved is None:
        raise GrindError(
            "there is no interrupted run to resume; a plain `git grind run` continues any unfinished task"
        )
    kept, *lines = (read_if_present(_local_file(workspace, saved.name)) or b"").split(b"\n")
    for line in lines[-1:]:
        with suppress(msgspec.DecodeError):  # A power cut may have torn it.
            saved = max(saved, msgspec.json.decode(line, type=SavedRun), key=lambda run: run.saved_at)
    if saved.deadline <= time.time():
        raise GrindError(
            "the interrupted run's deadline has passed; a plain `git grind run` continues its tasks"
        )
    shared = {name: value for name, value in saved.settings.items() if _is_shared(name)}
    settings: dict[str, str] = json.loads(kept) if kept else shared
    for name, value in flags.items():
        setting = SETTINGS[name]
        before = settings.get(name, setting.default)
        if name in _REPORTING or not (kept or _is_shared(name)):
            continue
        if getattr(workspace.settings, name) != setting.parse(before):
            raise GrindError(
                f"{setting.flag} is {value!r}, but the interrupted run had {before!r}; "
                "leave it out, or start afresh"
            )
    for name, setting in SETTINGS.items():  # Another shell's variables must not turn a resumed run.
        is_variable = workspace.settings.lookup(setting)[1].isupper()
        if is_variable and name not in _REPORTING and (kept or _is_shared(name)):
            settings.setdefault(name, setting.default)
    for name in _REPORTING:
        if workspace.settings.lookup(SETTINGS[name])[1] != "default":
            settings.pop(name, None)
    return replace(saved, settings=dict(flags) | settings)


def restore(run: Run, earlier: SavedRun) -> None:
    run.control.deadline, run.tally.landed_earlier = earlier.deadline, earlier.landed
    run.control.until = earlier.until or math.inf
    run.tally.sessions = run.tally.started_sessions = earlier.sessions
    run.tally.touched, run.tally.slices = dict.fromkeys(earlier.taken), set(earlier.slices)
    run.meter.carry_over(earlier.usage)


class RunSnapshot:
    """Keeps a run's saved state up to date as the run goes on.

    Moving the ref is slow, so between moves the counters are added to the run's local file.
    """

    def __init__(self, run: Run, named: Sequence[Task]) -> None:
        self._run = run
        self._name = f"{run.store.place}-{os.urandom(4).hex()}"
        self._tasks = tuple(task.key for task in named)
        written = {name: run.settings.lookup(setting) for name, setting in SETTINGS.items()}
        self._settings = {
            name: value
            for name, (value, source) in written.items()
            if source != "default" or name in _DIRECTION
        }
        self._settings["target"] = run.config.target
        self._shared = {name: run.store.redact(x) for name, x in self._settings.items() if _is_shared(name)}
        self._saved: tuple[object, ...] = ()
        self._saved_at = -math.inf
        self._lock = threading.Lock()
        with suppress(OSError):  # As on a full disk, which the run reports in its own way.
            remember_run(run.workspace, run.config.target)

    def listen(self, update: Update) -> None:
        run = self._run
        if update.kind not in ("state", "phase", "landed", "activity") or not run.tally.slots:
            return
        with self._lock:
            # To the minute, since a long wait moves the deadline all the time.
            counted = len(run.tally.touched) if run.settings.max_tasks else 0, len(run.tally.slices)
            facts = (
                len(run.tally.landed),
                run.tally.sessions,
                run.meter.usage,
                run.control.deadline // 60,
                counted,
            )
            if facts == self._saved:
                return
            self._saved = facts
            if time.monotonic() >= self._saved_at + run.settings.snapshot_interval:
                self._save()
                return
            with suppress(OSError), _local_file(run.workspace, self._name).open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(replace(self._now(), settings={})))

    def close(self, *, keep: bool) -> None:
        with self._lock:
            if self._saved and keep:
                self._save()
            elif self._saved:
                self._remove([self._name])

    def _now(self) -> SavedRun:
        run, leases = self._run, self._run.workspace.leases
        return SavedRun(
            self._name,
            self._shared,
            self._tasks,
            run.control.deadline,
            time.time(),
            leases.pulse,
            leases.process,
            run.tally.sessions,
            run.tally.landed_earlier + len(run.tally.landed),
            run.meter.usage,
            tuple(run.tally.touched) if run.settings.max_tasks else (),
            tuple(run.tally.slices),
            run.control.until if run.control.until < math.inf else None,
        )

    def _save(self) -> None:
        workspace, store, ref = self._run.workspace, self._run.store, refs.RUNS + self._name
        self._saved_at = time.monotonic()
        with store.locked():
            old = store.repository.resolve(ref)
            if not old:
                write_atomically(_local_file(workspace, self._name), json.dumps(self._settings).encode())
            new = store.objects.write("run", {"run": msgspec.to_builtins(self._now())}, [old] if old else [])
            store.move([RefUpdate(ref, old, new)])
            if not old:  # Only now, so that there is always a run to resume.
                others = (other for at, other in _saved_runs(workspace) if at.startswith(refs.RUNS))
                self._remove(
                    [
                        other.name
                        for other in others
                        if other.name != self._name and not _is_running(workspace, other)
                    ]
                )

    def _remove(self, names: list[str]) -> None:
        store = self._run.store
        for name in names:
            if old := store.repository.resolve(refs.RUNS + name):
                store.move([RefUpdate(refs.RUNS + name, old, "")])
            _local_file(self._run.workspace, name).unlink(missing_ok=True)


def _local_file(workspace: Workspace, name: str) -> Path:
    """A line with all of the run's settings, then one for each change of its counters."""
    return workspace.folder / "runs" / name


def _is_shared(name: str) -> bool:
    return name in SETTINGS and (name in _SHARED_SETTINGS or not SETTINGS[name].local)


def _saved_runs(workspace: Workspace) -> list[tuple[str, SavedRun]]:
    store, found = workspace.store, []
    for ref, id in list(store.refs.items()):
        name = refs.own_name(ref).removeprefix(refs.RUNS)
        # Of this clone's own runs, the local ref is the truth.
        if not refs.own_name(ref).startswith(refs.RUNS) or (
            ref.startswith(refs.FETCHED) and name.startswith(store.place)
        ):
            continue
        commit = store.objects.read(id)
        try:
            saved = msgspec.convert((commit.payload or {}).get("run"), SavedRun)
        except msgspec.ValidationError:
            continue
        if saved.name == name and store.trusts(fingerprint(commit.public_key)):
            found.append((ref, saved))
    return found


def _is_running(workspace: Workspace, saved: SavedRun) -> bool:
    """Of a run on another machine that cannot be told at once; its leases keep its tasks safe."""
    lease = workspace.leases.holder(refs.OWN + saved.pulse)
    return bool(lease and lease.process == saved.process and workspace.leases.is_local(lease))
