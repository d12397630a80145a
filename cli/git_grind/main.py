"""The `git-grind` program: finds the command, runs it, and turns failures into messages."""

import gc
import os
import sys

# These take little more time than their imports, so git is set going first.
_READS = ("list", "get", "next", "status")
_WRITES = (
    "create",
    "specified",
    "implemented",
    "verified",
    "committed",
    "merged",
    "escalated",
    "unblocked",
    "abandoned",
    "specification",
    "implementation",
    "approve",
    "reject",
    "answer",
)


def main() -> None:
    gc.disable()  # Most commands end within milliseconds. Those that last turn it on again.
    sys.unraisablehook = _unraisable
    code = _run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = code or 141
    os._exit(code)  # Tearing the interpreter down takes a tenth of a read's time.


def _unraisable(details: "sys.UnraisableHookArgs") -> None:
    # On a full disk dulwich fails a second time as it cleans up. The first failure is reported.
    if not isinstance(details.exc_value, OSError):
        sys.__unraisablehook__(details)


def _look_ahead() -> None:
    from contextlib import suppress
    from pathlib import Path

    from gitstate.actions.workspace import look_ahead
    from gitstate.errors import GrindError

    with suppress(GrindError, OSError):  # The command meets the same fault, and reports it.
        look_ahead(Path.cwd(), writes=sys.argv[1] in _WRITES)


def _run() -> int:
    if sys.argv[1:2] and sys.argv[1] in _READS + _WRITES:
        _look_ahead()

    import sqlite3

    import click

    from git_grind.group import grind
    from git_grind.output import warn
    from gitstate.errors import GrindError

    try:
        result = grind.main(prog_name="git grind", standalone_mode=False, complete_var="_GIT_GRIND_COMPLETE")
    except click.ClickException as error:
        if isinstance(error, click.UsageError) and error.ctx:
            error.ctx.help_option_names = ["-h"]  # Git keeps `git grind --help` for its man viewer.
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except GrindError as error:
        warn(str(error), "error")
        return error.exit_code
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 1
    except (OSError, sqlite3.Error) as error:
        warn(str(error), "error")
        return 1
    return result if isinstance(result, int) else 0
