"""The services that a run's workers use. The run's own state is the coordinator's."""

import os

from gitstate.actions.prompts import prompt_text
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.runner.check_turns import CheckTurns
from gitstate.runner.config import RunConfig
from gitstate.runner.control import Control
from gitstate.runner.conventions import Conventions
from gitstate.runner.landing.target import Target
from gitstate.runner.oversight.daily_budget import DailyBudget
from gitstate.runner.oversight.limits import Meter, StallDetector
from gitstate.runner.oversight.steering import Steering
from gitstate.runner.providers.agents import Roster
from gitstate.runner.scheduling.claims import SharedClaims
from gitstate.runner.updates import Tally, Updates
from gitstate.store.remote import Remote

_PROMPTS = ("work", "report", "proposal", "message", "review", "plan", "plan-review", "sweep", "triage")


class Run:
    """One run's repository, settings and services. None is replaced, and each guards its own data."""

    def __init__(self, workspace: Workspace, config: RunConfig, asked_at: float | None = None) -> None:
        self.workspace = workspace
        self.settings = settings = workspace.settings
        self.store = workspace.store
        self.repository = workspace.repository
        self.config = config
        self.holder = f"git grind run on {os.uname().nodename} (pid {os.getpid()})"
        self.control = Control(settings, asked_at)
        self.updates = Updates(self.store.redact)
        self.tell, self.enter = self.updates.tell, self.updates.enter
        self.tally = Tally()
        self.checks = CheckTurns(config.checks, self.store.folder, self.control.stop)
        self.prompts = {name: prompt_text(workspace, name) for name in _PROMPTS}
        self.conventions = Conventions(workspace.repository, config)
        self.roster = Roster(workspace, config.sandbox)
        self.meter = Meter(settings)
        self.daily_budget = DailyBudget(workspace.folder, applies=not self._has_own_budget())
        self.stalls = StallDetector(settings)
        self.steering = Steering(workspace, self.control, self.updates)
        self.target = Target(workspace, config.target, config.start, self._remote_of_target())
        self.claims = SharedClaims(workspace, self.target, self.updates) if settings.remote else None

    def _has_own_budget(self) -> bool:
        """Whether the user's budget replaces the default. Dollars cannot limit an agent with no prices."""
        settings = self.settings
        if settings.token_budget is not None or settings.budget == 0:
            return True
        if settings.budget is None:
            return False
        try:
            backends = [agent.backend for agent in self.roster.in_use("")]
        except GrindError:  # The check of the backend reports it.
            return True
        return not any(backend.reports_tokens and not backend.reports_cost for backend in backends)

    @property
    def remote(self) -> Remote | None:
        return self.claims.remote if self.claims else self.target.remote

    def fetch(self) -> None:
        if self.claims:
            self.claims.fetch()
        elif self.remote:
            self.remote.fetch(self.config.target, state=False)

    def _remote_of_target(self) -> Remote | None:
        if not self.config.destination.starts_from_remote:
            return None
        name = self.settings.remote or self.repository.remote_of(self.config.target)
        if not name:
            raise GrindError(
                f"--land {self.settings.land} needs a remote; add one with: git remote add origin URL"
            )
        return self.workspace.open_remote(name)
