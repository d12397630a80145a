"""Installing the hooks in the folder that git runs hooks from, and leaving no trace of them."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from gitstate.actions.hooks import chaining
from gitstate.actions.hooks.installation import (
    AROUND_PUSH,
    HOOKS,
    SCRIPTS,
    Installation,
    call_line,
    hooks_folder,
    is_called,
    is_run_by_pre_commit,
    portable,
    read_installation,
    record_path,
    shipped_script,
)
from gitstate.files import read_if_present, write_atomically
from gitstate.git.process import GitError, split_paths
from gitstate.git.repository import Repository
from gitstate.store.refs import NOTES

# A pattern, because git warns at every amend about a plain name whose ref does not exist yet.
_KEEP_NOTES = ("notes.rewriteRef", f"{NOTES[:-1]}[{NOTES[-1]}]")
_EXCLUSION = b"# A hook of git grind's\n"
_WITHOUT = "Without a hook, the next git grind command catches up, and git grind sync shares the state."


def install(repository: Repository, force: bool) -> list[str]:
    folder, record = hooks_folder(repository), read_installation(repository)
    if not _keeps_notes(repository):
        repository.git.run("config", "--local", "--add", *_KEEP_NOTES)
    try:
        if obstacle := _folder_obstacle(repository, folder, force):
            left_out = [f"No hooks were installed: {obstacle}"]
        else:
            left_out = _install_in(repository, folder, record, force)
    except OSError as error:
        left_out = [f"Cannot install hooks in {folder}: {error.strerror}."]
    called = [hook for hook in HOOKS if (folder / SCRIPTS).is_dir() and is_called(folder, hook)]
    record.hooks[portable(repository, folder)] = called
    write_atomically(record_path(repository), msgspec.json.encode(record), mode=0o644)
    installed = [f"Hooks installed in {folder}: {', '.join(called)}."] if called else []
    return [*installed, *left_out, *([_WITHOUT] if left_out else [])]


def update(repository: Repository) -> None:
    """Has the pre-push hook give its own verdict first. The project's files are edited only on request."""
    folder = hooks_folder(repository)
    hook, project_files = folder / "pre-push", _project_files(repository, folder)
    _copy_scripts(folder / SCRIPTS)
    _renew(hook, project_files)
    is_displaced = is_run_by_pre_commit(folder, hook.name) and not is_called(folder, hook.name)
    if is_displaced and hook.name not in project_files and chaining.can_take_line(hook):
        chaining.chain(hook)


def _renew(hook: Path, spared: set[str]) -> None:
    for place in chaining.places_of(hook):
        if place.name not in spared:
            chaining.renew(hook, place)


def uninstall(repository: Repository) -> list[str]:
    record, common = read_installation(repository), repository.common_dir
    folders = [(common / name).resolve() for name in (*record.hooks, "hooks")]
    if not _is_shared(repository, current := hooks_folder(repository)):
        folders.append(current)
    report = [
        line
        for folder in dict.fromkeys(folders)
        if folder.is_dir()
        for line in _uninstall_from(repository, folder, record)
    ]
    if _keeps_notes(repository):
        repository.git.run("config", "--local", "--fixed-value", "--unset-all", *_KEEP_NOTES)
    exclude = _exclude_file(repository)
    if _EXCLUSION in (text := read_if_present(exclude) or b""):
        chaining.rewrite(exclude, re.sub(re.escape(_EXCLUSION) + rb".*\n", b"", text))
    for name in reversed(record.made):
        _remove_if_empty(common / name)
    record_path(repository).unlink(missing_ok=True)
    return report or ["No hooks were installed."]


def _folder_obstacle(repository: Repository, folder: Path, force: bool) -> str:
    if folder.exists() and not folder.is_dir():
        return "core.hooksPath turns hooks off."
    if not force and not (folder / SCRIPTS).is_dir() and _is_shared(repository, folder):
        return f"other repositories use {folder} too. To install there: git grind hooks install --force"
    return ""


def _install_in(repository: Repository, folder: Path, record: Installation, force: bool) -> list[str]:
    """Returns why any hook was left out."""
    _make_folder(repository, folder, record)
    _copy_scripts(folder / SCRIPTS)
    project_files, left_out = _project_files(repository, folder), []
    _renew(folder / "pre-push", set() if force else project_files)
    for path in (folder / hook for hook in HOOKS if not is_called(folder, hook)):
        in_project = path.name in project_files
        if obstacle := _hook_obstacle(path, in_project, force):
            left_out.append(f"{path} was left alone: {obstacle}")
            continue
        if in_project:
            record.forced.append(portable(repository, path))
        chaining.chain(path)
    for hook in _project_files(repository, folder) - project_files:
        _exclude(repository, folder / hook, record)
    return left_out


def _hook_obstacle(path: Path, in_project: bool, force: bool) -> str:
    if chaining.can_take_line(path):
        asks = "it is one of the project's files. To add our line to it: git grind hooks install --force"
        return asks if in_project and not force else ""
    if in_project:
        return "it is one of the project's files, and not a shell script that can take our line."
    if call_line(path.name) in (read_if_present(path) or b""):
        return "it is not executable, so git does not run it."
    if os.path.lexists(path) and os.path.lexists(chaining.aside(path)):
        return f"an earlier hook is in the way. Remove {chaining.aside(path)} and try again."
    return ""


def _uninstall_from(repository: Repository, folder: Path, record: Installation) -> list[str]:
    tracked = _listed(repository, folder, "--cached")
    removed = [
        hook
        for hook in HOOKS
        for place in chaining.places_of(folder / hook)
        if place.name not in tracked or portable(repository, place) in record.forced
        if chaining.unchain(folder / hook, place)
    ]
    shutil.rmtree(folder / SCRIPTS, ignore_errors=True)
    report = [f"Hooks removed from {folder}: {', '.join(dict.fromkeys(removed))}."] if removed else []
    if shadow := chaining.clear_aside(folder):
        report.append(f"{shadow} was kept: it holds a hook whose place has been taken since.")
    return report


def _copy_scripts(to: Path) -> None:
    """They are copies, so that they outlast this installation of the tool."""
    chaining.hide_from_git(to)
    for name in ("common", AROUND_PUSH, *HOOKS):
        write_atomically(to / f"{name}.sh", shipped_script(name), mode=0o644)
    if program := shutil.which("git-grind"):
        (to / "program").unlink(missing_ok=True)
        (to / "program").symlink_to(os.path.abspath(program))


def _keeps_notes(repository: Repository) -> bool:
    return repository.git.attempt("config", "--local", "--fixed-value", "--get", *_KEEP_NOTES) is not None


def _is_shared(repository: Repository, folder: Path) -> bool:
    if any(
        top and folder.is_relative_to(top.resolve()) for top in (repository.checkout, repository.common_dir)
    ):
        return False
    scope = repository.git.attempt("config", "--show-scope", "core.hooksPath") or ""
    return not scope.startswith(("local", "worktree"))


def _project_files(repository: Repository, folder: Path) -> set[str]:
    """Those that are tracked, or that the next `git add` would track."""
    return _listed(repository, folder, "--cached", "--others", "--exclude-standard")


def _listed(repository: Repository, folder: Path, *flags: str) -> set[str]:
    git = repository.git_in(folder)
    with suppress(GitError):  # The folder is in no repository.
        if git.text("rev-parse", "--is-inside-work-tree") == "true":
            return set(split_paths(git.run("ls-files", "-z", *flags)))
    return set()


def _exclude_file(repository: Repository) -> Path:
    return (repository.common_dir / "info/exclude").resolve()


def _exclude(repository: Repository, path: Path, record: Installation) -> None:
    """Keeps a hook that we made in the working copy out of `git status` and out of commits."""
    top = repository.checkout and repository.checkout.resolve()
    if not (top and path.is_relative_to(top)):
        return
    exclude = _exclude_file(repository)
    if not exclude.exists():
        _make_folder(repository, exclude.parent, record)
        record.made.append(portable(repository, exclude))
        exclude.touch()
    pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", bytes(path.relative_to(top)))
    chaining.rewrite(exclude, _EXCLUSION + b"/" + pattern + b"\n" + exclude.read_bytes())


def _make_folder(repository: Repository, folder: Path, record: Installation) -> None:
    for path in (*reversed(folder.parents), folder):
        if not path.exists():
            path.mkdir()
            record.made.append(portable(repository, path))


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        elif not path.read_bytes():
            path.unlink()
