"""The sandbox of one run: its mechanism, and the policy and variables that each kind of process gets."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from gitstate import toolchains
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.runner.sandboxing import advice
from gitstate.runner.sandboxing.needs import DOCKER, Need, Suite, describe_needs
from gitstate.runner.sandboxing.places import TEMP_VARIABLES, Places
from gitstate.runner.sandboxing.registry_tokens import RegistryTokens, View
from gitstate.sandbox import credentials, mechanisms
from gitstate.sandbox.policy import UNCONFINED, Access, Confinement, Mechanism, Policy, is_within, real_paths
from gitstate.toolchains import registries
from gitstate.toolchains.user_folders import UserFolders

_OURS_ALONE = ("TG_NOTIFY_URL", "DVB_NOTIFY_URL", "TG_BOARD_URL", "DVB_BOARD_URL", "GITEA_TOKEN")
"""Withheld even with the sandbox off, unless `--allow-env` names them: they were set for us."""
_GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
"""So are these, in a run that calls a forge."""
_NOT_CREDENTIALS = ("GIT_CONFIG_", "TG_TOKEN_BUDGET", "TG_TASK_TOKEN_BUDGET")
_FOR_DOWNLOADS = re.compile(
    r"(?i)(PIP|UV|PDM|POETRY|PIPENV|CONDA|MAMBA|NPM|YARN|PNPM|BUN|COREPACK|CARGO|RUSTUP|MAVEN|MVNW|NUGET|HEX)_.*"
    r"|.*(PYPI|INDEX_URL|REGISTRY|MIRROR|ARTIFACTORY|NEXUS|DOWNLOAD_HOST).*|GOSUMDB"
)
"""Setup keeps a URL with a password in one of these, since it downloads from there."""


class RunSandbox:
    """Gives each kind of process in a run its sandbox and its variables.

    Only the user's own settings widen it, and they are read when the run starts.
    """

    def __init__(self, workspace: Workspace, project: toolchains.Project) -> None:
        """`project` is the target as the run finds it."""
        self._workspace = workspace
        self._project = project
        self._settings = workspace.settings
        self._environ = workspace.repository.environ
        self._user = UserFolders(self._environ)
        self.is_on = self._settings.sandbox != "off"
        # A registry's address is passed on without its login instead.
        self._logins = {
            name
            for name, value in self._environ.items()
            if credentials.has_remote_login(name, value) and not credentials.is_guarded(name)
        } - set(registries.addresses(self._environ))
        guarded = [*filter(credentials.is_guarded, self._environ), *self._logins] if self.is_on else []
        self._guarded = sorted(name for name in guarded if not name.startswith(_NOT_CREDENTIALS))
        self._places = Places(workspace, self._guarded)
        self._needs: dict[tuple[str, str], list[Need]] = {}

    @cached_property
    def mechanism(self) -> Mechanism:
        """The mechanism that enforces the sandbox. Raises `GrindError` if none works here."""
        path = self._environ.get("PATH", os.defpath)
        return mechanisms.choose(self._settings.sandbox, path, self._workspace.folder)

    @cached_property
    def grants_docker(self) -> bool:
        """Whether processes are let through to a container engine, by its setting or by its socket's path."""
        if not self.is_on or self._settings.allow_docker:
            return True
        return any(path in self._places.allowed for path in real_paths(self._places.docker.sockets_in_use))

    @property
    def caveats(self) -> str:
        """What the user's settings have taken from its protection, to follow the mechanism's name."""
        if not self.is_on:
            return ""
        texts = ["; Docker is allowed, and is a way out"] if self.grants_docker else []
        if self._settings.execution_mode == "current":
            texts.append("; it cannot protect this checkout: its ignored files, .env, branches and stash")
        return "".join(texts)

    @property
    def tools_without_tokens(self) -> frozenset[str]:
        """The build tools whose registry tokens are kept from sessions and checks."""
        return self._tokens.tools if self.is_on else frozenset()

    def describe(self) -> str:
        """The sandbox in a few words, for the banner."""
        if not self.is_on:
            return "off, so agents and checks run with all your rights"
        try:
            name = self.mechanism.name
        except GrindError:
            return "none works here; see: git grind doctor"
        return name + self.caveats

    def check_settings(self) -> None:
        """Raises `UsageError` for a path that cannot be allowed."""
        if self.is_on:
            _ = self._places.allowed

    def describe_needs(self, needs: list[Need]) -> str:
        return advice.with_overrides(describe_needs(needs), self._settings)

    def needs(self, commit: str, verify_command: str) -> list[Need]:
        """What the user has, the project shows a need of, and no setting has granted or given up."""
        key = commit, verify_command
        if key not in self._needs:
            self._needs[key] = list(self._find_needs(commit, verify_command)) if self.is_on else []
        return self._needs[key]

    def advice(self, output: str) -> str:
        """What to add when the target itself fails its setup or its check with this output."""
        if not self.is_on:
            return ""
        withheld = [*filter(self._is_credential, self.withheld()), *self._withheld_docker]
        for_setup = self.withheld(is_setup=True)
        named = [
            Need(name, "", is_for_setup=name in for_setup and self._tokens.is_token(name))
            for name in withheld
            if advice.names(output, name)
        ]
        view = self._tokens.for_others
        text = advice.advise(output, self._places, [*view.hidden, *view.stand_ins], named, self._user)
        return "\n" + advice.with_overrides(text, self._settings)

    def withheld(self, *, is_setup: bool = False, kept: re.Pattern[str] | None = None) -> list[str]:
        """The names of the user's variables that a process does not get."""
        allowed = {name.removeprefix("setup:") if is_setup else name for name in self._settings.allow_env}
        allowed.update(self._docker_variables)
        if is_setup:
            allowed.update(x for x in self._logins if _FOR_DOWNLOADS.fullmatch(x) or self._tokens.is_token(x))
        elif kept:
            allowed.update(filter(credentials.MODEL_ADDRESS.fullmatch, self._logins))
        return [name for name in self._guarded if name not in allowed and not (kept and kept.fullmatch(name))]

    def environment(self, environ: Mapping[str, str], access: Access, temp: Path) -> dict[str, str]:
        """The variables that a confined process gets.

        `temp` is a folder of the slot's, for a mechanism that has no /tmp to offer.
        """
        if not self.is_on:
            return {name: value for name, value in environ.items() if name not in self._ours}
        withheld = self.withheld(is_setup=access.is_setup, kept=access.variables)
        has_whole_temp = self.mechanism.has_mounts or self._places.is_temp_free
        temporary = str(self._places.temp[0] if has_whole_temp else temp)
        return (
            {name: value for name, value in environ.items() if name not in withheld}
            | {name: "" for name in withheld if name in self._tokens.required_variables}
            | {name: temporary for name in TEMP_VARIABLES if name == "TMPDIR" or name in environ}
            | self._cache_variables_for(access)
            | self._registry_view(access.is_setup).environ
            | self._docker_variables
            | dict(access.environ)
        )

    def confinement(self, *accesses: Access) -> Confinement:
        if not self.is_on:
            return UNCONFINED
        places, view = self._places, self._registry_view(any(access.is_setup for access in accesses))
        writable = (*places.writable, *real_paths(path for access in accesses for path in access.writable))
        asked_for = real_paths(path for access in accesses for path in access.readable)
        readable = (*places.readable, *view.readable, *asked_for)
        in_checkouts = (
            path
            for checkout in places.checkouts
            if not is_within(checkout, writable)  # As under --execution-mode current.
            for path in places.credential_files(checkout)
        )
        shown = {*writable, *readable}
        secrets = dict.fromkeys((*places.stores, *view.hidden, *in_checkouts, *self._secret_configs))
        hidden = tuple(path for path in secrets if path not in shown)
        read_only = real_paths(path for access in accesses for path in access.read_only)
        policy = Policy(writable, hidden, readable, places.protected, read_only, view.stand_ins)
        return Confinement(self.mechanism, policy)

    def _is_credential(self, variable: str) -> bool:
        return variable in self._logins or credentials.is_credential(variable)

    def _find_needs(self, commit: str, verify_command: str) -> Iterator[Need]:
        suite = Suite(self._workspace.repository, commit, self._project, verify_command)
        given_up = self._settings.go_without
        if self._withheld_docker and DOCKER not in given_up and (need := suite.need_of_docker()):
            yield need
        names = [
            name
            for name in self.withheld()
            if self._is_credential(name) and self._environ[name] and name not in given_up
        ]
        of_tests = {need.name: need for need in suite.needs_of(names)}
        yield from of_tests.values()
        for name in self.withheld(is_setup=True):
            if name in names and name not in of_tests and self._tokens.is_token(name):
                yield Need(name, "a package manager reads it to log in to a registry", is_for_setup=True)

    @property
    def _withheld_docker(self) -> list[str]:
        is_reached = self.grants_docker or (
            "DOCKER_HOST" in self._settings.allow_env and not self._places.docker.sockets_in_use
        )
        return [DOCKER] if self._places.docker.is_present and not is_reached else []

    @cached_property
    def _ours(self) -> set[str]:
        settings, fetched = self._settings, self._workspace.issues.fetched()
        calls_forge = settings.land == "pull-request" or settings.issue_label or fetched.issues
        return {*_OURS_ALONE, *(_GITHUB_TOKENS if calls_forge else ())} - set(settings.allow_env)

    @cached_property
    def _docker_variables(self) -> dict[str, str]:
        return self._places.docker.variables if self.grants_docker else {}

    @cached_property
    def _secret_configs(self) -> tuple[Path, ...]:
        """A slot's git has copies without our settings. In the user's own checkout, git needs the files."""
        is_in_place = self._settings.execution_mode == "current"
        return () if is_in_place else real_paths(self._settings.files_with_secrets())

    def _registry_view(self, is_setup: bool) -> View:
        return self._tokens.for_setup if is_setup else self._tokens.for_others

    @cached_property
    def _tokens(self) -> RegistryTokens:
        return RegistryTokens(
            self._environ,
            self._project,
            self._workspace.folder / "registries",
            lambda: self._places.cache,
            self._places.allowed,
            self._settings.allow_env,
            lambda: self.mechanism.has_mounts,
        )

    def _cache_variables_for(self, access: Access) -> dict[str, str]:
        """An agent's CLI that may write to a folder of the user's has to find it in its usual place."""
        folders = {"XDG_DATA_HOME": self._user.data, "XDG_STATE_HOME": self._user.state}
        kept = [name for name, top in folders.items() if any(is_within(x, [top]) for x in access.writable)]
        return {name: value for name, value in self._cache_variables.items() if name not in kept}

    @cached_property
    def _cache_variables(self) -> dict[str, str]:
        workspace, read = self._workspace, self._project.read
        checkout = workspace.repository.checkout if self._settings.execution_mode == "current" else None
        uses_pnpm = any(read(name) is not None for name in ("pnpm-lock.yaml", "pnpm-workspace.yaml"))
        return toolchains.prepare_caches(
            self._environ,
            self._places.cache,
            checkout or workspace.folder,
            uses_pnpm=uses_pnpm or b"pnpm" in (read("package.json") or b""),
        )
