"""Telling whether git's configuration may have changed, without starting git."""

from pathlib import Path

from gitstate.files import stamp
from gitstate.git.process import split_paths
from gitstate.git.repository import Repository


class ConfigFiles:
    """The files that git reads its configuration from, as they were when this was made."""

    def __init__(self, repository: Repository) -> None:
        origins = split_paths(repository.git.run("config", "--list", "-z", "--show-origin"))[::2]
        home = Path(repository.environ.get("HOME", "/"))
        # Those that do not exist yet count too.
        usual = (
            home / ".gitconfig",
            Path(repository.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config"),
        )
        in_use = {repository.git.folder / origin[5:] for origin in origins if origin.startswith("file:")}
        self._paths = [*usual, *in_use, Path(repository.environ.get("GIT_CONFIG_GLOBAL", usual[0]))]
        self._stamps = self._read()

    def have_changed(self) -> bool:
        return self._read() != self._stamps

    def _read(self) -> list[tuple[int, ...]]:
        return [stamp(path) for path in self._paths]
