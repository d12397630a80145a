"""Making one hook file call our script as well, and undoing that.

A shell script gains a line and keeps its place, so husky, lefthook and pre-commit know it as theirs.
Anything else is set aside, and run from there by a script that takes its place.
"""

import os
import re
import shlex
import stat
from contextlib import suppress
from pathlib import Path

from gitstate.actions.hooks.installation import HOOKS, SCRIPTS, call_line, plain_call_line
from gitstate.files import read_if_present, write_atomically

_NEW_HOOK = b"#!/bin/sh\n# Made by `git grind hooks install`. What you add below is kept.\n"
_SHELL = re.compile(rb"#![ \t]*\S*/(?:env[ \t]+(?:-S[ \t]+)?)?(?:ba|da|a|k|z)?sh(?:[ \t][^\r\n]*)?\n")
# Such a script may be about to be read again as another language.
_RUNS_ITSELF = re.compile(rb"\bexec\b.*\$\{?0")
# Where pre-commit and lefthook put a hook that they replace.
_DISPLACED = (".legacy", ".old")


def can_take_line(path: Path) -> bool:
    if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK | os.X_OK)):
        return False
    text = path.read_bytes()
    is_shell = _SHELL.match(text) or not (text.startswith(b"#!") or b"\0" in text)
    return bool(is_shell) and not _RUNS_ITSELF.search(text)


def aside(path: Path) -> Path:
    """Where a user's hook is kept while ours stands in its place.

    Hooks go by their own name and find files by relative paths, so its name and depth are kept.
    """
    return path.parent.with_name(f"{path.parent.name}.before-grind") / path.name


def chain(path: Path) -> None:
    line = call_line(path.name)
    if not os.path.lexists(path):
        write_atomically(path, _NEW_HOOK + line, mode=0o755)
    elif can_take_line(path):
        rewrite(path, _with_line(path.read_bytes(), line))
    else:
        _set_aside(path)
        write_atomically(path, _NEW_HOOK + line + _run_original(path), mode=0o755)


def renew(hook: Path, place: Path) -> None:
    """Replaces the line that the first release put in a hook."""
    old, new = plain_call_line(hook.name), call_line(hook.name)
    if old != new and old in (text := _own_text(place)):
        rewrite(place, _with_line(text.replace(old, b""), new))


def is_only_ours(hook: Path) -> bool:
    return _own_text(hook) == _NEW_HOOK + call_line(hook.name)


def has_users_hook(folder: Path, name: str) -> bool:
    return os.access(folder / name, os.X_OK) and not is_only_ours(folder / name)


def _own_text(path: Path) -> bytes:
    return b"" if path.is_symlink() else read_if_present(path) or b""


def _with_line(text: bytes, line: bytes) -> bytes:
    shebang = _SHELL.match(text)
    start = len(_NEW_HOOK) if text.startswith(_NEW_HOOK) else shebang.end() if shebang else 0
    return text[:start] + line + text[start:]


def places_of(path: Path) -> list[Path]:
    """The files that may hold our line for this hook."""
    return [path, *(path.with_name(path.name + suffix) for suffix in _DISPLACED)]


def unchain(hook: Path, place: Path) -> bool:
    """Whether the file had our line."""
    text = _own_text(place)
    rest = text.replace(call_line(hook.name), b"").replace(plain_call_line(hook.name), b"")
    if rest == text:
        return False
    if rest == _NEW_HOOK + _run_original(hook) and os.path.lexists(aside(hook)):
        aside(hook).replace(place)
    elif rest in (_NEW_HOOK, _NEW_HOOK + _run_original(hook)):
        place.unlink()
    else:
        rewrite(place, rest.replace(_NEW_HOOK, b"#!/bin/sh\n"))
    return True


def clear_aside(folder: Path) -> Path | None:
    """Removes the folder that hooks were set aside in, or returns it if one is still there."""
    shadow = aside(folder / SCRIPTS).parent
    if not shadow.is_dir():
        return None
    if any(os.path.lexists(shadow / hook) for hook in HOOKS):
        return shadow
    for entry in shadow.iterdir():
        if entry.is_symlink() or entry.name == ".gitignore":
            entry.unlink()
    with suppress(OSError):
        shadow.rmdir()
    return shadow if shadow.exists() else None


def hide_from_git(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")


def rewrite(path: Path, text: bytes) -> None:
    write_atomically(path, text, mode=stat.S_IMODE(path.stat().st_mode))


def _set_aside(path: Path) -> None:
    shadow = aside(path).parent
    hide_from_git(shadow)
    for neighbour in path.parent.iterdir():
        if neighbour.name not in (*HOOKS, SCRIPTS) and neighbour.suffix != ".sample":
            with suppress(FileExistsError):
                (shadow / neighbour.name).symlink_to(Path("..", path.parent.name, neighbour.name))
    path.rename(aside(path))


def _run_original(path: Path) -> bytes:
    original = '"${0%/*}"/' + shlex.quote(f"../{aside(path).parent.name}/{path.name}")
    return os.fsencode(f'[ ! -x {original} ] || exec {original} "$@"\n')
