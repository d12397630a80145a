"""Google's Gemini CLI."""

import re
from collections.abc import Mapping

from gitstate.agents.accounts import first_set
from gitstate.agents.backend import ANSWER_LIMIT, Cli, Failure, Launch, Reader, Request, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, text
from gitstate.model.usage import Usage

_NOT_LOGGED_IN = 41
# It exits with the provider's HTTP status, of which an exit code keeps the low byte.
_STATUSES = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}


class Gemini(Cli):
    name = program = "gemini"
    install = "npm install -g @google/gemini-cli"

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

    def account(self, env: Mapping[str, str]) -> str:
        if key := first_set(env, "GEMINI_API_KEY", "GOOGLE_API_KEY"):
            return f"{key}, billed by the token, unless Gemini's settings select a login"
        return "Gemini's own login"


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
                self.carry_on()
                self.answer = self.activity = (self.answer + text(event, "content"))[-ANSWER_LIMIT:]
                self.narrate("fragment", text(event, "content"))
            case {"type": "tool_use"}:
                self.carry_on()
                self.answer = ""
                self.running_tools.add(text(event, "tool_id"))
                self.show_tool(text(event, "tool_name"), event.get("parameters"))
            case {"type": "tool_result"}:
                self.running_tools.discard(text(event, "tool_id"))
            case {"type": "result"}:
                self._read_stats(event.get("stats"))
                if event.get("status") == "success":
                    self.carry_on()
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
