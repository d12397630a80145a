"""The `git-grind` program: finds the command, runs it, and turns failures into messages."""

import gc
import io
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
    if sys.getfilesystemencoding() != "utf-8":
        _start_again_in_utf8()
    _fit_output_to_terminal()
    gc.disable()  # Most commands end within milliseconds. Those that last turn it on again.
    sys.unraisablehook = _unraisable
    code = _run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = code or 141
    os._exit(code)  # Tearing the interpreter down takes a tenth of a read's time.


def _start_again_in_utf8() -> None:
    """In another encoding, a task's text could not be given to git or to an agent."""
    encoding = sys.getfilesystemencoding()
    # A path must keep its bytes. Any other word is text that was typed in the locale's encoding.
    words = [
        os.fsencode(word) if os.path.exists(word) else word.encode(errors="surrogateescape")
        for word in sys.argv[1:]
    ]
    python = sys.executable, "-P", "-X", "utf8", "-X", f"terminal_encoding={encoding}"
    os.execv(sys.executable, [*map(os.fsencode, (*python, "-m", "git_grind")), *words])


def _fit_output_to_terminal() -> None:
    """A character that the terminal lacks is shown as a question mark."""
    encoding = None if "PYTHONIOENCODING" in os.environ else sys._xoptions.get("terminal_encoding")
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and (encoding or stream.encoding != "utf-8"):
            stream.reconfigure(encoding=encoding, errors="replace")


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
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        context = error.ctx if isinstance(error, click.UsageError) else None
        warn(_with_next_step(error.format_message(), context.command_path if context else ""), "error")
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
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
            raise
        warn("out of memory or threads. Raise the limit (see: ulimit -a), or give a lower --jobs", "error")
        return 1
    return result if isinstance(result, int) else 0


def _with_next_step(message: str, command: str) -> str:
    """Points to the command's help, unless the message has a step of its own."""
    text = " ".join(message.split())
    text = text[:1].lower() + text[1:]
    if not command or "Did you mean" in text or "git grind" in text:
        return text
    # Not `--help`, which git keeps for its man viewer.
    return f"{text.rstrip('.')}. See: {command} -h"
