"""What ACP does not say about well-known agents: where they keep their logins, and how to set them up."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from gitstate.agents import needs
from gitstate.agents.accounts import user_folder
from gitstate.agents.backend import Account, Cli, Request
from gitstate.agents.claude_code import ClaudeCode
from gitstate.agents.codex import Codex
from gitstate.agents.devin import Devin
from gitstate.agents.events import EventReader
from gitstate.agents.gemini import Gemini
from gitstate.agents.opencode import OpenCode
from gitstate.agents.pi import Pi
from gitstate.agents.probe import Probe
from gitstate.sandbox.policy import Access

_XDG = {".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME", ".local/state": "XDG_STATE_HOME"}


class Profile:
    """What is known of an agent. This one stands for any that is not recognised."""

    reports_cost = False
    """Whether it is known to. A cost that is sent counts in any case."""

    def access(self, env: Mapping[str, str], model: str) -> Access:
        return Access()

    def environment(self, request: Request) -> Mapping[str, str]:
        return request.env

    def teach(self, reader: EventReader) -> None:
        """Tells a reader how the agent admits to retries, for which ACP has no message."""

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        return Account("the account that it uses; if it sends no usage, the default budget counts its time")


class _Folders(Profile):
    """An agent of which only its folders under HOME, its settings in them, and its keys are known."""

    def __init__(self, folders: str, settings: str, keys: str) -> None:
        self._folders, self._settings, self._keys = folders.split(), settings, keys

    def access(self, env: Mapping[str, str], model: str) -> Access:
        folders = []
        for name in self._folders:
            top, _, last = name.rpartition("/")
            folders.append(user_folder(env, _XDG.get(top, "HOME"), top) / last)
        own = (needs.own_folder(folder, self._settings) for folder in folders)
        return needs.together(needs.variables(self._keys), *own)


class _SharesLogin(Profile):
    """An agent that uses the login of a CLI which has a backend of its own."""

    def __init__(self, cli: Cli) -> None:
        self._cli = cli

    def access(self, env: Mapping[str, str], model: str) -> Access:
        return self._cli.access(env, model)


class _SameProgram(_SharesLogin):
    """A CLI that has a backend of its own, started in its ACP mode."""

    def teach(self, reader: EventReader) -> None:
        if isinstance(own := self._cli.reader(), EventReader):
            reader.retry_notice, reader.retry_seconds = own.retry_notice, own.retry_seconds

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        return self._cli.account(probe, project, model)


class _OpenCode(_SameProgram):
    reports_cost = True

    def environment(self, request: Request) -> Mapping[str, str]:
        # By default it asks no permission, so a reviewer is held back by the rules of its own backend.
        env = self._cli.launch(request).env if request.read_only else request.env
        return {**env, "OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}


class _Gemini(_SameProgram):
    def environment(self, request: Request) -> Mapping[str, str]:
        # Only its own backend's variables are wanted. A launch like this one writes no files.
        env = self._cli.launch(replace(request, prompt="", read_only=True)).env
        # It reads no file outside the folders that it is told of, and takes none through the protocol.
        folders = os.pathsep.join(map(str, request.readable))
        return {**env, "GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_IDE_WORKSPACE_PATH": folders}


def recognise(command: str, path: str) -> Profile:
    """The agent that a command starts, by the first word that names one's program or npm package."""
    for word in re.findall(r"[^\s'\"]+", command):
        program = shutil.which(word, path=path) or word
        match word.rpartition("/")[2].partition("@")[0] if "=" not in word else "":
            case "opencode" | "opencode-ai":
                return _OpenCode(OpenCode(program))
            case "gemini" | "gemini-cli":
                return _Gemini(Gemini(program))
            case "claude-agent-acp" | "claude-code-acp":
                return _SharesLogin(ClaudeCode(program))
            case "codex-acp":
                return _SharesLogin(Codex(program))
            case "pi-acp":
                return _SharesLogin(Pi(program))
            case "devin":
                return _SharesLogin(Devin(program))
            case "qwen" | "qwen-code":
                return _Folders(".qwen", "settings.json QWEN.md extensions commands skills", "QWEN_.*")
            case "copilot":
                return _Folders(".copilot", "mcp-config.json hooks agents skills", "COPILOT_.*")
            case "cursor-agent":
                return _Folders(".cursor .config/cursor", "mcp.json hooks.json extensions", "CURSOR_API_KEY")
            case "goose":
                folders = ".config/goose .local/share/goose .local/state/goose"
                return _Folders(folders, "config.yaml", "GOOSE_.*")
    return Profile()
