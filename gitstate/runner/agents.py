"""Choosing the backend and model for a session, and keeping track of those that cannot serve."""

import math
import os
import time
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.agents.backend import Backend
from gitstate.agents.session import find_backend
from gitstate.model.values import Source

_ROLE_SETTINGS = {"review": "review", "plan": "plan", "fix": "fix", "resolve": "fix"}


class Agent(NamedTuple):
    backend: Backend
    model: str

    @property
    def name(self) -> str:
        return f"{self.backend.name} ({self.model})" if self.model else self.backend.name


class Roster:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._backends: dict[str, Backend] = {}
        self._benched: dict[tuple[str, str | None], float] = {}

    def choices(self, role: str, source: Source | None = None, steered_model: str = "") -> list[Agent]:
        """The first choice, then the fallbacks. A model is never carried over to another backend."""
        settings = self._workspace.settings
        agent = self._agent(settings.backend, steered_model or settings.model)
        overrides = []
        if prefix := _ROLE_SETTINGS.get(role):
            overrides.append((getattr(settings, f"{prefix}_backend"), getattr(settings, f"{prefix}_model")))
        if source and role != "review":
            overrides.append((source.backend.strip("`"), source.model.strip("`")))
        for name, model in overrides:
            kept = agent.model if name in ("", agent.backend.name) else ""
            agent = self._agent(name or agent.backend.name, model or kept)
        fallbacks = (text.strip().partition(":") for text in settings.fallback.split(",") if text.strip())
        return list(dict.fromkeys((agent, *(self._agent(name, model) for name, _, model in fallbacks))))

    def bench(self, agent: Agent, until: float = math.inf, *, model_only: bool = False) -> None:
        """For every slot, so that none has to find out for itself."""
        self._benched[agent.backend.name, agent.model if model_only else None] = until

    def free_at(self, agent: Agent) -> float:
        return max(self._benched.get((agent.backend.name, model), 0) for model in (None, agent.model))

    def is_free(self, agent: Agent) -> bool:
        return self.free_at(agent) <= time.time()

    def _agent(self, name: str, model: str) -> Agent:
        settings, environ = self._workspace.settings, self._workspace.repository.environ
        if name not in self._backends:
            folders = filter(
                None, (os.path.dirname(environ.get("TG_DEVIN_PATH", "")), environ.get("PATH", os.defpath))
            )
            backend = find_backend(name, settings.agent_command, os.pathsep.join(folders))
            self._backends[name] = self._backends.setdefault(backend.name, backend)
        return Agent(self._backends[name], settings.model_named(model))
