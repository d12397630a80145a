"""Every setting: its name, type, default and help. The flag, variable and git key follow from the name."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, overload

from gitstate.errors import GrindError, UsageError
from gitstate.git.process import GitError
from gitstate.git.repository import Repository, parse_config
from gitstate.model.values import DEFAULT_ATTEMPTS, DEFAULT_FIXES, DEFAULT_REVIEW_ROUNDS

T = TypeVar("T")

SETTINGS_FOLDER = ".grind/"
TRACKED_FILE = f"{SETTINGS_FOLDER}config"


def text(value: str) -> str:
    return value


def count(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise ValueError("a whole number, 0 or more")
    return int(value)


def switch(value: str) -> bool:
    if value.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return value.lower() in ("1", "true", "yes", "on")


def duration(value: str) -> float:
    match = re.fullmatch(r"(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s?)?", value)
    try:
        seconds = (
            sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))
            if match
            else 0
        )
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise ValueError("a duration such as 90, 45m or 8h")
    return min(seconds, 365 * 86400)


def one_of(*choices: str) -> Callable[[str], str]:
    def choice(value: str) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value

    choice.__name__ = "|".join(choices)
    return choice


class Setting(Generic[T]):
    def __init__(self, parse: Callable[[str], T], default: str, help: str, *, local: bool = False) -> None:
        self.parse = parse
        self.default = default
        self.help = help
        self.local = local
        """Too powerful for a file that anyone with push access can change."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.flag = f"--{name.replace('_', '-')}"
        self.variable = f"TG_{name.upper()}"
        self.key = f"grind.{name[0]}{name.title().replace('_', '')[1:]}"

    @overload
    def __get__(self, settings: None, owner: type) -> Self: ...
    @overload
    def __get__(self, settings: "Settings", owner: type) -> T: ...
    def __get__(self, settings: "Settings | None", owner: type) -> Self | T:
        if settings is None:
            return self
        written, source = settings.lookup(self)
        try:
            value = settings.__dict__[self.name] = self.parse(written)
        except ValueError as expected:
            raise UsageError(f"{source} is {written!r}; expected {expected}") from None
        return value


class Settings:
    """Each is read from its flag, its variable, git config, the tracked file, then its default."""

    target = Setting(text, "", "Branch to land on, made if absent. Default: the one checked out.", local=True)
    backend = Setting(text, "", "Coding agent to use. Default: the first one installed.")
    agent_command = Setting(text, "", "Use this shell command as the agent.", local=True)
    model = Setting(text, "", "Model to ask the backend for.")
    prompt = Setting(text, "", "Focus added to every session's prompt.")
    dangerously_skip_permissions = Setting(switch, "false", "Lift the agent's confinement.", local=True)
    setup = Setting(text, "", "Command that installs a worktree's dependencies. Default: detected.")
    verify = Setting(switch, "true", "Verify each change before it lands.")
    verify_command = Setting(text, "", "Command that verifies a change. Default: detected.")
    review = Setting(switch, "true", "Have a second, read-only session review each change.")
    review_backend = Setting(text, "", "Backend for reviews. Default: the same as for the work.")
    review_model = Setting(text, "", "Model for reviews. Default: the same as for the work.")
    human_review = Setting(switch, "false", "Every change waits for a person's approval.")
    human_spec_review = Setting(switch, "false", "Every specification waits for a person's approval.")
    commit_style = Setting(
        one_of("auto", "plain", "conventional"),
        "auto",
        "auto is conventional where the repository enforces it.",
    )
    land = Setting(
        one_of("local", "none"), "local", "Where finished work goes; none stops at merge.", local=True
    )
    squash = Setting(switch, "true", "Land one commit for each task.")
    jobs = Setting(count, "1", "Tasks to work at once.")
    max_instances = Setting(count, "0", "Most slots on this repository, over all runs; 0 for no limit.")
    tag = Setting(text, "", "Work only tasks with one of these tags, separated by commas.")
    time_limit = Setting(duration, "10h", "How long a run may take.")
    max_session = Setting(duration, "1h", "How long one agent session may take.")
    idle_timeout = Setting(duration, "15m", "How long an agent may be silent with no tool running.")
    verify_timeout = Setting(duration, "30m", "How long one setup or verify command may take.")
    max_tasks = Setting(count, "0", "Stop after this many tasks; 0 for no limit.")
    max_attempts = Setting(count, str(DEFAULT_ATTEMPTS), "Failed or empty sessions before a task is blocked.")
    max_fix_attempts = Setting(count, str(DEFAULT_FIXES), "Fix sessions after failed verification.")
    max_rework_attempts = Setting(count, str(DEFAULT_REVIEW_ROUNDS), "Fix sessions after a rejected review.")

    def __init__(self, repository: Repository, flags: Mapping[str, str], branch: Callable[[], str]) -> None:
        self._repository = repository
        self._flags = flags
        self._branch = branch

    def lookup(self, setting: Setting[Any]) -> tuple[str, str]:
        """Its value as written, and where."""
        key = setting.key.lower()
        if setting.name in self._flags:
            return self._flags[setting.name], setting.flag
        if value := self._repository.environ.get(setting.variable):
            return value, setting.variable
        if key in self._repository.config:
            return self._repository.config[key], f"git config {setting.key}"
        if not setting.local and key in self._tracked:
            return self._tracked[key], f"{setting.key} in {TRACKED_FILE}"
        return setting.default, "default"

    def freeze(self) -> None:
        """Reads and checks every setting now, so that nothing changed later can affect them."""
        for name in SETTINGS:
            getattr(self, name)

    def ignored(self) -> list[str]:
        """Keys that are set and have no effect."""
        known = {setting.key.lower(): setting for setting in SETTINGS.values()}
        keys = [
            key for key in (*self._repository.config, *self._tracked) if re.fullmatch(r"grind\.[^.]+", key)
        ]
        return [f"{key} is not a setting; see: git grind config" for key in keys if key not in known] + [
            f"{setting.key} in {TRACKED_FILE} is ignored: only a flag, a variable or git config can set it"
            for key, setting in known.items()
            if setting.local and key in self._tracked
        ]

    @cached_property
    def _tracked(self) -> dict[str, str]:
        branch = self._branch()
        content = self._repository.read_file(f"refs/heads/{branch}", TRACKED_FILE)
        if content is None:
            return {}
        try:
            arguments = ("config", "--no-includes", "--list", "-z", "--file", "-")
            return parse_config(
                self._repository.git.run(*arguments, input=content.removeprefix(b"\xef\xbb\xbf"))
            )
        except GitError as error:
            cause = error.output.removeprefix("fatal: ").removesuffix(" in standard input")
            raise GrindError(f"{TRACKED_FILE} on {branch} is not in git-config syntax: {cause}") from None


SETTINGS: dict[str, Setting[Any]] = {
    name: value for name, value in vars(Settings).items() if isinstance(value, Setting)
}
