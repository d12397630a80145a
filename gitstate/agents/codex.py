"""OpenAI's Codex CLI."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from gitstate.agents.accounts import (
    ask_status,
    key_overriding_login,
    read_settings,
    unknown_login,
    user_folder,
)
from gitstate.agents.backend import Account, Cli, Launch, Reader, Request, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, text
from gitstate.model.usage import Usage

# Set with -c, which unlike --disable accepts a feature that the installed version does not know.
_SETTINGS = "-c", 'approval_policy="never"', "-c", "features.unbounded_connection_retries=false"
_TOOLS = "command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class Codex(Cli):
    name = program = "codex"
    install = "npm install -g @openai/codex"
    reports_causes = reports_tokens = True

    def launch(self, request: Request) -> Launch:
        writable = "danger-full-access" if request.skip_permissions else "workspace-write"
        sandbox = "read-only" if request.read_only else writable
        flags = "--json", "--skip-git-repo-check", "--sandbox", sandbox, *_SETTINGS, *model_flag(request)
        return Launch([self.executable, "exec", *flags, "-"], request.env)

    def reader(self) -> Reader:
        return _Reader()

    def account(self, env: Mapping[str, str], project: Path, model: str) -> Account:
        # Its status command reports the stored login, even where one of these two overrides that.
        if env.get("CODEX_API_KEY"):
            return key_overriding_login("CODEX_API_KEY")
        for folder in project / ".codex", user_folder(env, "CODEX_HOME", ".codex"):
            config = read_settings(folder / "config.toml", msgspec.toml.decode)
            profile = text(config, "profiles", text(config, "profile"), "model_provider")
            if (provider := profile or text(config, "model_provider")) not in ("", "openai"):
                return Account(f"Codex's provider {provider}, taken to be billed by the token")
        status = ask_status(env, self.executable, "login", "status")
        if status.returncode:
            return unknown_login("Codex")
        if b"Logged in using ChatGPT" in status.stdout + status.stderr:
            return Account("Codex's ChatGPT subscription login", is_subscription=True)
        return Account("the key that Codex has stored, billed by the token")


class _Reader(EventReader):
    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "thread.started"

    def read(self, event: Event) -> None:
        match event:
            case {"type": "item.started", "item": {"id": str(call), "type": kind} as item} if kind in _TOOLS:
                self.carry_on()
                self.running_tools.add(call)
                self.show_tool(text(item, "tool") or kind.replace("_", " "), item)
            case {"type": "item.completed", "item": {"id": str(call), "type": kind} as item} if (
                kind != "error"
            ):
                self.carry_on()
                self.running_tools.discard(call)
                if kind == "agent_message":
                    self.answer = text(item, "text")
                    self.say(self.answer)
            case {"type": "error", "message": str(message)}:
                self.retry(classify(message), message)
            case {"type": "turn.failed"}:
                message = text(event, "error", "message")
                self.fail(classify(message), message)
                self.resets_at = reset_time(message, datetime.now())
                self.finished = True
            case {"type": "turn.completed"}:
                self.carry_on()
                usage = event.get("usage")
                cached = count(usage, "cached_input_tokens")
                fresh = max(count(usage, "input_tokens") - cached, 0)
                self.usage = Usage(fresh, cached, count(usage, "output_tokens"))
                self.finished = True


def reset_time(message: str, now: datetime) -> float | None:
    """Codex gives local time, cut to the minute, with a date unless it is today."""
    if found := _RESET.search(message):
        day, year, clock = found.groups()
        with suppress(ValueError):
            date = datetime.strptime(f"{day} {year}", "%b %d %Y") if day else now
            moment = datetime.combine(date, datetime.strptime(clock, "%I:%M %p").time())
            return (moment + timedelta(minutes=1)).timestamp()
    return None
