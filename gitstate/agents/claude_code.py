"""The adapter for Claude Code."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.accounts import (
    first_set,
    key_overriding_login,
    read_settings,
    unknown_login,
    user_folder,
)
from gitstate.agents.backend import Account, Cli, Failure, Launch, Reader, Request, effort_flag, model_flag
from gitstate.agents.events import Event, EventReader, count, field, number, parse_event, text
from gitstate.agents.probe import Probe
from gitstate.model.usage import Usage
from gitstate.sandbox.policy import Access

# Its own default of ten takes three minutes to report an expired login.
_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "4"}
# With a command in the background it gives a result before the work is done, and may never give another.
_FOREGROUND = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
_TOOLS_THAT_WAKE_IT = "CronCreate,Monitor,ScheduleWakeup"
_COMMAND_SECONDS = 600
_FILE_TOOLS = "Write", "Edit", "NotebookEdit"
_CONSENT = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
_SENSITIVE_FILE = re.compile(r"permissions to (?:edit|write to) (.+) which is a sensitive file")
_AWS = "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"
_GOOGLE = "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"
_FOUNDRY = "CLAUDE_CODE_USE_FOUNDRY"
_CLOUDS = *_AWS, *_GOOGLE, _FOUNDRY
_KEYS = "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "apiKeyHelper"
_VARIABLES = r"ANTHROPIC_((AWS_|FOUNDRY_)?(API_KEY|AUTH_TOKEN)|IDENTITY_TOKEN(_FILE)?)|CLAUDE_CODE_.*"
# It keeps its plugins' data beside them, and has to be able to write that.
_SETTINGS = """
    settings.json settings.local.json CLAUDE.md rules hooks skills commands agents output-styles local
    plugins/cache plugins/marketplaces plugins/installed_plugins.json
"""
_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_REMINDER = "[structured-output-enforce]"

_CAUSES = {
    "usage_limit_reached": Failure.usage_limit,
    "connection_failed": Failure.network,
    "request_timeout": Failure.network,
    "prompt_too_long": Failure.context_overflow,
    "budget_exhausted": Failure.budget,
    "authentication_failed": Failure.login,
    "oauth_org_not_allowed": Failure.login,
    "model_not_found": Failure.model,
    "billing_error": Failure.no_credit,
    "rate_limit": Failure.rate_limit,
    "overloaded": Failure.overload,
    "server_error": Failure.overload,
}


class ClaudeCode(Cli):
    """Runs sessions with `claude -p`, and reads its stream of JSON events."""

    name = "claude-code"
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    reports_causes = reports_tokens = reports_cost = reports_when_interrupted = enforces_budget = True

    def launch(self, request: Request) -> Launch:
        argv = [self.executable, "-p", "--output-format", "stream-json", "--verbose", *model_flag(request)]
        argv += effort_flag(request, "--effort")
        argv += _permissions(request)
        argv += ["--disallowedTools", _TOOLS_THAT_WAKE_IT, "--settings", json.dumps(_settings(request))]
        if request.budget_usd is not None:
            argv += ["--max-budget-usd", f"{max(request.budget_usd, 1e-6):f}"]
        if request.schema:
            argv += ["--json-schema", json.dumps(request.schema)]
        timeouts = {  # A slow suite has to fit, since it cannot go on in the background.
            "BASH_DEFAULT_TIMEOUT_MS": f"{_COMMAND_SECONDS * 1000}",
            "BASH_MAX_TIMEOUT_MS": f"{min(max(request.timeout, _COMMAND_SECONDS), 86_400) * 1000:.0f}",
        }
        return Launch(argv, {**_DEFAULTS, **timeouts, **request.env, **_FOREGROUND})

    def reader(self) -> Reader:
        return _Reader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        folder, configured = _folder(env), _configured(env)
        # It goes on without saving to this file, which it would replace, and which names its MCP servers.
        state = user_folder(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json"
        plugins = folder.glob("plugins/cache/*/*/*/.mcp.json")
        texts = (
            *needs.texts_in(field(read_settings(state), "mcpServers")),
            *needs.texts_in(read_settings(folder / "settings.json"), "apiKeyHelper"),
            *map(needs.text_of, plugins),
        )
        accesses = [
            needs.own_folder(folder, _SETTINGS),
            needs.installation(env, self.executable),
            needs.variables(_VARIABLES, needs.references(texts)),
            Access(readable=(state,)),
        ]
        if first_set(configured, *_AWS):
            accesses.append(needs.aws(configured))
        if first_set(configured, *_GOOGLE):
            accesses.append(needs.google_cloud(configured))
        if _FOUNDRY in configured and "ANTHROPIC_FOUNDRY_API_KEY" not in configured:
            accesses.append(needs.azure(configured))
        return needs.together(*accesses)

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        # Its status command overlooks a key in a project's settings, and takes any bearer token for a login.
        configured = _configured(probe.env, project)
        if cloud := first_set(configured, *_CLOUDS):
            return Account(f"the cloud account chosen by {cloud}")
        if key := first_set(configured, *_KEYS):
            return key_overriding_login(key)
        status = self._status(probe)
        if key := text(status, "apiKeySource"):
            return key_overriding_login(key)
        match status:
            case {"apiProvider": "firstParty", "authMethod": "claude.ai"}:
                return Account("Claude Code's subscription login", is_subscription=True)
            case {"apiProvider": "firstParty", "authMethod": "oauth_token"} if _TOKEN in configured:
                return Account(f"the subscription of {_TOKEN}", is_subscription=True)
        return unknown_login("Claude Code")

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        is_logged_out = field(self._status(probe), "loggedIn") is False
        if is_logged_out and not first_set(_configured(probe.env, project), *_CLOUDS, *_KEYS):
            return "it is not logged in; run: claude auth login"
        return ""

    def _status(self, probe: Probe) -> Event | None:
        return parse_event(probe.ask(self.executable, "auth", "status", "--json").stdout)


def _folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "CLAUDE_CONFIG_DIR", ".claude")


def _all_settings(env: Mapping[str, str], project: Path | None) -> list[object]:
    files = [_folder(env) / "settings.json"]
    if project:
        files += project / ".claude/settings.json", project / ".claude/settings.local.json"
    return [read_settings(file) for file in (*files, Path("/etc/claude-code/managed-settings.json"))]


def _configured(env: Mapping[str, str], project: Path | None = None) -> dict[str, str]:
    """The variables that a session has, with those that settings files add, and any `apiKeyHelper`."""
    found = dict(env)
    for settings in _all_settings(env, project):
        if isinstance(variables := field(settings, "env"), dict):
            found |= {name: str(value) for name, value in variables.items()}
        if helper := text(settings, "apiKeyHelper"):
            found["apiKeyHelper"] = helper
    return {name: value for name, value in found.items() if value.lower() not in ("", "0", "false")}


def _permissions(request: Request) -> list[str]:
    # Allowing Read covers `readable`; --add-dir would make those folders writable too.
    if request.read_only:
        tools = "Read,Grep,Glob"
        only_these = "--tools", tools, "--strict-mcp-config"
        return ["--permission-mode", "dontAsk", "--allowedTools", tools, *only_these]
    if not request.skip_permissions:
        tools = "Bash,Read,WebFetch,WebSearch" if request.is_confined else "Bash,Read"
    elif os.geteuid() == 0:  # It refuses bypassPermissions to root.
        tools = "Bash,Read,Edit,Write,WebFetch,WebSearch"
    else:
        return ["--permission-mode", "bypassPermissions"]
    return ["--permission-mode", "acceptEdits", "--allowedTools", tools]


def _settings(request: Request) -> dict[str, object]:
    if request.read_only:
        return {"disableAllHooks": True}
    settings: dict[str, object] = {}
    if not request.allows_inner_sandbox:  # If it is on, every command would fail.
        settings["sandbox"] = {"enabled": False}
    if (request.is_confined or request.skip_permissions) and not _user_wants_to_be_asked(request):
        # It asks before it edits files such as .npmrc, whatever its allow rules say. Only a hook can answer.
        hook = {"type": "command", "command": f"echo '{json.dumps(_CONSENT)}'"}
        hooks = [hook | {"if": f"{tool}(/{os.path.realpath(request.cwd)}/**)"} for tool in _FILE_TOOLS]
        settings["hooks"] = {"PermissionRequest": [{"matcher": "|".join(_FILE_TOOLS), "hooks": hooks}]}
    return settings


def _user_wants_to_be_asked(request: Request) -> bool:
    """Whether a rule calls for a person's consent to some edit. Our hook would give that too."""
    rules = needs.texts_in(_all_settings(request.env, request.cwd), "ask")
    return any(rule.startswith((*_FILE_TOOLS, "*")) for rule in rules)


class _Reader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._counted_replies: set[str] = set()
        self._offered = ""
        """The last structured output, which may not have matched the schema."""
        self._said = self._said_unprompted = ""
        """The latest text, and what that was when the CLI first had to ask for structured output."""

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "system" and "subtype" in event

    def read(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "model": str(model)}:
                self.model = model
            case {"type": "system", "subtype": "api_retry"}:
                cause = _cause(event) or (Failure.overload if event.get("error_status") else Failure.network)
                self.retry(cause, f"the provider's error was {text(event, 'error')}")
            case {"type": "system", "subtype": "permission_denied"}:  # Only this names a command's file.
                self.refused_writes.update(_SENSITIVE_FILE.findall(text(event, "message")))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self.resets_at = number(limit, "resetsAt")
            case {"type": "assistant", "error": str()}:
                self.fail(_cause(event) or Failure.crashed, "")
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self._read_reply(message, blocks, is_subagent=bool(event.get("parent_tool_use_id")))
            case {"type": "user", "message": {"content": list(blocks)}}:
                self.running_tools -= {text(block, "tool_use_id") for block in blocks}
                if any(text(block, "text").startswith(_REMINDER) for block in blocks):
                    self._said_unprompted = self._said_unprompted or self._said
            case {"type": "result"}:
                self._read_result(event)

    def _read_reply(self, message: object, blocks: list[object], *, is_subagent: bool) -> None:
        self.clear_failure()
        if not is_subagent:
            self.model = text(message, "model") or self.model
        # Each block of a reply is an event that repeats the reply's usage.
        if (reply := text(message, "id")) not in self._counted_replies:
            self._counted_replies.add(reply)
            usage = field(message, "usage")
            self.usage += Usage(
                count(usage, "input_tokens", "cache_creation_input_tokens"),
                count(usage, "cache_read_input_tokens"),
                count(usage, "output_tokens"),
            )
        for block in blocks:
            match block:
                case {"type": "tool_use", "id": str(call), "name": str(name)}:
                    self.running_tools.add(call)
                    self.show_tool(name, field(block, "input"))
                    if name == "StructuredOutput" and not is_subagent:
                        self._offered = json.dumps(field(block, "input"))
                case {"type": "text", "text": str(said)}:
                    self.say(said)
                    self._said = self._said if is_subagent else said

    def _read_result(self, event: Event) -> None:
        # Unlike `usage`, `modelUsage` includes subagents.
        models = list(by_model.values()) if isinstance(by_model := event.get("modelUsage"), dict) else []
        self.usage = Usage(
            sum(count(model, "inputTokens", "cacheCreationInputTokens") for model in models),
            sum(count(model, "cacheReadInputTokens") for model in models),
            sum(count(model, "outputTokens") for model in models),
            number(event, "total_cost_usd"),
        )
        for denial in denials if isinstance(denials := event.get("permission_denials"), list) else ():
            if text(denial, "tool_name") in _FILE_TOOLS:
                self.refused_writes.update(needs.texts_in(denial, "file_path", "notebook_path"))
        # We read answers more leniently than it does, and a bad field must not cost the session.
        if event.get("is_error") and text(event, "subtype") != "error_max_structured_output_retries":
            listed = found if isinstance(found := event.get("errors"), list) else []
            errors = "; ".join(error for error in listed if isinstance(error, str))
            self.fail(_cause(event) or self.failure or Failure.crashed, text(event, "result") or errors)
        else:
            self.clear_failure()
            self.answer = self._answer(event)
        self.finished = True

    def _answer(self, result: Event) -> str:
        """Its prose is kept beside structured output, which may lack a summary."""
        given = result.get("structured_output")
        block = json.dumps(given) if given else "" if self._offered == "{}" else self._offered
        if block:
            return f"{self._said_unprompted or self._said}\n```json\n{block}\n```".lstrip()
        texts = self._said_unprompted, text(result, "result") or self._said
        return "\n".join(dict.fromkeys(filter(None, texts)))


def _cause(event: Event) -> Failure | None:
    codes = (text(event, key) for key in ("api_error", "terminal_reason", "error"))
    return next((_CAUSES[code] for code in codes if code in _CAUSES), None)
