"""The adapter for the pi coding agent."""

import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.accounts import account_by_provider, first_setting, read_settings, user_folder
from gitstate.agents.backend import Account, Cli, Failure, Launch, Reader, Request, effort_flag, model_flag
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, field, number, text
from gitstate.agents.probe import Probe
from gitstate.model.usage import Usage
from gitstate.sandbox.policy import Access

# The provider SDKs inside it sleep for as long as the provider asks, and say so only when logging.
_LOG_RETRIES = {"OPENAI_LOG": "info", "ANTHROPIC_LOG": "info"}
_SETTINGS = """
    settings.json models.json mcp.json AGENTS.md SYSTEM.md APPEND_SYSTEM.md extensions skills prompts
"""


class Pi(Cli):
    """Runs sessions with `pi -p`, and reads its JSON events. The model's provider decides who pays."""

    name = program = "pi"
    install = "npm install -g @earendil-works/pi-coding-agent"
    reports_causes = reports_tokens = reports_cost = model_decides_account = True

    def __init__(self, executable: str) -> None:
        super().__init__(executable)
        self._help = ""

    def launch(self, request: Request) -> Launch:
        argv = [self.executable, "-p", "--mode", "json", *model_flag(request)]
        if request.read_only:
            # --tools leaves MCP tools on, and the change under review may add an extension.
            argv += ["--tools", "read,grep,find,ls", *self._known(request, "--no-mcp", "--no-approve")]
        elif (request.is_confined or request.skip_permissions) and _may_trust_project(request):
            argv += self._known(request, "--approve")
        has_max = request.effort == "max" and self._known(request, "xhigh, max")
        argv += effort_flag(request, "--thinking", highest="max" if has_max else "xhigh")
        return Launch(argv, {**_LOG_RETRIES, **request.env})

    def _known(self, request: Request, *words: str) -> list[str]:
        """Those that its help has. Versions under its old name lack some flags, and fail on them."""
        if not self._help:
            reply = Probe(request.env, request.cwd, request.confinement).ask(
                self.executable, "--no-extensions", "--help"
            )
            if reply.code:  # Better a session that fails than a reviewer without its limits.
                return list(words)
            self._help = reply.output
        return [word for word in words if word in self._help]

    def reader(self) -> Reader:
        return _Reader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        folder = _folder(env)
        settings = [read_settings(folder / name) for name in ("models.json", "auth.json", "mcp.json")]
        # A key is given as itself, or as the name of a variable, with or without a dollar sign.
        keys = list(needs.texts_in(settings, "apiKey", "key", "headers", "env"))
        names = (name for name in (*keys, *needs.references(keys)) if name in env)
        sessions = env.get("PI_CODING_AGENT_SESSION_DIR")
        return needs.together(
            needs.own_folder(folder, _SETTINGS),
            needs.own_folder(Path(sessions)) if sessions else Access(),
            needs.installation(env, self.executable),
            needs.variables("PI_.*", names),
            needs.any_provider(env, _provider(model, folder)),
        )

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        folder = _folder(probe.env)
        # Not every session gets the project's settings, so it is a subscription only if it is one both ways.
        providers = _provider(model, project / ".pi", folder), _provider(model, folder)
        logins = read_settings(folder / "auth.json")
        accounts = (account_by_provider(probe.env, "pi", provider, logins) for provider in providers)
        return min(accounts, key=lambda account: account.is_subscription)

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        """Asks the CLI for its models.

        It lists only the models that it has a login for. The probe does not see a project's extensions.
        """
        if (project / ".pi").exists():
            return ""
        is_logged_out = "No models available" in probe.ask(self.executable, "--list-models").output
        return "it has no login for any provider; run pi, and there /login" if is_logged_out else ""


def _folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")


def _may_trust_project(request: Request) -> bool:
    """Whether the project has settings or skills, and the user has not ruled out loading those."""
    if first_setting([_folder(request.env) / "settings.json"], "defaultProjectTrust") == "never":
        return False
    return any((request.cwd / name).exists() for name in (".pi", ".agents/skills"))


def _provider(model: str, *folders: Path) -> str:
    """A model's bare name may match any provider's."""
    if model:
        return model.partition("/")[0] if "/" in model else ""
    return first_setting((folder / "settings.json" for folder in folders), "defaultProvider")


class _Reader(EventReader):
    retry_seconds = 90.0
    retry_notice = re.compile(r"\[log_.* (failed with status \d+) .* retrying")

    @staticmethod
    def opens_with(event: Event) -> bool:
        return text(event, "type") == "session"

    def read(self, event: Event) -> None:
        match event:
            case {"type": "message_update"}:
                self.clear_failure()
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
            self.clear_failure()
            self.answer = "\n".join(filter(None, (text(block, "text") for block in blocks)))
            self.say(self.answer)
            self.finished = text(message, "stopReason") == "stop"
