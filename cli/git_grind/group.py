"""The commands, grouped by purpose. Each is imported only when it is called."""

from importlib import import_module
from itertools import takewhile
from keyword import iskeyword

import click

from git_grind.output import Group, full_name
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
# Other tools have subcommands of these that go by other names here.
_SHARED_WITH_OTHER_TOOLS = "queue", "edit", "repo"
_WORDS_OF_SHARED = {"--json": 1, "--md": 1, "--log-level": 2, "--log-format": 2, "--git-dir": 2}


def _leading_shared_options(args: list[str]) -> tuple[list[str], list[str]]:
    """Those that every command takes may also come before it, as they do in taskman."""
    taken = 0
    while taken < len(args) and (option := args[taken].partition("="))[0] in _WORDS_OF_SHARED:
        taken += 1 if option[1] else _WORDS_OF_SHARED[option[0]]
    return args[:taken], args[taken:]


def _full_name(word: str) -> str:
    return _ALIASES.get(word) or full_name(word, _NAMES)


class Grind(Group):
    """The top-level group. It imports a command only on use, and its help lists them by purpose."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        shared, args = _leading_shared_options(args)
        if not args:
            return super().parse_args(ctx, ["status", *shared] if shared else [])
        if (args[0] not in _NAMES or args[0] in _SHARED_WITH_OTHER_TOOLS) and not ctx.resilient_parsing:
            from git_grind.other_tools import with_our_command

            args = with_our_command(args, _full_name)
        if not args[0].startswith("-"):
            words = list(takewhile(lambda word: not word.startswith("-"), args))
            args = [*words, *shared, *args[len(words) :]]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def full_name(self, ctx: click.Context, word: str) -> str:
        return _full_name(word)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in _MODULE_OF:
            function = f"{name}_" if iskeyword(name) else name.replace("-", "_")
            command: click.Command = getattr(
                import_module(f"git_grind.commands.{_MODULE_OF[name]}"), function
            )
            return command
        from git_grind.actions import command_for

        return command_for(name)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from git_grind.help_pages import write_overview

        write_overview(ctx, formatter)


@click.group(
    cls=Grind,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "--version", "-V", message="git grind %(version)s")
@click.pass_context
def grind(ctx: click.Context) -> None:
    """Coding agents work your tasks, and only verified, reviewed commits land."""
    if ctx.invoked_subcommand is None:
        from git_grind.welcome import welcome

        welcome(ctx)
