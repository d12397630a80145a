"""Devin's CLI, as its manual describes it. It has no event stream, so usage and causes are unknown."""

from collections.abc import Mapping
from pathlib import Path

from gitstate.agents.backend import Account, Cli, Launch, Reader, Request, model_flag
from gitstate.agents.command import TextReader


class Devin(Cli):
    name = program = "devin"
    install = "see https://docs.devin.ai/cli"

    def launch(self, request: Request) -> Launch:
        # Every stricter mode asks before an edit or before a command, and nobody is there to answer.
        mode = "normal" if request.read_only else "dangerous"
        flags = "--permission-mode", mode, "--prompt-file", "/dev/stdin", *model_flag(request)
        return Launch([self.executable, *flags, "-p"], request.env)

    def reader(self) -> Reader:
        return TextReader()

    def account(self, env: Mapping[str, str], project: Path, model: str) -> Account:
        return Account("Devin's own login")
