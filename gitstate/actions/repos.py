"""The catalogue of this user's repositories: one small file each, so that writers never meet."""

import os
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present, state_folder, write_atomically


class RegisteredRepo(NamedTuple):
    """A repository in the user's catalogue."""

    id: str
    name: str
    """Its folder's name, or its id where two folders have the same."""
    path: Path


def register(workspace: Workspace) -> None:
    repo = as_registered(workspace)
    path, entry = bytes(repo.path), _catalogue() / repo.id
    if read_if_present(entry) != path:
        write_atomically(entry, path)


def as_registered(workspace: Workspace) -> RegisteredRepo:
    """Whether or not it is in the catalogue."""
    path = _home_of(workspace)
    return RegisteredRepo(workspace.folder.name, path.name, path)


def forget(repo: RegisteredRepo) -> None:
    (_catalogue() / repo.id).unlink(missing_ok=True)


def registered() -> list[RegisteredRepo]:
    paths = {
        entry.name: Path(os.fsdecode(data))
        for entry in sorted(_catalogue().glob("[!.]*"))
        if (data := read_if_present(entry))
    }
    names = [path.name for path in paths.values()]
    return [
        RegisteredRepo(id, path.name if names.count(path.name) == 1 else id, path)
        for id, path in paths.items()
    ]


def find_registered(name: str) -> RegisteredRepo:
    """The registered repository with this id, name or path, else the one whose id starts so."""
    repos, as_path = registered(), Path(name).resolve()
    matches = (
        [repo for repo in repos if name in (repo.id, repo.path.name)]
        or [repo for repo in repos if name and repo.path == as_path]
        or [repo for repo in repos if name and repo.id.startswith(name)]
    )
    if not matches:
        raise GrindError(f"no repository is registered as {name!r}; see: git grind repo list")
    if len(matches) > 1:
        raise GrindError(f"{name} could mean {', '.join(repo.id for repo in matches)}; give one of those")
    return matches[0]


def find_repo(name: str) -> Path:
    return existing_path(find_registered(name))


def existing_path(repo: RegisteredRepo) -> Path:
    # Without this, git would search upwards and could answer for an enclosing repository.
    if not any(os.path.exists(repo.path / sign) for sign in (".git", "HEAD")):
        raise GrindError(
            f"{repo.path} is no longer a git repository; drop it with: git grind repo forget {repo.id}"
        )
    return repo.path


def _catalogue() -> Path:
    return state_folder() / "catalogue"


def _home_of(workspace: Workspace) -> Path:
    """The main checkout, which outlives any linked worktree."""
    repository = workspace.repository
    if repository.common_dir.name == ".git":
        return repository.common_dir.parent
    return repository.checkout or repository.common_dir
