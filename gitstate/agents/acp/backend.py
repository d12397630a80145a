"""Runs a command of the user's as an ACP agent."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.acp.known import recognise
from gitstate.agents.acp.reader import AcpReader
from gitstate.agents.backend import Account, Backend, Launch, Reader, Request
from gitstate.agents.probe import Probe
from gitstate.sandbox.policy import Access
from gitstate.sandbox.process import shell

CLIENT_MODULE = "gitstate.agents.acp.client"
"""It imports the SDK, which takes about a second, so only a run with this backend loads it."""


class Acp(Backend):
    """Holds each session as one turn of a conversation, over the command's stdin and stdout."""

    name = "acp"
    reports_causes = reports_tokens = reports_when_interrupted = model_decides_account = True

    def __init__(self, command: str, path: str) -> None:
        self.command = command
        self._known = recognise(command, path)
        self.reports_cost = self._known.reports_cost
        import_module(CLIENT_MODULE)

    def launch(self, request: Request) -> Launch:
        env = {**self._known.environment(request), "GRIND_EFFORT": request.effort}
        return Launch(shell(self.command), env)

    def reader(self) -> Reader:
        reader = AcpReader()
        self._known.teach(reader)
        return reader

    def access(self, env: Mapping[str, str], model: str) -> Access:
        return needs.together(super().access(env, model), self._known.access(env, model))

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        return self._known.account(probe, project, model)
