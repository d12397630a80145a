"""Command lines of taskgrind, tao and taskman: each is put into our words, or refused with its equivalent.

This is loaded only for a line that is not already ours.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

import click

from gitstate.errors import UsageError
from gitstate.settings import SETTINGS, switch


class Instead(NamedTuple):
    """The refusal of something that is not carried over: what to use in its place."""

    advice: str


COMMANDS: dict[str, str | Instead] = {
    "queue start": "run",
    "edit remove": "slice remove",
    "edit skip": "slice skip",
    "edit move": "slice move",
    "slice-complete": "slice complete",
    "slice-blocked": "slice block",
    "version": "--version",
    **dict.fromkeys(("remove", "rm"), Instead("Take its entry out of TASKS.md, or: git grind delete ID")),
    "repo config": Instead(
        "`git grind config` shows the settings. For pull requests: git config grind.land pull-request"
    ),
    "update": Instead("Upgrade with the tool that installed it, as in: pipx upgrade git-grind"),
}
_NO_PLAN_FOLDER = Instead("A plan belongs to a task, as in: git grind slice complete ID SLICE --notes TEXT")
_FILLED_IN = Instead("A run fills in each session's prompt, so give it there: git grind run -h")
OPTIONS: dict[tuple[str, str], str | Instead] = {
    ("", "--db"): Instead("Tasks are kept in the repository's refs, so leave it out."),
    ("", "--host"): Instead("It is for the board: git grind web --host HOST"),
    ("", "--port"): Instead("It is for the board: git grind web --port PORT"),
    ("", "--web"): Instead("The board is a command of its own: git grind web"),
    ("run", "--max-parallel"): "--jobs",
    ("run", "--active"): "",
    ("run", "--no-push"): "--land=local",
    ("run", "--rotate-backends"): Instead("Name the agents to change to, as in: --fallback codex,gemini"),
    ("run", "--target-repo"): Instead("Start a run in each repository: git grind run PATH"),
    ("run", "--from-prompt"): Instead("Give settings as flags; they are listed by: git grind run -h"),
    ("run", "--supervise"): Instead("To have a program called when a run fails: --notify-command CMD"),
    ("list", "--active"): "",
    ("delete", "--force"): "",
    ("commit", "--repo-root"): "--git-dir",
    ("monitor", "--show-invalid"): Instead("No invalid plan is stored. To look for damage: git grind fsck"),
    ("merge", "--restart"): Instead("A batch keeps no state, so each starts afresh: git grind merge --all"),
    ("merge", "--auto-eject"): Instead("A task that breaks a batch always leaves it: git grind merge --all"),
    ("init", "--slug"): Instead("There is no plan folder to make. To start a task: git grind add TITLE"),
    ("slice complete", "--slice-id"): "--slice",
    ("slice complete", "--commit-proposal-file"): "--proposal-file",
    ("slice complete", "--plan-dir"): _NO_PLAN_FOLDER,
    ("slice complete", "--notes-file"): Instead("Give the notes as text: --notes TEXT"),
    ("slice complete", "--verification-results-file"): Instead("We run the checks, so leave it out."),
    ("slice block", "--slice-id"): "--slice",
    ("slice block", "--plan-dir"): Instead(
        "A plan belongs to a task, as in: git grind slice block ID SLICE --reason TEXT"
    ),
    ("prompt", "--plan-dir"): Instead("A plan belongs to a task. To work it: git grind run ID"),
    ("prompt", "--commit-policy"): _FILLED_IN,
    ("prompt", "--execution-mode"): _FILLED_IN,
    ("prompt", "--commit"): Instead("To have work left uncommitted: git grind run --commit-policy none"),
}
"""By command, or for every command. An empty replacement is for what happens here without being asked for."""

_TASKGRINDS_FLAGS = """--backend --model --skill --prompt --dry-run --preflight --resume --no-push
    --rotate-backends --target-repo --from-prompt --supervise"""
_TAKE_A_VALUE = {setting.flag for setting in SETTINGS.values() if setting.parse is not switch}
_TAKE_A_VALUE |= {"-j", "--db", "--host", "--port", "--log-level", "--log-format", "--git-dir"}


def with_our_command(args: list[str], full_name: Callable[[str], str]) -> list[str]:
    """The same line, starting with a command of ours if it stands for one.

    `full_name` gives the command that a word names, or nothing.
    """
    first = args[0]
    name = full_name(first) or first
    for length in 2, 1:
        theirs = " ".join((name, *args[1:length]))
        if len(args) >= length and theirs in COMMANDS and not (name == "edit" and _names_no_slice(args)):
            ours = COMMANDS[theirs]
            if isinstance(ours, Instead):
                raise UsageError(f"there is no command {theirs!r} here. {ours.advice}")
            return [*ours.split(), *args[length:]]
    if not first.startswith("-"):
        starts_a_run = not full_name(first) and (is_hours(first) or is_repository(first))
        return ["run", *args] if starts_a_run else args
    start = next(_bare_words(args), len(args))
    flag, word = first.partition("=")[0], "".join(args[start : start + 1])
    is_taskgrinds = flag in _TASKGRINDS_FLAGS.split()
    if full_name(word) and not (is_taskgrinds and is_repository(word)):  # Options came before their command.
        end = next((n for n in range(start, len(args)) if args[n].startswith("-")), len(args))
        return with_our_command([*args[start:end], *args[:start], *args[end:]], full_name)
    if "--web" in args:
        return ["web", *(word for word in args if word != "--web")]
    if is_taskgrinds:
        return ["run", *args]
    if isinstance(ours := OPTIONS.get(("", flag), ""), Instead):
        raise _refusal(flag, ours)
    if flag in ("-j", "--detach") or any(flag in (x.flag, x.off_flag) for x in SETTINGS.values()):
        raise UsageError(f"{flag} needs a command: git grind run {shlex.join(args)}")
    return args


def with_our_options(ctx: click.Context, command: str, args: list[str]) -> list[str]:
    """The same arguments, with other tools' flags and every `--switch=false` put into our words."""
    command = "run" if command == "note run" else command
    options = [option for option in ctx.command.get_params(ctx) if isinstance(option, click.Option)]
    known = {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}
    rest, words = list(args), list[str]()
    while rest and rest[0] != "--":
        flag, equals, value = rest.pop(0).partition("=")
        ours = flag if flag in known else OPTIONS.get((command, flag), OPTIONS.get(("", flag), flag))
        if isinstance(ours, Instead):
            raise _refusal(flag, ours)
        option = known.get(ours)
        if ours == flag and not option:
            words.append(flag + equals + value)
        elif option and not option.is_flag:
            words += [ours + equals + value] if equals or not rest else [ours, rest.pop(0)]
        elif not equals or _is_on(flag, value):
            words += [ours] if ours else []
        elif option:
            words += (option.opts if ours in option.secondary_opts else option.secondary_opts)[:1]
    return words + rest


def is_hours(word: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d*)?|\.\d+", word))


def is_repository(word: str) -> bool:
    """Only the top of one counts, so that a mistyped command that names a folder starts no run."""
    return bool(word) and os.path.exists(os.path.join(word, ".git"))


def _names_no_slice(args: list[str]) -> bool:
    """Our `edit` takes one word, which may be the id `move`. A second can only be tao's plan."""
    return len(args) < 3 or args[2].startswith("-")


def _bare_words(args: list[str]) -> Iterator[int]:
    """The places of the words that are neither options nor their values."""
    for number, word in enumerate(args):
        if not word.startswith("-") and not (number and args[number - 1] in _TAKE_A_VALUE):
            yield number


def _is_on(flag: str, value: str) -> bool:
    try:
        return switch(value)
    except ValueError as expected:
        raise UsageError(f"{flag} is {value!r}; expected {expected}") from None


def _refusal(flag: str, instead: Instead) -> UsageError:
    return UsageError(f"there is no option {flag} here. {instead.advice}")
