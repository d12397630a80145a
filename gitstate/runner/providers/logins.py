"""What the sandbox means for each agent's login: its access, its proof, and the words for its failure."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from gitstate.actions.workspace import Workspace
from gitstate.agents.backend import Backend
from gitstate.agents.probe import Probe
from gitstate.errors import GrindError
from gitstate.runner.confinement import RunSandbox
from gitstate.runner.providers.cli_hooks import hooks_in
from gitstate.sandbox.policy import Access

_NAMES_SHOWN = 12


class Logins:
    """What each agent needs in the sandbox in order to log in.

    That is worked out once a run, so a session cannot widen it by editing the settings.
    """

    def __init__(self, workspace: Workspace, sandbox: RunSandbox) -> None:
        self._sandbox = sandbox
        self._environ = workspace.repository.environ
        self._folder = workspace.folder / "probe"
        self._accesses: dict[tuple[str, str], Access] = {}
        self._probes: dict[tuple[str, str], Probe] = {}
        self._stamps: dict[Path, set[tuple[str, int]]] = {}
        self._hooks: dict[Path, tuple[bool, object]] = {}
        """For each settings file or folder, whether the run found it there, and with which hooks."""
        self._lock = threading.RLock()

    def access(self, backend: Backend, model: str) -> Access:
        if not self._sandbox.is_on:
            return Access()
        with self._lock:
            if (key := login_key(backend, model)) not in self._accesses:
                self._accesses[key] = access = backend.access(self._environ, model)
                self._stamps = {path: set(_stamps(path)) for path in access.read_only} | self._stamps
                self._hooks = {x: (os.path.exists(x), hooks_in(x)) for x in access.read_only} | self._hooks
            return self._accesses[key]

    def probe(self, backend: Backend, model: str) -> Probe:
        """A place to ask the CLI things: an empty folder, with the variables and sandbox of its sessions."""
        with self._lock:
            if (key := login_key(backend, model)) not in self._probes:
                self._probes[key] = self._make_probe(self.access(backend, model))
            return self._probes[key]

    def advice(self, backend: Backend, model: str) -> str:
        """What to add to the report of a failed login."""
        if not self._sandbox.is_on:
            return ""
        names = self._sandbox.withheld(kept=self.access(backend, model).variables)
        shown = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            shown += f" and {len(names) - _NAMES_SHOWN} more"
        flag = f"--allow-env {names[0] if len(names) == 1 else 'NAME'}"
        variables = f" It withheld {shown}; if the login needs that, add {flag}." if names else ""
        return (
            f"\nIf it is logged in in your own shell, the sandbox may be why.{variables} "
            "It hides keyrings and other programs' credentials; --allow-read PATH shows one."
        )

    def changed_settings(self, backend: Backend, model: str) -> list[Path]:
        """The CLI's settings, hooks and plugins that have changed since this was last asked."""
        with self._lock:
            now = {path: set(_stamps(path)) for path in self.access(backend, model).read_only}
            changed = [path for path, stamps in now.items() if stamps != self._stamps[path]]
            self._stamps |= now
            return changed

    def may_have_new_hooks(self, path: Path) -> bool:
        """Whether the hooks in one of the changed settings differ, and a session could have done it."""
        existed, hooks = self._hooks[path]
        is_protected = existed and self._sandbox.mechanism.name != "Landlock"
        return not is_protected and hooks_in(path) != hooks

    def _make_probe(self, access: Access) -> Probe:
        empty, temp = self._folder / "empty", self._folder / "tmp"
        for folder in self._folder.parent, self._folder, empty, temp:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            confinement = self._sandbox.confinement(Access(writable=(temp,), readable=(empty,)), access)
        except GrindError:  # No sandbox works, so no session will start. A preview still says who pays.
            return Probe(self._environ, empty)
        return Probe(self._sandbox.environment(self._environ, access, temp), empty, confinement)


def login_key(backend: Backend, model: str) -> tuple[str, str]:
    """Agents with the same key have the same login."""
    return backend.name, model if backend.model_decides_account else ""


def _stamps(top: Path) -> Iterator[tuple[str, int]]:
    """Each file, with the time of its last change. A CLI keeps its own records under names with a dot."""
    paths = [str(top)] if top.is_file() else []
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = (name for name in subfolders if not name.startswith(".") and name != "node_modules")
        paths += (os.path.join(folder, name) for name in names if not name.startswith("."))
    for path in paths:
        try:
            yield path, os.stat(path).st_mtime_ns
        except OSError:
            continue
