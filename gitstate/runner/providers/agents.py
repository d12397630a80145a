"""Choosing the backend and model for a session, and keeping track of those that cannot serve."""

import os
import threading
import time
from itertools import chain
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.agents.backend import DETAIL_LIMIT, Account, Backend, Failure, Outcome
from gitstate.agents.session import find_backend
from gitstate.model.text import flat
from gitstate.model.values import Rung, Source
from gitstate.runner.confinement import RunSandbox
from gitstate.runner.providers.logins import Logins, login_key
from gitstate.sandbox.process import CANNOT_START

_ROLE_SETTINGS = {"review": "review", "plan": "plan", "fix": "fix", "resolve": "fix"}
_OF_ONE_MODEL = (Failure.model, Failure.overload, Failure.rate_limit, Failure.usage_limit)
"""The backend's other models may still serve."""


class Agent(NamedTuple):
    """A backend, with the model that it is to use."""

    backend: Backend
    model: str

    @property
    def name(self) -> str:
        return f"{self.backend.name} ({self.model})" if self.model else self.backend.name


class Outage(NamedTuple):
    """Why an agent cannot serve for now, and until when."""

    failure: Failure
    text: str
    until: float
    """When it is worth another try."""
    since: float = 0
    """When it began, for one whose end nobody knows."""
    wasted: float = 0
    """Seconds that the last try took to get nowhere."""


class Roster:
    """The agents that a run may use: the choices for each role, and which of them cannot serve for now."""

    def __init__(self, workspace: Workspace, sandbox: RunSandbox) -> None:
        self.logins = Logins(workspace, sandbox)
        self._workspace = workspace
        self._project = workspace.repository.checkout or workspace.repository.common_dir
        self._backends: dict[str, Backend] = {}
        self._outages: dict[tuple[str, str | None], Outage] = {}
        self._accounts: dict[tuple[str, str], Account] = {}
        self._asking = threading.Lock()

    def choices(
        self, role: str, source: Source | None = None, steered_model: str = "", rung: int = 1
    ) -> list[Agent]:
        """The first choice, then the fallbacks. A model is never carried over to another backend."""
        settings = self._workspace.settings
        rungs = settings.ladder or ((settings.backend, settings.model),)
        place = min(rung, len(rungs)) - 1
        name, model = rungs[place]
        agent = self._agent(name, steered_model if steered_model and not place else model)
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

    def rung(self, number: int) -> Rung | None:
        """A rung of the ladder of agents.

        None without a ladder. A task that has climbed a longer one is on the top rung.
        """
        ladder = self._workspace.settings.ladder
        number = min(number, len(ladder))
        return Rung(number, ":".join(filter(None, ladder[number - 1]))) if ladder else None

    def account(self, agent: Agent) -> Account:
        """Who pays. The CLI is asked once a run."""
        with self._asking:
            if (key := login_key(*agent)) not in self._accounts:
                self._accounts[key] = agent.backend.account(
                    self.logins.probe(*agent), self._project, agent.model
                )
            return self._accounts[key]

    def why_unfit(self, agent: Agent) -> str:
        """Why the agent is known not to start, or to have no login, inside the sandbox. Else nothing."""
        probe = self.logins.probe(*agent)
        with self._asking:
            if cause := agent.backend.why_logged_out(probe, self._project, agent.model):
                return f"{agent.name} cannot work (login): {cause}{self.logins.advice(*agent)}"
            cause = probe.why_not_started()
        return cause and f"{agent.name} cannot work (unavailable): {flat(cause[-DETAIL_LIMIT:])}"

    def describe_failure(self, agent: Agent, outcome: Outcome) -> str:
        # Some CLIs give up on a missing key before their first request, as if they could not start.
        may_lack_key = outcome.failure == Failure.unavailable and outcome.exit_code not in CANNOT_START
        advice = self.logins.advice(*agent) if outcome.failure == Failure.login or may_lack_key else ""
        if agent.backend.name == "command" and outcome.exit_code in CANNOT_START:
            advice = ". The command runs in a task's worktree, so give the full path of an executable file"
        return (
            f"{agent.name} cannot work ({str(outcome.failure).replace('_', ' ')}): {outcome.detail}{advice}"
        )

    def is_metered(self, agent: Agent) -> bool:
        """Whether its sessions count against the default budget."""
        return agent.backend.reports_tokens and not self.account(agent).is_subscription

    def choices_by_role(self, steered_model: str) -> list[list[Agent]]:
        roles = ["implement", "fix", "plan"]
        if self._workspace.settings.review:
            roles.append("review")
        rungs = range(1, max(len(self._workspace.settings.ladder), 1) + 1)
        return [self.choices(role, None, steered_model, rung) for rung in rungs for role in roles]

    def in_use(self, steered_model: str) -> list[Agent]:
        """The agents of every role and rung, with the fallbacks."""
        return list(dict.fromkeys(chain.from_iterable(self.choices_by_role(steered_model))))

    def mark_unavailable(self, agent: Agent, outage: Outage) -> None:
        """Records an agent's outage for every slot, so that none has to find out for itself."""
        self._outages[agent.backend.name, agent.model if outage.failure in _OF_ONE_MODEL else None] = outage

    def outage(self, agent: Agent) -> Outage | None:
        """The agent's latest outage, which may have passed, unless the agent has served since."""
        troubles = filter(None, map(self._outages.get, _places(agent)))
        return max(troubles, key=lambda outage: outage.until, default=None)

    def is_free(self, agent: Agent) -> bool:
        outage = self.outage(agent)
        return outage is None or outage.until <= time.time()

    def mark_available(self, agent: Agent) -> bool:
        """Forgets the agent's outage, and says whether it had one.

        A session that began before a limit was hit does not lift it.
        """
        lifted = [self._outages.pop(place, None) for place in _places(agent)] if self.is_free(agent) else []
        return any(lifted)

    def _agent(self, name: str, model: str) -> Agent:
        settings, environ = self._workspace.settings, self._workspace.repository.environ
        if name not in self._backends:
            path = environ.get("PATH", os.defpath)
            backend = find_backend(name, settings.agent_command, path, {"devin": settings.devin_path})
            self._backends[name] = self._backends.setdefault(backend.name, backend)
        return Agent(self._backends[name], settings.model_named(model))


def _places(agent: Agent) -> list[tuple[str, str | None]]:
    return [(agent.backend.name, agent.model), (agent.backend.name, None)]
