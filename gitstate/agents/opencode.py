"""The adapter for OpenCode."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from gitstate.agents import needs
from gitstate.agents.accounts import account_by_provider, read_settings, user_folder, without_comments
from gitstate.agents.backend import (
    ANSWER_LIMIT,
    Account,
    Cli,
    Launch,
    Reader,
    Request,
    effort_flag,
    model_flag,
)
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, field, number, parse_event, patched_files, text
from gitstate.agents.probe import Probe
from gitstate.model.usage import Usage
from gitstate.sandbox.policy import Access

_RULES = "OPENCODE_PERMISSION"
_CONFIG_NAMES = "opencode.jsonc", "opencode.json"
_SETTINGS = """
    opencode.json opencode.jsonc config.json AGENTS.md plugin plugins tool tools skill skills
    agent agents command commands
"""
_REFERENCE = re.compile(r"\{env:(\w+)\}")
_REFUSAL = re.compile(r"The user (rejected permission|has specified a rule)")
_USAGE_OF_SUBAGENTS = """
    WITH RECURSIVE below(id) AS (
        SELECT id FROM session WHERE parent_id = ?
        UNION SELECT session.id FROM session JOIN below ON session.parent_id = below.id
    )
    SELECT tokens_input + tokens_cache_write, tokens_cache_read, tokens_output + tokens_reasoning, cost
    FROM session WHERE id IN below
"""


class OpenCode(Cli):
    """Runs sessions with `opencode run`, and reads its JSON events. The model's provider decides who pays."""

    name = program = "opencode"
    install = "npm install -g opencode-ai"
    reports_causes = reports_tokens = reports_cost = model_decides_account = True

    def launch(self, request: Request) -> Launch:
        # A title saves the request that would invent one. Without --auto, a question ends the session.
        flags = "--format", "json", "--title", f"git grind: {request.role}", "--auto", *model_flag(request)
        argv = [self.executable, "run", *flags, "--print-logs", "--log-level", "ERROR"]
        argv += effort_flag(request, "--variant")
        if request.skip_permissions and not request.read_only:
            return Launch(argv, request.env)
        rules = _permissions(request)
        with suppress(KeyError, msgspec.DecodeError):
            rules = msgspec.json.decode(request.env[_RULES], type=dict[str, object]) | rules
        return Launch(argv, {**request.env, _RULES: msgspec.json.encode(rules).decode()})

    def reader(self) -> Reader:
        return _Reader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        config = _config_folder(env)
        texts = (*map(needs.text_of, _config_files(env)), env.get("OPENCODE_CONFIG_CONTENT", ""))
        return needs.together(
            needs.own_folder(_data_folder(env)),
            needs.own_folder(user_folder(env, "XDG_STATE_HOME", ".local/state") / "opencode"),
            needs.own_folder(config, _SETTINGS),  # It installs its plugins' packages there.
            needs.installation(env, self.executable),
            needs.variables("OPENCODE_.*", (name for text in texts for name in _REFERENCE.findall(text))),
            needs.any_provider(env, _provider(env, model)),
        )

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        logins = read_settings(_data_folder(probe.env) / "auth.json")
        return account_by_provider(probe.env, "OpenCode", _provider(probe.env, model, project), logins)

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        """Asks the CLI for the provider's models.

        It lists only the providers that it can log in to. The probe does not see a project's own.
        """
        provider = _provider(probe.env, model)
        if not provider or any(file.exists() for file in _project_files(project)):
            return ""
        is_logged_out = "Provider not found" in probe.ask(self.executable, "models", provider).output
        return f"it has no login for {provider}; run: opencode auth login" if is_logged_out else ""


def _config_folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"


def _data_folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"


def _config_files(env: Mapping[str, str]) -> list[Path]:
    named = [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    return [*named, *(_config_folder(env) / name for name in _CONFIG_NAMES)]


def _project_files(project: Path) -> list[Path]:
    return [folder / name for folder in (project / ".opencode", project) for name in _CONFIG_NAMES]


def _provider(env: Mapping[str, str], model: str, project: Path | None = None) -> str:
    files = (*(_project_files(project) if project else ()), *_config_files(env))
    texts = (env.get("OPENCODE_CONFIG_CONTENT", ""), *map(needs.text_of, files))
    chosen = (text(parse_event(without_comments(settings.encode())), "model") for settings in texts)
    return (model or next(filter(None, chosen), "")).partition("/")[0]


def _permissions(request: Request) -> dict[str, object]:
    """The last rule that matches decides."""
    outside = {"*": "deny", **{f"{folder}/*": "allow" for folder in request.readable}}
    if not request.read_only:
        return {"external_directory": outside}
    reading = dict.fromkeys(("read", "grep", "glob", "list"), "allow")
    return {"*": "deny", "edit": "deny", "bash": "deny", **reading, "external_directory": outside}


def _files_to_write(call: object) -> list[str]:
    arguments = field(call, "state", "input")
    if text(call, "tool") in ("write", "edit"):
        return [text(arguments, "filePath")]
    return patched_files(text(arguments, "patchText"))


class _Reader(EventReader):
    # It sleeps for as long as the provider asks, which can be hours.
    retry_seconds = 90.0
    retry_notice = re.compile(
        r'timestamp=.* message="stream error" .* small=false .* mode=primary error.error="(.*)"'
    )

    def __init__(self) -> None:
        super().__init__()
        self._session = ""
        self._of_subagents = Usage()

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "step_start" or bool(text(event, "error", "name"))

    def read(self, event: Event) -> None:
        part = event.get("part")
        self._session = self._session or text(event, "sessionID")
        match event:
            case {"type": "step_start"} | {"type": "text", "part": {"synthetic": True}}:
                self.clear_failure()
                self.answer = ""
            case {"type": "text"}:
                self.say(text(part, "text"))
                self.answer = f"{self.answer}\n{self.activity}".strip()[-ANSWER_LIMIT:]
            case {"type": "tool_use"}:
                self.show_tool(text(part, "tool"), field(part, "state", "input"))
                if _REFUSAL.match(text(part, "state", "error")):
                    self.refused_writes.update(_files_to_write(part))
            case {"type": "step_finish"}:
                tokens, cache = field(part, "tokens"), field(part, "tokens", "cache")
                # A model with no listed price reports a cost of 0.
                self.usage += Usage(
                    count(tokens, "input") + count(cache, "write"),
                    count(cache, "read"),
                    count(tokens, "output", "reasoning"),
                    number(part, "cost") or None,
                )
                self.finished = text(part, "reason") == "stop"
            case {"type": "error", "error": {"name": str(name)} as error}:
                message, status = text(error, "data", "message"), number(error, "data", "statusCode")
                cause = classify(f"{name} {message} {text(error, 'data', 'responseBody')}", status)
                if name == "UnknownError":  # All that it says of a model that it does not know.
                    message += " Is the model one of `opencode models`?"
                self.fail(cause, message or name)

    def count_unreported(self, env: Mapping[str, str]) -> Usage:
        """It prints no step of a subagent, but keeps each one's totals in its database."""
        for file in filter(Path.is_file, _data_folder(env).glob("opencode*.db")) if self._session else ():
            address = f"{file.absolute().as_uri()}?mode=ro"
            with (
                suppress(sqlite3.Error, msgspec.ValidationError),
                closing(sqlite3.connect(address, timeout=0.5, uri=True)) as database,
            ):
                found = database.execute(_USAGE_OF_SUBAGENTS, (self._session,)).fetchall()
                if rows := msgspec.convert(found, list[tuple[int, int, int, float]]):
                    usages = (Usage(fresh, cached, out, cost or None) for fresh, cached, out, cost in rows)
                    self._of_subagents = sum(usages, Usage())
        return self._of_subagents

    def is_working(self, pid: int) -> bool:
        """Whether a tool is running.

        It reports a tool only once that has finished, but it starts each in a session of its own.
        """
        from gitstate.sandbox.process_tree import describe_tree

        return any(member.session != pid for member in describe_tree(pid))
