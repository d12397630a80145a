"""A bar for the first reading of a long log."""

from functools import cache

from rich.console import Console
from rich.progress import Progress, TaskID


@cache
def _bar() -> tuple[Progress, TaskID]:
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    return bar, bar.add_task("Reading the log")


def show(done: int, total: int) -> None:
    """Shows the bar at this progress. A total of zero ends it."""
    bar, task = _bar()
    if total:
        bar.start()
        bar.update(task, completed=done, total=total)
    else:
        bar.stop()
