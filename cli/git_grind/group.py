"""The commands, grouped by purpose. Each is imported only when it is called."""

from importlib import import_module
from itertools import takewhile
from keyword import iskeyword

import click

from gitstate import __version__

PURPOSES = {
    "Work the queue": "run status stop steer doctor",
    "See what happens": "monitor log web report insights lessons",
    "Tasks": "add create import accept list get next edit claim release unblocked reopen abandoned delete"
    " prune queue",
    "Your decisions": "answer approve reject open revert",
    "Gates": "verify review rework merge",
    "Notes and plans": "note plan validate staleness slice",
    "Report on work done outside a run": "specified implemented verified committed merged escalated"
    " specification implementation commit",
    "Share between machines": "init sync trust fsck",
    "Use from a chat": "mcp skill install-prompts prompt draft-prompt",
    "Set up and tidy": "config hooks repo workspace cleanup completion help",
}
# Any other command is made from the catalogue of actions.
_MODULES = {
    "run": "run",
    "status": "status",
    "operating": "steer doctor",
    "watching": "monitor log",
    "web": "web",
    "reporting": "report insights",
    "gates": "verify review rework",
    "merge": "merge",
    "lessons": "lessons",
    "revert": "revert",
    "by_hand": "open",
    "notes": "note",
    "planning": "plan",
    "importing": "import",
    "plans": "validate staleness",
    "queue": "queue",
    "commit": "commit",
    "sharing": "init sync trust fsck",
    "agents": "mcp skill",
    "prompts": "install-prompts prompt draft-prompt",
    "hooks": "hooks",
    "repos": "repo",
    "housekeeping": "workspace cleanup",
    "completion": "completion",
    "setup": "config help",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}
_NAMES = [name for names in PURPOSES.values() for name in names.split()]
# Short forms that a prefix would leave ambiguous, and the names that other tools use.
_ALIASES = {"n": "note", "l": "list", "st": "status", "show": "get"}
_WORDS_OF_SHARED = {"--json": 1, "--md": 1, "--log-level": 2, "--log-format": 2, "--git-dir": 2}
_HINTS = {
    "version": "Use: git grind --version",
    "update": "Upgrade it with the tool that installed it, such as pipx.",
    "--web": "Use: git grind web",
    "slice-complete": "Use: git grind slice complete",
    "slice-blocked": "Use: git grind slice block",
}


def _leading_shared_options(args: list[str]) -> tuple[list[str], list[str]]:
    """Those that every command takes may also come before it, as they do in taskman."""
    taken = 0
    while taken < len(args) and (option := args[taken].partition("="))[0] in _WORDS_OF_SHARED:
        taken += 1 if option[1] else _WORDS_OF_SHARED[option[0]]
    return args[:taken], args[taken:]


class Grind(click.Group):
    """The top-level group. It imports a command only on use, and its help lists them by purpose."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        shared, args = _leading_shared_options(args)
        first = "".join(args[:1])
        if first.startswith("--") and first not in ("--help", "--version") and not ctx.resilient_parsing:
            hint = _HINTS.get(first, "It goes after the command, as in: git grind list --all")
            raise click.UsageError(f"{first} is not an option here. {hint}")
        if args and not first.startswith("-"):
            words = list(takewhile(lambda word: not word.startswith("-"), args))
            args = [*words, *shared, *args[len(words) :]]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in _MODULE_OF:
            function = f"{name}_" if iskeyword(name) else name.replace("-", "_")
            command: click.Command = getattr(
                import_module(f"git_grind.commands.{_MODULE_OF[name]}"), function
            )
            return command
        from git_grind.actions import command_for

        return command_for(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = _ALIASES.get(args[0], args[0])
        if command := self.get_command(ctx, name):
            return name, command, args[1:]
        matches = [known for known in _NAMES if name and known.startswith(name)]
        if len(matches) == 1:
            return matches[0], self.get_command(ctx, matches[0]), args[1:]
        if ctx.resilient_parsing:
            return None, None, args
        from difflib import get_close_matches

        guesses = matches or get_close_matches(name, _NAMES)
        hint = _HINTS.get(name) or (
            f"Did you mean {' or '.join(guesses)}?" if guesses else "See: git grind help"
        )
        raise click.UsageError(f"{name!r} is {'ambiguous' if matches else 'not a command'}. {hint}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for purpose, names in PURPOSES.items():
            commands = [(name, command) for name in names.split() if (command := self.get_command(ctx, name))]
            with formatter.section(purpose):
                formatter.write_dl(
                    [(f"{name:15}", command.get_short_help_str(120)) for name, command in commands]
                )


@click.group(
    cls=Grind,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "--version", "-V", message="git grind %(version)s")
@click.pass_context
def grind(ctx: click.Context) -> None:
    """Write tasks in TASKS.md, run `git grind run`, and come back to verified, reviewed commits."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
