"""The adapter for Google's Gemini CLI."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.accounts import first_set, first_setting, unknown_login, user_folder, without_comments
from gitstate.agents.backend import (
    ANSWER_LIMIT,
    DETAIL_LIMIT,
    Account,
    Cli,
    Failure,
    Launch,
    Reader,
    Request,
    model_flag,
)
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, parse_event, text
from gitstate.agents.probe import Probe
from gitstate.model.text import flat
from gitstate.model.usage import Usage
from gitstate.sandbox.policy import Access

_SETTINGS = (
    "settings.json trustedFolders.json .env GEMINI.md extensions commands skills agents policies hooks"
)
_VARIABLES = "GEMINI_.*|GOOGLE_(API_KEY|CLOUD_ACCESS_TOKEN)"
_METHOD = "security", "auth", "selectedType"
_NOT_LOGGED_IN = 41
# With the lowest priority, so that any rule of the user's comes first.
_POLICY = b"""
[[rule]]
toolName = ["run_shell_command", "activate_skill"]
decision = "allow"
priority = 0
allowRedirection = true
allowCommandSubstitution = true
"""
_SIGNS_OF_GITHUB = "GITHUB_SHA", "SURFACE"
"""With either, its commands lose nearly every variable. Our sandbox has already taken out the credentials."""
_FILE_TOOLS = "write_file", "replace"
_REFUSAL = re.compile(r"denied by policy|requires user confirmation|Path not in workspace|Tool \S+ not found")
# It exits with the provider's HTTP status, of which an exit code keeps the low byte.
_STATUSES = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}


class Gemini(Cli):
    """Runs sessions with `gemini`, and reads its stream of JSON events. It reports no cost."""

    name = program = "gemini"
    install = "npm install -g @google/gemini-cli"
    reports_causes = reports_tokens = True
    takes_effort = False

    def launch(self, request: Request) -> Launch:
        argv = [self.executable, "--output-format", "stream-json", "--skip-trust", *model_flag(request)]
        for folder in request.readable:
            argv += ["--include-directories", str(folder)]
        if request.read_only:
            argv += ["--approval-mode", "default"]
        elif request.skip_permissions:
            argv += ["--approval-mode", "yolo"]
        else:
            argv += ["--approval-mode", "auto_edit", *_policies(request)]
        dropped = _SIGNS_OF_GITHUB if request.is_confined else ()
        env = {name: value for name, value in request.env.items() if name not in dropped}
        # It would drop an earlier message that starts like a command.
        if "@" not in request.prompt or request.prompt.lstrip().startswith(("/", "?")):
            return Launch(argv, env)
        return Launch([*argv, "--session-file", _as_conversation(request)], env, "Do as the text above says.")

    def reader(self) -> Reader:
        return _Reader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        folder = _folder(env)
        files = folder / "settings.json", *folder.glob("extensions/*/gemini-extension.json")
        method = _method(env)
        is_cloud = method == "vertex-ai" or (not method and env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true")
        return needs.together(
            needs.own_folder(folder, _SETTINGS),
            needs.installation(env, self.executable),
            needs.variables(_VARIABLES, needs.references(map(needs.text_of, files))),
            needs.google_cloud(env) if is_cloud else Access(),
        )

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        # The method in its settings comes before any variable.
        unset = "oauth-personal" if probe.env.get("GOOGLE_GENAI_USE_GCA") == "true" else ""
        # It reads a project's settings only in a folder that the user trusts, which a slot may not be.
        methods = _method(probe.env, project / ".gemini/settings.json"), _method(probe.env)
        if all((method or unset) == "oauth-personal" for method in methods):
            return Account("Gemini's Google login", is_subscription=True)
        if key := first_set(probe.env, "GEMINI_API_KEY", "GOOGLE_API_KEY"):
            return Account(f"{key}, billed by the token")
        return unknown_login("Gemini")

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        """Starts the CLI with no prompt.

        It has no status command, but it logs in before it finds that it has no prompt.
        """
        if first_setting([project / ".gemini/settings.json"], *_METHOD):
            return ""  # The probe does not see the project's settings.
        reply = probe.ask(self.executable, "--skip-trust")
        return flat(reply.output[-DETAIL_LIMIT:]) if reply.code == _NOT_LOGGED_IN else ""


def _folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "GEMINI_CLI_HOME", "") / ".gemini"


def _method(env: Mapping[str, str], *of_project: Path) -> str:
    return first_setting(_settings_files(env, *of_project), *_METHOD)


def _settings_files(env: Mapping[str, str], *of_project: Path) -> tuple[Path, ...]:
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json")
    return system, *of_project, _folder(env) / "settings.json"


def _policies(request: Request) -> list[str]:
    """The flag takes the place of the user's own policies, so those are named again."""
    files = _settings_files(request.env)
    settings = [parse_event(without_comments(needs.text_of(file).encode())) for file in files]
    own = list(needs.texts_in(settings, "policyPaths")) or [str(_folder(request.env) / "policies")]
    paths = *own, needs.hand_over(request, "policy.toml", _POLICY)
    return [word for path in paths for word in ("--policy", path)]


def _as_conversation(request: Request) -> str:
    """A file with the prompt as an earlier message, which reaches the model as it is.

    In a new message, it takes each @word for a file's name, and rewrites the text around it.
    """
    message = {"id": "prompt", "type": "user", "content": [{"text": request.prompt}]}
    records = {"sessionId": "prompt", "projectHash": "prompt"}, message
    return needs.hand_over(request, "prompt.jsonl", "".join(f"{json.dumps(x)}\n" for x in records).encode())


class _Reader(EventReader):
    retry_notice = re.compile(r"Attempt \d+ (failed.*)")

    def __init__(self) -> None:
        super().__init__()
        self._writes: dict[str, str] = {}
        """The file that each running tool is to write."""

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "init"

    def read(self, event: Event) -> None:
        match event:
            case {"type": "init"}:
                self.model = text(event, "model")
            case {"type": "message", "role": "assistant"}:
                self.clear_failure()
                self.answer = self.activity = (self.answer + text(event, "content"))[-ANSWER_LIMIT:]
                self.narrate("fragment", text(event, "content"))
            case {"type": "tool_use"}:
                self.clear_failure()
                self.answer = ""
                self.running_tools.add(text(event, "tool_id"))
                self.show_tool(text(event, "tool_name"), event.get("parameters"))
                if text(event, "tool_name") in _FILE_TOOLS:
                    self._writes[text(event, "tool_id")] = text(event, "parameters", "file_path")
            case {"type": "tool_result"}:
                self.running_tools.discard(text(event, "tool_id"))
                path = self._writes.pop(text(event, "tool_id"), "")
                if path and _REFUSAL.search(text(event, "error", "message")):
                    self.refused_writes.add(path)
            case {"type": "result"}:
                self._read_stats(event.get("stats"))
                if event.get("status") == "success":
                    self.clear_failure()
                else:
                    message = text(event, "error", "message")
                    self.fail(classify(message), message)
                self.finished = True

    def retry(self, failure: Failure, detail: str) -> None:
        """A notice's first line cannot tell a limit for each minute from a spent quota. The result can."""
        super().retry(Failure.rate_limit if failure is Failure.no_credit else failure, detail)

    def close(self, code: int) -> None:
        super().close(code)
        if self.failure and code in _STATUSES:
            self.failure = classify(self.detail, _STATUSES[code])
        elif code == _NOT_LOGGED_IN:
            self.failure = Failure.login

    def _read_stats(self, stats: object) -> None:
        # Only the total has the tokens spent on thinking.
        with_thinking = count(stats, "total_tokens") - count(stats, "input_tokens")
        output = max(count(stats, "output_tokens"), with_thinking)
        self.usage = Usage(count(stats, "input"), count(stats, "cached"), output)
        match stats:
            # With the model left to it, it routes among several.
            case {"models": dict(models)} if models:
                self.model = max(models, key=lambda model: count(models[model], "total_tokens"))
