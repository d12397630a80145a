"""Commands made from the catalogue of actions: a request's fields become the options."""

import sys
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
import msgspec

from git_grind import rendering
from git_grind.opening import in_workspace
from git_grind.output import Command, Group, show, tasks_as_markdown, warn
from git_grind.terminal import Document
from gitstate.actions.catalog import ACTIONS, Action
from gitstate.errors import UsageError

_SINGULAR = {"labels": "label", "states": "state", "tags": "tag", "findings": "finding"}
# What only the person can say. A terminal asks for it, so advice needs no blank to fill in.
_ASKED = {
    "answer": ("text", "Your answer"),
    "reject": ("reason", "What should change"),
    "abandoned": ("reason", "Why"),
}


def command_for(path: str) -> click.Command | None:
    name = path.rpartition(" ")[2]
    if path in ACTIONS:
        return action_command(name, ACTIONS[path])
    below = dict.fromkeys(
        command.removeprefix(f"{path} ").split()[0] for command in ACTIONS if command.startswith(f"{path} ")
    )
    if not below:
        return None
    commands = [command for word in below if (command := command_for(f"{path} {word}"))]
    return Group(name, commands, help=_GROUP_HELP.get(path.split()[0], "Report a verdict."))


_GROUP_HELP = {
    "slice": "Report on a plan's slices, or change those still to do.",
    "specification": "Report a verdict on a task's plan.",
    "implementation": "Report a verdict on a task's change.",
}


def id_parameters() -> list[click.Parameter]:
    return [
        click.Argument(["name"], required=False, metavar="ID"),
        click.Option(["--id"], metavar="ID", help="The same as the argument."),
    ]


def one_id(name: str | None, id: str | None) -> str:
    if (name is None) == (id is None) and (name is None or name != id):
        raise click.UsageError("name one task, as ID or --id ID")
    return name or id or ""


def action_command(name: str, action: Action) -> click.Command:
    request_type, text = action.request_type, action.words
    annotations = get_type_hints(request_type, include_extras=True)
    fields = {field: annotations[field] for field in request_type.__struct_fields__}

    def callback(**values: Any) -> None:
        if text in fields and values.get("id") and values["name"] is not None:  # Every word is text.
            values["words"], values["name"] = (values["name"], *values["words"]), None
        if "id" in fields:
            values["id"] = one_id(values.pop("name"), values["id"])
        if "slice" in fields:
            values["slice"] = values.pop("slice_name") or values["slice"]
        if text in fields:
            words = values.pop("words")
            if values[text] is None:
                values[text] = " ".join(words) or None
            elif words:
                raise click.UsageError(f"give the {text} once, as {text.upper()} or --{text} {text.upper()}")
        if (asked := _ASKED.get(action.command)) and values[asked[0]] is None and sys.stdin.isatty():
            values[asked[0]] = click.prompt(asked[1], err=True)
        given = {
            field: _value(fields[field], value) for field, value in values.items() if value not in (None, ())
        }
        try:
            request = msgspec.convert(given, request_type)
        except msgspec.ValidationError as error:
            missing = str(error).partition("missing required field `")[2].rstrip("`")
            needed = _flag(missing)
            if missing == text:
                needed = f"its {text} in quotes, at the end of the line"
            raise click.UsageError(f"{action.command} needs {needed}" if missing else str(error)) from None
        document = in_workspace(lambda workspace: action.perform(workspace, request))
        _show(action, document)

    parameters = id_parameters() if "id" in fields else []
    if "slice" in fields:
        parameters.append(click.Argument(["slice_name"], required=False, metavar="[SLICE]"))
    if text in fields:
        parameters.append(click.Argument(["words"], nargs=-1, metavar=text.upper()))
    parameters += [_option(field, annotation) for field, annotation in fields.items() if field != "id"]
    return Command(name, params=parameters, callback=callback, help=action.help)


def _show(action: Action, document: Document) -> None:
    for notice in document.get("notices", ()):
        warn(notice)
    if "tasks" in document:
        show(document, rendering.task_list, tasks_as_markdown)
    elif document.get("task"):
        show(
            document,
            rendering.task_in_full if action.reads_only or action.command == "next" else rendering.task,
            tasks_as_markdown,
        )
    else:
        show(document, rendering.message)


def _flag(field: str) -> str:
    return f"--{_SINGULAR.get(field, field).replace('_', '-')}"


def _alternatives(annotation: Any) -> list[Any]:
    kind = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    members = get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,)
    members = tuple(get_args(member)[0] if get_origin(member) is Annotated else member for member in members)
    return [member for member in members if member is not types.NoneType]


def _option(field: str, annotation: Any) -> click.Option:
    kinds, meta = _alternatives(annotation), get_args(annotation)[-1]
    names, container = [_flag(field), field], get_origin(kinds[0])
    if kinds == [bool]:
        return click.Option(names, is_flag=True, default=None, help=meta.description)
    repeats = container in (list, dict)
    kinds = _alternatives(get_args(kinds[0])[0]) if repeats else kinds
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    return click.Option(
        names,
        type=click.Choice(choices) if choices else click.IntRange(0) if kinds == [int] else str,
        multiple=repeats,
        metavar="KEY=VALUE"
        if container is dict
        else "N"
        if kinds == [int]
        else "STATE"
        if len(choices) > 6
        else None,
        help=meta.description + (" Repeatable." if repeats else ""),
    )


def _value(annotation: Any, value: Any) -> Any:
    if get_origin(_alternatives(annotation)[0]) is not dict:
        return value
    for pair in value:
        if not pair.partition("=")[0] or "=" not in pair:
            raise UsageError(f"a label is written key=value, not {pair!r}")
    return dict(pair.split("=", 1) for pair in value)
