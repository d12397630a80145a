"""The adapter for OpenAI's Codex CLI."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from gitstate.agents import needs
from gitstate.agents.accounts import (
    first_set,
    key_overriding_login,
    read_settings,
    unknown_login,
    user_folder,
)
from gitstate.agents.backend import Account, Cli, Launch, Reader, Request, effort_flag, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.codex_records import Records, read_usage
from gitstate.agents.events import Event, EventReader, field, text
from gitstate.agents.probe import Probe
from gitstate.agents.schemas import strict
from gitstate.model.usage import Usage
from gitstate.sandbox.policy import Access, is_within

# Set with -c, which unlike --disable accepts a feature that the installed version does not know.
_SETTINGS = (
    *("-c", 'approval_policy="never"'),
    *("-c", "features.unbounded_connection_retries=false"),
    *("-c", "allow_login_shell=false"),  # A profile may replace PATH, and so hide the project's tools.
)
_GUARDED_FOLDERS = ".agents", ".codex"
"""Its sandbox keeps these read-only in a worktree, unless they are named."""
_USER_SETTINGS = "config.toml hooks.json AGENTS.md AGENTS.override.md rules prompts skills plugins packages"
_NAMING_VARIABLES = "env_key", "env_http_headers", "bearer_token_env_var", "env_vars"
_KEYS = "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY"
_TOOLS = "command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class Codex(Cli):
    """Runs sessions with `codex exec`, and reads its stream of JSON events. It reports no cost."""

    name = program = "codex"
    install = "npm install -g @openai/codex"
    reports_causes = reports_tokens = True

    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._can_nest: bool | None = None

    def launch(self, request: Request) -> Launch:
        flags = "--json", "--skip-git-repo-check", *self._sandbox(request), *_SETTINGS, *model_flag(request)
        effort = effort_flag(request, "-c", highest="xhigh", prefix="model_reasoning_effort=")
        extras = *effort, *_caches_for_servers(request), *_output_schema(request)
        return Launch([self.executable, "exec", *flags, *extras, "-"], request.env)

    def reader(self) -> Reader:
        return _Reader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        config = _config(_folder(env))
        return needs.together(
            needs.own_folder(_folder(env), _USER_SETTINGS),
            needs.installation(env, self.executable),
            needs.variables("CODEX_.*|OPENAI_API_KEY", needs.texts_in(config, *_NAMING_VARIABLES)),
            needs.aws(env) if _provider(config) == "amazon-bedrock" else Access(),
        )

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        # Its status command reports the stored login, even where one of these two overrides that.
        if probe.env.get("CODEX_API_KEY"):
            return key_overriding_login("CODEX_API_KEY")
        if provider := _other_provider(probe.env, project):
            return Account(f"Codex's provider {provider}, taken to be billed by the token")
        status = probe.ask(self.executable, "login", "status")
        if status.code:
            return unknown_login("Codex")
        if "Logged in using ChatGPT" in status.output:
            return Account("Codex's ChatGPT subscription login", is_subscription=True)
        return Account("the key that Codex has stored, billed by the token")

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        if provider := _other_provider(probe.env, project):
            key = text(_config(_folder(probe.env)), "model_providers", provider, "env_key")
            return (
                f"its provider {provider} needs {key}, which is not set"
                if key and key not in probe.env
                else ""
            )
        if first_set(probe.env, *_KEYS):
            return ""
        is_logged_out = "Not logged in" in probe.ask(self.executable, "login", "status").output
        return "it is not logged in; run: codex login" if is_logged_out else ""

    def _sandbox(self, request: Request) -> list[str]:
        """Where its own sandbox cannot start, every command fails and Codex still exits with 0."""
        is_lifted = request.skip_permissions and not request.read_only
        if is_lifted or (request.is_confined and not self._nests(request)):
            return ["--sandbox", "danger-full-access"]
        if request.read_only:
            return ["--sandbox", "read-only"]
        flags = ["--sandbox", "workspace-write"]
        if request.is_confined:  # Our policy leaves the network open, and tests need loopback.
            flags += "-c", "sandbox_workspace_write.network_access=true"
            for name in _GUARDED_FOLDERS:
                with suppress(OSError):  # Naming one that is missing has no effect.
                    (request.cwd / name).mkdir(exist_ok=True)
                    flags += "--add-dir", str(request.cwd / name)
        for folder in request.confinement.policy.writable or _private_git_dir(request.cwd):
            if folder.is_dir() and folder != _folder(request.env).resolve():
                flags += "--add-dir", str(folder)
        return flags

    def _nests(self, request: Request) -> bool:
        """It can only inside bubblewrap and for an ordinary user, and not on every system then."""
        if self._can_nest is None:
            probe = Probe(request.env, request.cwd, request.confinement)
            self._can_nest = (
                request.allows_inner_sandbox
                and os.geteuid() != 0
                and probe.ask(self.executable, "sandbox", "--", "/bin/sh", "-c", "exit 0").code == 0
            )
        return self._can_nest


def _folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "CODEX_HOME", ".codex")


def _private_git_dir(worktree: Path) -> list[Path]:
    """Its sandbox would keep that read-only. A linked worktree's is part of the user's, and is left so."""
    pointer = needs.text_of(worktree / ".git").removesuffix("\n").partition("gitdir: ")[2]
    return [worktree / pointer] if pointer and not (worktree / pointer / "commondir").exists() else []


def _config(folder: Path) -> object:
    return read_settings(folder / "config.toml", msgspec.toml.decode)


def _provider(config: object) -> str:
    return text(config, "profiles", text(config, "profile"), "model_provider") or text(
        config, "model_provider"
    )


def _other_provider(env: Mapping[str, str], project: Path) -> str:
    providers = (_provider(_config(folder)) for folder in (project / ".codex", _folder(env)))
    return next((provider for provider in providers if provider not in ("", "openai")), "")


def _output_schema(request: Request) -> list[str]:
    if not request.schema:
        return []
    schema = msgspec.json.encode(strict(request.schema))
    return ["--output-schema", needs.hand_over(request, "answer.schema.json", schema)]


def _caches_for_servers(request: Request) -> Iterator[str]:
    """It gives an MCP server few variables, so `npx` and `uvx` would not find their writable caches."""
    writable = request.confinement.policy.writable
    names = [name for name, value in request.env.items() if is_within(Path(value), writable)]
    servers = field(_config(_folder(request.env)), "mcp_servers")
    for name, server in servers.items() if names and isinstance(servers, dict) else ():
        if text(server, "command") and "." not in name:
            passed = dict.fromkeys((*needs.texts_in(field(server, "env_vars")), *names))
            yield from ("-c", f"mcp_servers.{name}.env_vars={msgspec.json.encode(list(passed)).decode()}")


class _Reader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._records: Records | None = None
        self._is_counted_by_records = False
        """Whether the main thread is. Its usage must not be counted from an event as well."""

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "thread.started"

    def read(self, event: Event) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self._records = Records(thread)
            case {"type": "item.started", "item": {"id": str(call), "type": kind} as item} if kind in _TOOLS:
                self.clear_failure()
                self.running_tools.add(call)
                self.show_tool(text(item, "tool") or kind.replace("_", " "), item)
            case {"type": "item.completed", "item": {"id": str(call), "type": kind} as item} if (
                kind != "error"
            ):
                self.clear_failure()
                self.running_tools.discard(call)
                if kind == "agent_message":
                    self.answer = text(item, "text")
                    self.say(self.answer)
                elif kind == "file_change" and text(item, "status") in ("failed", "declined"):
                    self.refused_writes.update(needs.texts_in(item, "path"))
            case {"type": "error", "message": str(message)}:
                self.retry(classify(message), message)
            case {"type": "turn.failed"}:
                message = text(event, "error", "message")
                self.fail(classify(message), message)
                self.resets_at = reset_time(message, datetime.now())
                self.finished = True
            case {"type": "turn.completed"}:
                self.clear_failure()
                if not self._is_counted_by_records:
                    self.usage = read_usage(event.get("usage"))
                self.finished = True

    def count_unreported(self, env: Mapping[str, str]) -> Usage:
        total = Usage()
        for thread in self._records.threads(_folder(env)) if self._records else ():
            self.refused_writes |= thread.refused_writes
            if thread.id != thread.session:
                total += thread.usage
            elif self.usage == Usage() and thread.usage != Usage():
                self._is_counted_by_records = True
                total += thread.usage
        return total


def reset_time(message: str, now: datetime) -> float | None:
    """When a limit lifts, by Codex's message.

    Codex gives local time, cut to the minute, with a date unless it is today.
    """
    if found := _RESET.search(message):
        day, year, clock = found.groups()
        with suppress(ValueError):
            date = datetime.strptime(f"{day} {year}", "%b %d %Y") if day else now
            moment = datetime.combine(date, datetime.strptime(clock, "%I:%M %p").time())
            return (moment + timedelta(minutes=1)).timestamp()
    return None
