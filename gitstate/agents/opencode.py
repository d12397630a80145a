"""OpenCode."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from gitstate.agents.accounts import account_by_provider, first_setting, read_settings, user_folder
from gitstate.agents.backend import ANSWER_LIMIT, Account, Cli, Launch, Reader, Request, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, field, number, text
from gitstate.model.usage import Usage

_RULES = "OPENCODE_PERMISSION"


class OpenCode(Cli):
    name = program = "opencode"
    install = "npm install -g opencode-ai"
    reports_causes = reports_tokens = reports_cost = model_decides_account = True

    def launch(self, request: Request) -> Launch:
        # A title saves the request that would invent one. Without --auto, a question ends the session.
        flags = "--format", "json", "--title", f"git grind: {request.role}", "--auto", *model_flag(request)
        argv = [self.executable, "run", *flags, "--print-logs", "--log-level", "ERROR"]
        if request.skip_permissions and not request.read_only:
            return Launch(argv, request.env)
        rules = _permissions(request)
        with suppress(KeyError, msgspec.DecodeError):
            rules = msgspec.json.decode(request.env[_RULES], type=dict[str, object]) | rules
        return Launch(argv, {**request.env, _RULES: msgspec.json.encode(rules).decode()})

    def reader(self) -> Reader:
        return _Reader()

    def account(self, env: Mapping[str, str], project: Path, model: str) -> Account:
        if not (model or env.get("OPENCODE_CONFIG") or env.get("OPENCODE_CONFIG_CONTENT")):
            folders = (
                project / ".opencode",
                project,
                user_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode",
            )
            names = "opencode.jsonc", "opencode.json"
            model = first_setting((folder / name for folder in folders for name in names), "model")
        logins = read_settings(user_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
        return account_by_provider(env, "OpenCode", model.partition("/")[0], logins)


def _permissions(request: Request) -> dict[str, object]:
    """The last rule that matches decides."""
    outside = {"*": "deny", **{f"{folder}/*": "allow" for folder in request.readable}}
    if not request.read_only:
        return {"external_directory": outside}
    reading = dict.fromkeys(("read", "grep", "glob", "list"), "allow")
    return {"*": "deny", "edit": "deny", "bash": "deny", **reading, "external_directory": outside}


class _Reader(EventReader):
    # It sleeps for as long as the provider asks, which can be hours.
    retry_seconds = 90.0
    retry_notice = re.compile(
        r'timestamp=.* message="stream error" .* small=false .* mode=primary error.error="(.*)"'
    )

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "step_start" or bool(text(event, "error", "name"))

    def read(self, event: Event) -> None:
        part = event.get("part")
        match event:
            case {"type": "step_start"} | {"type": "text", "part": {"synthetic": True}}:
                self.carry_on()
                self.answer = ""
            case {"type": "text"}:
                self.say(text(part, "text"))
                self.answer = f"{self.answer}\n{self.activity}".strip()[-ANSWER_LIMIT:]
            case {"type": "tool_use"}:
                self.show_tool(text(part, "tool"), field(part, "state", "input"))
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

    def is_working(self, pid: int) -> bool:
        """It reports a tool only once that has finished, but it starts each in a session of its own."""
        from gitstate.sandbox.process_tree import describe_tree

        return any(member.session != pid for member in describe_tree(pid))
