"""A task whose commits git cannot read waits, and the run goes on with the others."""

import re

from msgspec.structs import replace

from gitstate.git.process import GitError
from gitstate.model.decide import Facts
from gitstate.model.task import Task

_OF_THE_MACHINE = re.compile(
    r"No space left|Out of diskspace|quota exceeded|File too large|Input/output error|Read-only file system"
    r"|Too many open files|Cannot allocate memory|[Oo]ut of memory|unable to fork|insufficient permission"
)


def is_of_the_machine(error: GitError) -> bool:
    """Whether any other task would meet it too."""
    return bool(_OF_THE_MACHINE.search(error.output))


def unreadable_facts(task: Task, error: GitError) -> Facts:
    """Facts for which `decide` allows no step. Raises the error again if it is not the task's alone."""
    if is_of_the_machine(error):
        raise error
    return Facts(replace(task, deferred=f"git cannot read its work: {error}"), is_retry_due=False)
