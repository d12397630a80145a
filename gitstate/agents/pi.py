"""The pi coding agent."""

import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.agents.accounts import account_by_provider, first_setting, read_settings, user_folder
from gitstate.agents.backend import Account, Cli, Failure, Launch, Reader, Request, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, field, number, text
from gitstate.model.usage import Usage

# The provider SDKs inside it sleep for as long as the provider asks, and say so only when logging.
_LOG_RETRIES = {"OPENAI_LOG": "info", "ANTHROPIC_LOG": "info"}


class Pi(Cli):
    name = program = "pi"
    install = "npm install -g @mariozechner/pi-coding-agent"
    reports_causes = reports_tokens = reports_cost = model_decides_account = True

    def launch(self, request: Request) -> Launch:
        tools = ["--tools", "read,grep,find,ls"] if request.read_only else []
        return Launch(
            [self.executable, "-p", "--mode", "json", *tools, *model_flag(request)],
            {**_LOG_RETRIES, **request.env},
        )

    def reader(self) -> Reader:
        return _Reader()

    def account(self, env: Mapping[str, str], project: Path, model: str) -> Account:
        folder = user_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")
        files = project / ".pi/settings.json", folder / "settings.json"
        # A model's bare name may match any provider's.
        provider = model.rpartition("/")[0] if model else first_setting(files, "defaultProvider")
        return account_by_provider(env, "pi", provider, read_settings(folder / "auth.json"))


class _Reader(EventReader):
    retry_seconds = 90.0
    retry_notice = re.compile(r"\[log_.* (failed with status \d+) .* retrying")

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "session"

    def read(self, event: Event) -> None:
        match event:
            case {"type": "message_update"}:
                self.carry_on()
            case {
                "type": "message_end",
                "message": {"role": "assistant", "content": list(blocks)} as message,
            }:
                self._read_reply(message, blocks)
            case {"type": "tool_execution_start"}:
                self.running_tools.add(text(event, "toolCallId"))
                self.show_tool(text(event, "toolName"), event.get("args"))
            case {"type": "tool_execution_end"}:
                self.running_tools.discard(text(event, "toolCallId"))
            case {"type": "compaction_start", "reason": "overflow"}:
                self.fail(Failure.context_overflow, self.detail)

    def _read_reply(self, message: object, blocks: list[object]) -> None:
        usage = field(message, "usage")
        # A model with no listed price reports a cost of 0.
        self.usage += Usage(
            count(usage, "input", "cacheWrite"),
            count(usage, "cacheRead"),
            count(usage, "output"),
            number(usage, "cost", "total") or None,
        )
        self.model = "/".join(filter(None, (text(message, "provider"), text(message, "model"))))
        if error := text(message, "errorMessage"):
            self.retry(classify(error), error)
        else:
            self.carry_on()
            self.answer = "\n".join(filter(None, (text(block, "text") for block in blocks)))
            self.say(self.answer)
            self.finished = text(message, "stopReason") == "stop"
