"""What the requests of all actions share.

The command line and the MCP tools are both declared from these types.
"""

from typing import Annotated

from msgspec import NODEFAULT, Meta, Struct

from gitstate.errors import UsageError
from gitstate.store.codec import MAX_TEXT

Count = Annotated[int, Meta(ge=0, le=10**9)]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of every action's input. Each field is both a command's option and an MCP tool's parameter."""

    def __post_init__(self) -> None:
        optional_from = len(self.__struct_fields__) - len(self.__struct_defaults__)
        defaults = (None,) * optional_from + self.__struct_defaults__
        for number, (name, default) in enumerate(zip(self.__struct_fields__, defaults, strict=True)):
            value = getattr(self, name)
            if isinstance(value, str) and name != "output" and len(value) > MAX_TEXT:
                raise UsageError(f"{name} is longer than the limit of {MAX_TEXT:,} characters")
            if (
                isinstance(value, str)
                and not value.strip()
                and (number < optional_from or default is NODEFAULT)
            ):
                raise UsageError(f"{name} is empty")


class OnTask(Request, kw_only=True):
    """A request about one task."""

    id: Annotated[str, doc("The task's id, or a unique prefix of it.")]
