"""What `-h` and `help` print: the commands of daily use, each one's examples, and its grouped options."""

from collections.abc import Mapping

import click

_BEGINNING = (
    ('git grind add "Fix the login crash"', "Write a task in TASKS.md."),
    ("git grind run", "Have agents work the queue, and walk away."),
    ("git grind status", "Come back, and see what landed."),
)
_DAILY = {
    "Give agents work": "add run stop doctor",
    "See what happens": "status list get log web",
    "Decide": "answer approve reject revert",
}
_MORE = (
    ("git grind help COMMAND", "A command's options, with an example."),
    ("git grind help --all", "Every command."),
    ("git grind --version", "The version."),
)
_TASK = "fix-login"
EXAMPLES = {
    "run": ("", "--jobs 4 --until 07:00 --budget 20", f"{_TASK} --land pull-request"),
    "stop": ("", "--now"),
    "steer": ('--prompt "Leave the payments code alone"', "--clear"),
    "doctor": ("--verbose",),
    "log": (f"--follow {_TASK}",),
    "web": ("", "--read-only"),
    "report": (f"{_TASK} --output report.md",),
    "add": ('"Fix the login crash"', '"Add a --version flag" --priority P1'),
    "create": ('--title "Fix the login crash" --ready',),
    "import": ("docs/prd.md",),
    "list": ("", "--state blocked"),
    "next": ("--claim",),
    "edit": (f"{_TASK} --priority P0",),
    "unblocked": (f'{_TASK} --reason "The test database is back"',),
    "reopen": (f'{_TASK} --reason "It still crashes on an empty password"',),
    "abandoned": (f'{_TASK} --reason "The page is going away"',),
    "queue add": (_TASK,),
    "queue stop": (_TASK,),
    "answer": (f'{_TASK} "Use PostgreSQL"',),
    "reject": (f'{_TASK} --reason "Keep the old error message"',),
    "revert": (_TASK, f'{_TASK} --redo --reason "It logs the password"'),
    "review": (_TASK, f"{_TASK} --run"),
    "rework": (f"{_TASK} --run",),
    "merge": (_TASK, "--all --dry-run"),
    "note create": ("Try a dark theme",),
    "note edit": ("dark-theme Try a dark theme for the editor",),
    "plan": (_TASK, f"{_TASK} --file plan.json"),
    "slice block": (f'{_TASK} 002-docs --reason "The wording is not settled"',),
    "slice complete": (f'{_TASK} 002-docs --notes "Described the new flag"',),
    "slice move": (f"{_TASK} 002-docs --before 001-flag",),
    "slice remove": (f"{_TASK} 002-docs",),
    "slice skip": (f"{_TASK} 002-docs",),
    "specified": (f'{_TASK} --plan "Check the token before it is used" --human-review',),
    "implemented": (f"{_TASK} --worktree . --branch {_TASK} --unit --agent-review",),
    "verified": (f"{_TASK} --unit ok",),
    "merged": (f"{_TASK} --target main",),
    "escalated": (f'{_TASK} --stage implement --reason "Which database do we use?"',),
    "specification review agent rejected": (f'{_TASK} --finding "step 2=It has no test"',),
    "specification review human rejected": (f'{_TASK} --reason "Do it without a new table"',),
    "implementation review agent rejected": (f'{_TASK} --finding "auth.py:12=The token may be missing"',),
    "implementation review human rejected": (f'{_TASK} --reason "Keep the old error message"',),
    "commit": ('--message "Fix the login crash"',),
    "init": ("", "--remote origin"),
    "trust add": ("SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU",),
    "trust remove": ("SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU",),
    "prompt": ("review",),
    "draft-prompt": ("review",),
    "repo forget": ("old-project",),
    "cleanup": ("--dry-run",),
    "completion": ("bash",),
    "help": ("run", "--all"),
}
"""The words after each command's name. One with no row here is shown bare, or with a task's id."""

_COMMON = {
    "run": "--jobs --backend --model --until --budget --land --verify-command --detach --dry-run"
    " --preflight --resume",
    "doctor": "--verbose --backend --model",
    "import": "--tag",
    "merge": "--all --dry-run --squash --force --record-only",
    "rework": "--run --from-pr --from-authors --dry-run --rework-restart",
}
"""The options that come first. For any other command, they are the ones in none of the groups below."""
_GROUPS = {
    "Which tasks": "--tag --queue --issue-label --watch --sweep --follow-ups --continue --rework-restart",
    "Agents": "--backend --agent-command --model --fallback --ladder --effort --skill --prompt --plan-backend"
    " --plan-model",
    "Checks": "--setup --verify --verify-command --verify-timeout --try-new-tests --checks --unit"
    " --integration --end-to-end --linters",
    "Reviews": "--review --review-backend --review-model --agent-review --agent-review-use-subagent"
    " --human-review --auto-rework",
    "Automatic fixes": " ".join(
        f"--{gate}-auto-fix{detail}"
        for gate in ("verification", "agent-review", "human-review")
        for detail in ("", "-max-rounds", "-use-subagent")
    ),
    "Landing": "--target --land --squash --commit-style --commit-policy --execution-mode --stack",
    "Pull requests": "--pull-request --forge --forge-url --auto-merge --max-open-requests --forge-interval",
    "Limits": "--time-limit --max-session --idle-timeout --max-tasks --max-slices --budget --task-budget"
    " --token-budget --max-attempts --max-fix-attempts --max-rework-attempts",
    "The sandbox": "--sandbox --allow-write --allow-read --allow-env --allow-docker --go-without"
    " --dangerously-skip-permissions",
    "Notices": "--notify --notify-command --notify-url --board-url",
}
_GROUP_OF = {flag: heading for heading, flags in _GROUPS.items() for flag in flags.split()}
_OUTPUT = "--json", "--md", "--log-level", "--log-format", "--help"
_FEW = 6
"""A command with no more options of its own than this has them in one group."""


def write_overview(
    ctx: click.Context, formatter: click.HelpFormatter, purposes: Mapping[str, str] = _DAILY
) -> None:
    root = ctx.command
    assert isinstance(root, click.Group)
    formatter.write_usage(ctx.command_path, "COMMAND [OPTIONS]")
    root.format_help_text(ctx, formatter)
    write_beginning(formatter, "Example")
    width = max(len(name) for names in purposes.values() for name in names.split())
    for purpose, names in purposes.items():
        commands = [(name, command) for name in names.split() if (command := root.get_command(ctx, name))]
        with formatter.section(purpose):
            formatter.write_dl([(name.ljust(width), x.get_short_help_str(120)) for name, x in commands])
    with formatter.section("More"):
        formatter.write_dl(_MORE)


def write_beginning(formatter: click.HelpFormatter, heading: str) -> None:
    with formatter.section(heading):
        for command, purpose in _BEGINNING:
            formatter.write(f"  {command:37}# {purpose}\n")


def examples(ctx: click.Context) -> list[str]:
    """Whole command lines. A group has those of its first command."""
    command = ctx.command
    if isinstance(command, click.Group):
        name = command.list_commands(ctx)[0]
        first = command.get_command(ctx, name)
        assert first
        return examples(click.Context(first, ctx, name))
    path = command_words(ctx)
    takes_a_task = any(isinstance(x, click.Argument) and x.metavar == "ID" for x in command.params)
    rows = EXAMPLES.get(path) or (_TASK if takes_a_task else "",)
    return [f"git grind {path} {words}".rstrip() for words in rows]


def command_words(ctx: click.Context) -> str:
    """The command's full name, however it was shortened."""
    return f"{command_words(ctx.parent)} {ctx.command.name}".lstrip() if ctx.parent else ""


def option_groups(ctx: click.Context) -> dict[str, list[click.Option]]:
    options = [x for x in ctx.command.get_params(ctx) if isinstance(x, click.Option) and not x.hidden]
    own = [option for option in options if _flag(option) not in _OUTPUT]
    path = command_words(ctx)
    common = _COMMON.get("run" if path == "note run" else path, "").split()
    groups: dict[str, list[click.Option]] = {name: [] for name in ("Options", *_GROUPS, "Other options")}
    first = [option for flag in common for option in own if _flag(option) == flag]
    groups["Options"] += first
    for option in (option for option in own if option not in first):
        unlisted = "Other options" if common and _flag(option) != "--id" else "Options"
        # Only the tag that is a setting chooses tasks.
        is_grouped = len(own) > _FEW and (common or _flag(option) != "--tag")
        groups[_GROUP_OF.get(_flag(option), unlisted) if is_grouped else "Options"].append(option)
    groups["Output"] = [option for option in options if option not in own]
    return {heading: members for heading, members in groups.items() if members}


def write_examples(ctx: click.Context, formatter: click.HelpFormatter) -> None:
    lines = examples(ctx)
    with formatter.section("Examples" if len(lines) > 1 else "Example"):
        formatter.write("".join(f"  {line}\n" for line in lines))  # Unwrapped, so that they can be pasted.


def write_options(ctx: click.Context, formatter: click.HelpFormatter) -> None:
    for heading, options in option_groups(ctx).items():
        with formatter.section(heading):
            formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])


def _flag(option: click.Option) -> str:
    return next(flag for flag in option.opts if flag.startswith("--"))
