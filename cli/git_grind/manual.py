"""The man page, made from the commands: `python -m git_grind.manual > man/git-grind.1`."""

import inspect
from collections.abc import Iterator, Sequence

import click

from git_grind.group import PURPOSES, grind
from git_grind.help_pages import examples, option_groups
from git_grind.output import Command

_EXIT_CODES = {
    "0": "Fine.",
    "1": "Refused or failed.",
    "2": "Wrong usage.",
    "3": "A run ended in order, but blocked a task after failures.",
    "130, 143": "Ended by SIGINT or SIGTERM.",
}
_CONVENTIONS = (
    "A command may be shortened to any unambiguous prefix, and so may a task's id."
    " For another repository, use git -C PATH grind.",
    "A setting is read from its flag, its TG_* variable, git config, the tracked .grind/config, then its"
    " default. git grind config lists them all.",
)


def man_page() -> str:
    root = click.Context(grind, info_name="git grind", **grind.context_settings)
    shared = Command("shared").params
    lines = [
        '.TH GIT-GRIND 1 "" "git grind" "Git Manual"',
        ".nh\n.ad l",
        ".SH NAME\ngit-grind \\- have coding agents work a task queue, and land only verified work",
        ".SH SYNOPSIS\n.B git grind\n.I COMMAND\n[OPTIONS]",
        ".SH DESCRIPTION",
        *_paragraphs("\n\n".join((grind.help or "", *_CONVENTIONS))),
        '.SH "COMMON OPTIONS"',
        *_options(root, shared),
    ]
    for purpose, names in PURPOSES.items():
        lines.append(f'.SH "{purpose.upper()}"')
        for name in names.split():
            lines += _command(root, grind, name)
    lines += ['.SH "EXIT STATUS"', *(_entry(*entry) for entry in _EXIT_CODES.items())]
    return "\n".join((*lines, '.SH "SEE ALSO"', ".BR git (1)", ""))


def _command(parent: click.Context, group: click.Group, name: str) -> Iterator[str]:
    command = group.get_command(parent, name)
    if command is None:
        raise LookupError(f"{name} is listed, but is no command")
    if command.hidden:
        return
    ctx = click.Context(command, parent, name)
    usage = " ".join((ctx.command_path, *command.collect_usage_pieces(ctx))).replace(" [OPTIONS]", "")
    yield f".SS {_escaped(usage)}"
    yield from _paragraphs(command.help or "")
    if isinstance(command, click.Group):
        for word in command.list_commands(ctx):
            yield from _command(ctx, command, word)
        return
    yield from _paragraphs("\b\n" + "\n".join(f"$ {example}" for example in examples(ctx)))
    for heading, options in option_groups(ctx).items():
        if heading not in ("Options", "Output"):
            yield f".PP\n\\fI{heading}\\fR"
        if heading != "Output":  # These are the common options.
            yield from _options(ctx, options)


def _options(ctx: click.Context, parameters: Sequence[click.Parameter]) -> list[str]:
    options = (parameter for parameter in parameters if isinstance(parameter, click.Option))
    return [_entry(*record) for option in options if (record := option.get_help_record(ctx))]


def _entry(term: str, text: str) -> str:
    return f".TP\n\\fB{_escaped(term)}\\fR\n{_escaped(text)}".rstrip()


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in inspect.cleandoc(text).split("\n\n"):
        # Click's mark for lines that must not be wrapped.
        if paragraph.startswith("\b\n"):
            yield "\n".join((".PP\n.nf", *map(_escaped, paragraph[2:].split("\n")), ".fi"))
        else:
            yield f".PP\n{_escaped(' '.join(paragraph.split()))}"


def _escaped(text: str) -> str:
    replacements = {"\\": "\\e", "-": "\\-", "'": "\\(aq", '"': "\\(dq", "`": "\\(ga", "~": "\\(ti"}
    text = "".join(replacements.get(c, c) if c.isascii() else f"\\[u{ord(c):04X}]" for c in text)
    return f"\\&{text}" if text.startswith(".") else text


if __name__ == "__main__":
    click.echo(man_page(), nl=False)
