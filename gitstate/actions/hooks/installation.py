"""What was installed, and whether it is still there."""

import os
from pathlib import Path

import msgspec

from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present
from gitstate.git.repository import Repository

HOOKS = ("post-commit", "post-merge", "post-rewrite", "pre-push")
SCRIPTS = "git-grind"
"""The folder, among the hooks, that our scripts are copied to."""
AROUND_PUSH = "around-push"


class Installation(msgspec.Struct):
    """The record of which hooks were installed, and where.

    Paths are relative to the git directory, so that they hold for a clone that is moved or copied.
    """

    hooks: dict[str, list[str]] = {}
    """For each folder, the hooks there that call ours."""
    made: list[str] = []
    """Files and folders that did not exist before, and go again if nothing else is in them."""
    forced: list[str] = []
    """The project's own files that we were asked to edit."""


def record_path(repository: Repository) -> Path:
    return repository.common_dir / "grind/hooks.json"


def read_installation(repository: Repository) -> Installation:
    try:
        return msgspec.json.decode(read_if_present(record_path(repository)) or b"{}", type=Installation)
    except msgspec.DecodeError:
        return Installation()


def portable(repository: Repository, path: Path) -> str:
    return os.path.relpath(path, repository.common_dir)


def hooks_folder(repository: Repository) -> Path:
    """Where git looks for hooks, worked out without starting it."""
    configured = repository.config.get("core.hookspath")
    if configured is None:
        return (repository.common_dir / "hooks").resolve()
    top = repository.checkout or repository.common_dir
    return (top / os.path.expanduser(configured or os.devnull)).resolve()


def call_line(hook: str) -> bytes:
    """All that we add to a hook. It leaves stdin, the arguments and the exit code as they were."""
    if hook != "pre-push":
        return plain_call_line(hook)
    # The script runs this hook again, to learn its verdict before any state is pushed.
    script = f'"${{0%/*}}/{SCRIPTS}/{AROUND_PUSH}.sh"'
    call = f'exec /bin/sh {script} "$0" "$@"'
    return f'[ ! -f {script} ] || [ -n "${{GRIND_IN_PRE_PUSH-}}" ] || {call} # git grind\n'.encode()


def plain_call_line(hook: str) -> bytes:
    """The line that runs our script before the rest of a hook. The first release put it in pre-push too."""
    script = f'"${{0%/*}}/{SCRIPTS}/{hook}.sh"'
    return f'[ ! -f {script} ] || /bin/sh {script} "$@" </dev/null || : # git grind\n'.encode()


def calls_ours(path: Path, hook: str) -> bool:
    return os.access(path, os.X_OK) and call_line(hook) in (read_if_present(path) or b"")


def is_called(folder: Path, hook: str) -> bool:
    return calls_ours(folder / hook, hook) or (hook != "pre-push" and is_run_by_pre_commit(folder, hook))


def is_run_by_pre_commit(folder: Path, hook: str) -> bool:
    """Whether the tool pre-commit calls our hook.

    Pre-commit moves the hook that it finds to another name, and runs it before its own checks.
    """
    is_theirs = b"pre-commit" in (read_if_present(folder / hook) or b"")
    return is_theirs and calls_ours(folder / f"{hook}.legacy", hook)


def pushes_too_early(folder: Path) -> bool:
    """Whether the pre-push hook calls ours before it has given its own verdict."""
    if is_called(folder, "pre-push") or not (folder / SCRIPTS).is_dir():
        return False
    texts = (read_if_present(folder / name) or b"" for name in ("pre-push", "pre-push.legacy"))
    return any(plain_call_line("pre-push") in text for text in texts) or is_run_by_pre_commit(
        folder, "pre-push"
    )


def shipped_script(name: str) -> bytes:
    in_wheel = Path(__file__).with_name("scripts")
    source = in_wheel if in_wheel.is_dir() else Path(__file__).parents[3] / "hooks"
    return (source / f"{name}.sh").read_bytes()


def has_older_scripts(folder: Path) -> bool:
    """Whether another release installed the script that runs around a push."""
    return read_if_present(folder / SCRIPTS / f"{AROUND_PUSH}.sh") not in (None, shipped_script(AROUND_PUSH))


def missing_hooks(workspace: Workspace) -> list[str]:
    """The names of the hooks that we installed and that git no longer runs."""
    repository = workspace.repository
    installed = read_installation(repository).hooks
    if not any(installed.values()):
        return []
    folder = hooks_folder(repository)
    return [
        hook
        for hook in installed.get(portable(repository, folder), HOOKS)
        if not (is_called(folder, hook) and (folder / SCRIPTS / f"{hook}.sh").exists())
    ]
