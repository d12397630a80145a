"""Giving the user's registry tokens to setup alone. Other processes get the settings without them."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gitstate.files import read_if_present, write_atomically
from gitstate.sandbox.policy import is_within, real_paths
from gitstate.toolchains import Project, registries, token_formats
from gitstate.toolchains.caches import config_with_settings, folder_with_settings
from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.user_folders import UserFolders


@dataclass
class View:
    """The registry settings as one kind of process gets them."""

    hidden: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    stand_ins: dict[Path, Path] = field(default_factory=dict)
    environ: dict[str, str] = field(default_factory=dict)


@dataclass
class RegistryTokens:
    """The registry tokens of one user and project, and which processes get them.

    Copies of settings go in `folder`, which processes cannot write.
    """

    environ: Mapping[str, str]
    project: Project
    folder: Path
    cache: Callable[[], Path]
    allowed_paths: Sequence[Path]
    allowed_variables: Sequence[str]
    has_mounts: Callable[[], bool]
    """Asked late, since a preview goes on where no mechanism works."""

    @cached_property
    def for_setup(self) -> View:
        """The registry settings as setup gets them.

        A `.netrc` also has logins to forges and the like, so setup gets its entries for registries.
        """
        view = View()
        if self._netrc:
            self._give_netrc(view, registries.logins_for(self._settings, _text(self._netrc)))
        return view

    @property
    def for_others(self) -> View:
        """The registry settings as sessions, checks and hooks get them."""
        view = self._without_config_folder
        if not self._in_config:
            return view
        # Each time, since an agent's CLI may have been given a new folder there.
        config = config_with_settings(self.folder, UserFolders(self.environ), self._in_config).resolve()
        environ = view.environ | {"XDG_CONFIG_HOME": str(config)}
        return replace(view, readable=[*view.readable, config], environ=environ)

    @cached_property
    def _in_config(self) -> dict[str, Path]:
        """The copies that tools find only in a second folder for configuration, by their paths in it."""
        user, copies = UserFolders(self.environ), {}
        for file, copy in self._hidden.items():
            if not file.variable and file.path.is_relative_to(user.config):
                copies[str(file.path.relative_to(user.config))] = copy
        if not self.environ.get("XDG_CONFIG_HOME"):  # Bun has no variable of its own.
            in_home = {x.path.name: copy for x, copy in self._hidden.items() if x.path.parent == user.home}
            if copies or ".bunfig.toml" in in_home:
                copies |= {name: in_home[name] for name in (".bunfig.toml", ".npmrc") if name in in_home}
        return copies

    @cached_property
    def _hidden(self) -> dict[registries.SettingsFile, Path]:
        """The files to hide where none can stand in for another, each with its copy without tokens."""
        return {
            file: self._copy(cleaned)
            for file, cleaned in self._without_tokens.items()
            if not self.has_mounts() and not registries.must_be_readable(file, self.project)
        }

    @cached_property
    def _without_config_folder(self) -> View:
        files = real_paths(registries.token_files(self.environ))
        view = View(hidden=[path for path in files if not is_within(path, self.allowed_paths)])
        for file, cleaned in self._without_tokens.items():
            if self.has_mounts():
                view.stand_ins[file.path.resolve()] = self._copy(cleaned)
        for file, copy in self._hidden.items():
            view.hidden.append(file.path.resolve())
            view.readable.append(copy)
            if file.variable:
                spellings = (name for name in self.environ if name.lower() == file.variable.lower())
                view.environ |= dict.fromkeys((file.variable, *spellings), self._pointer(file, copy))
        for name, value in registries.addresses(self.environ).items():
            if name not in self.allowed_variables:
                view.environ[name] = token_formats.common(value)
        if self._netrc:
            self._give_netrc(view, "")
        return view

    @property
    def tools(self) -> frozenset[str]:
        """The build tools that only setup can log in for."""
        return frozenset(file.tool for file in self._without_tokens if file.tool)

    @cached_property
    def required_variables(self) -> set[str]:
        """The variables that must be set, even for a process that gets no token.

        Yarn and pnpm cannot read their settings while a variable in them is unset. Empty will do.
        """
        own = (read_text(self.project, name) for name in registries.NODE_SETTINGS)
        users = (text for file, text in self._user_settings.items() if "rc" in file.path.name)
        return registries.named_variables("\n".join((*own, *users)))

    def is_token(self, variable: str) -> bool:
        """Whether a package manager of this project would read it."""
        return variable in self._named or registries.is_read_by_convention(variable, self.project)

    @cached_property
    def _named(self) -> set[str]:
        is_node = self.project.read("package.json") is not None
        users = (text for file, text in self._user_settings.items() if is_node or "rc" not in file.path.name)
        return registries.named_variables("\n".join((registries.project_settings(self.project), *users)))

    @cached_property
    def _user_settings(self) -> dict[registries.SettingsFile, str]:
        return {file: _text(file.path) for file in registries.user_settings(self.environ)}

    @cached_property
    def _without_tokens(self) -> dict[registries.SettingsFile, str]:
        """The files that have tokens to withhold, each with what is left of it."""
        return {
            file: cleaned
            for file, text in self._user_settings.items()
            if (cleaned := file.without_tokens(text)) != text
            and not is_within(file.path.resolve(), self.allowed_paths)
        }

    def _pointer(self, file: registries.SettingsFile, copy: Path) -> str:
        """The value of the file's variable that leads its tool to the copy."""
        place = copy
        if file.inside:
            copies = {
                other.inside: self._copy(cleaned)
                for other, cleaned in self._without_tokens.items()
                if (other.variable, other.folder) == (file.variable, file.folder)
            }
            place = folder_with_settings(self.cache(), file, copies)
        if file.variable == registries.MAVEN_OPTIONS:
            return f"{self.environ.get(file.variable, '')} -Duser.home={place}".lstrip()
        if file.variable == "GEMRC" and self.environ.get("GEMRC"):  # A list, in which the last wins.
            return f"{place}{os.pathsep}{self.environ['GEMRC']}"
        return str(place)

    @property
    def _settings(self) -> str:
        addresses = registries.addresses(self.environ).values()
        return "\n".join(
            (registries.project_settings(self.project), *self._user_settings.values(), *addresses)
        )

    @cached_property
    def _netrc(self) -> Path | None:
        """The user's, if it is hidden."""
        found = real_paths([UserFolders(self.environ).named("NETRC", ".netrc")])
        return next((path for path in found if path not in self.allowed_paths), None)

    def _give_netrc(self, view: View, text: str) -> None:
        view.readable.append(copy := self._copy(text))
        view.environ["NETRC"] = str(copy)

    def _copy(self, text: str) -> Path:
        """Named by its content, so that runs side by side cannot change each other's."""
        content = os.fsencode(text)
        path = self.folder / hashlib.sha256(content).hexdigest()[:16] / "settings"
        if not path.exists():
            write_atomically(path, content, keep_existing=True)
        return path.resolve()


def _text(path: Path) -> str:
    with suppress(PermissionError):
        return os.fsdecode(read_if_present(path) or b"")
    return ""
