"""Devin's CLI, as its manual describes it. It has no event stream, so usage and causes are unknown."""

from collections.abc import Mapping
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.accounts import first_set, user_folder
from gitstate.agents.backend import Account, Cli, Launch, Reader, Request, model_flag
from gitstate.agents.command import TextReader
from gitstate.agents.probe import Probe
from gitstate.sandbox.policy import Access


class Devin(Cli):
    """Runs sessions with `devin -p`, and takes what it prints as the answer."""

    name = program = "devin"
    install = "see https://docs.devin.ai/cli"
    takes_effort = False

    def launch(self, request: Request) -> Launch:
        # Every stricter mode asks before an edit or before a command, and nobody is there to answer.
        mode = "normal" if request.read_only else "dangerous"
        flags = "--permission-mode", mode, "--prompt-file", "/dev/stdin", *model_flag(request)
        trust = "--respect-workspace-trust", "false"  # It would refuse a folder that it has not seen.
        return Launch([self.executable, *flags, *trust, "-p"], request.env)

    def reader(self) -> Reader:
        return TextReader()

    def access(self, env: Mapping[str, str], model: str) -> Access:
        config = user_folder(env, "XDG_CONFIG_HOME", ".config") / "devin"
        settings = (needs.text_of(config / name) for name in ("config.json", "mcp_config.json"))
        return needs.together(
            needs.own_folder(config, "config.json mcp_config.json AGENTS.md skills agents"),
            needs.own_folder(user_folder(env, "XDG_DATA_HOME", ".local/share") / "devin", "cli/_versions"),
            needs.installation(env, self.executable),
            needs.variables(
                "(DEVIN|WINDSURF)_.*", needs.references(text.replace("${env:", "${") for text in settings)
            ),
        )

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        if first_set(probe.env, "DEVIN_API_KEY", "WINDSURF_API_KEY"):
            return ""
        is_logged_out = "not logged in" in probe.ask(self.executable, "auth", "status").output.lower()
        return "it is not logged in; run: devin auth login" if is_logged_out else ""

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        return Account("Devin's own login")
