"""The `git-grind` program: finds the command, runs it, and turns failures into messages."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # Most commands end within milliseconds. Those that last turn it on again.
    code = _run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = code or 141
    os._exit(code)  # Tearing the interpreter down takes a tenth of a read's time.


def _run() -> int:
    import sqlite3

    import click

    from git_grind.group import grind
    from git_grind.output import warn
    from gitstate.errors import GrindError

    try:
        result = grind.main(prog_name="git grind", standalone_mode=False, complete_var="_GIT_GRIND_COMPLETE")
    except click.ClickException as error:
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
