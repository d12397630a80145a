"""The adapter for Google's Gemini CLI."""

import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.accounts import first_set, first_setting, unknown_login, user_folder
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
from gitstate.agents.events import Event, EventReader, count, text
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
            argv += ["--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"]
        return Launch(argv, request.env)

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
        method = _method(probe.env, project / ".gemini/settings.json")
        if method == "oauth-personal" or (not method and probe.env.get("GOOGLE_GENAI_USE_GCA") == "true"):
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
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json")
    return first_setting((system, *of_project, _folder(env) / "settings.json"), *_METHOD)


class _Reader(EventReader):
    retry_notice = re.compile(r"Attempt \d+ (failed.*)")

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
            case {"type": "tool_result"}:
                self.running_tools.discard(text(event, "tool_id"))
            case {"type": "result"}:
                self._read_stats(event.get("stats"))
                if event.get("status") == "success":
                    self.clear_failure()
                else:
                    message = text(event, "error", "message")
                    self.fail(classify(message), message)
                self.finished = True

    def close(self, code: int) -> None:
        super().close(code)
        if self.failure and code in _STATUSES:
            self.failure = classify(self.detail, _STATUSES[code])
        elif code == _NOT_LOGGED_IN:
            self.failure = Failure.login

    def _read_stats(self, stats: object) -> None:
        self.usage = Usage(count(stats, "input"), count(stats, "cached"), count(stats, "output_tokens"))
        match stats:
            # With the model left to it, it routes among several.
            case {"models": dict(models)} if models:
                self.model = max(models, key=lambda model: count(models[model], "total_tokens"))
