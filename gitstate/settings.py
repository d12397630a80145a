"""Every setting: its name, type, default and help. The flag, variable and git key follow from the name."""

import math
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, Generic, Self, TypeVar, overload

from gitstate.errors import GrindError, UsageError
from gitstate.git.process import GitError, split_paths
from gitstate.git.repository import Repository, parse_config
from gitstate.model.values import DEFAULT_ATTEMPTS, DEFAULT_FIXES, DEFAULT_REVIEW_ROUNDS

T = TypeVar("T")

MAX_JOBS = 64
_SCHEME = "[A-Za-z0-9]+://"
_YEAR = 365 * 86400
SETTINGS_FOLDER = ".grind/"
TRACKED_FILE = f"{SETTINGS_FOLDER}config"


def text(value: str) -> str:
    return value


def count(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise ValueError("a whole number, 0 or more")
    return int(value)


def slots(value: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", value) and 1 <= int(value) <= MAX_JOBS):
        raise ValueError(f"a whole number from 1 to {MAX_JOBS}")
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
    return min(seconds, _YEAR)


def pause(value: str) -> float:
    return 0 if re.fullmatch(r"0+[hms]?", value) else duration(value)


def limit(value: str) -> float:
    return pause(value) or _YEAR


def usd(value: str) -> float:
    if not re.fullmatch(r"\$?(?:[0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)", value):
        raise ValueError("an amount in dollars, such as 20 or 2.50")
    return float(value.lstrip("$"))


def time_of_day(value: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", value)):
        raise ValueError("a local time on the 24-hour clock, such as 07:00 or 23:30")
    return int(match[1]), int(match[2])


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    """Wraps a parser so that no value reads as None, for a setting where that differs from 0."""

    @wraps(parse)
    def parse_if_given(value: str) -> T | None:
        return parse(value) if value else None

    return parse_if_given


def one_of(*choices: str) -> Callable[[str], str]:
    def choice(value: str) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value

    choice.__name__ = "|".join(choices)
    return choice


def paths(value: str) -> tuple[str, ...]:
    found = tuple(filter(None, value.split(":")))
    if not all(os.path.isabs(os.path.expanduser(path)) for path in found):
        raise ValueError("paths that start with / or ~/, separated by colons")
    return found


def files(value: str) -> tuple[str, ...]:
    found = tuple(map(posixpath.normpath, filter(None, value.split(":"))))
    for path in found:
        if not (path.isprintable() and path.lower().endswith(".md")) or path.startswith(
            ("/", "../", ".git/")
        ):
            raise ValueError(
                "Markdown files in the repository, separated by colons, such as specs/login/tasks.md"
            )
    return found


def names(value: str) -> tuple[str, ...]:
    found = tuple(filter(None, map(str.strip, value.split(","))))
    if not all(re.fullmatch(r"(?:setup:)?[A-Za-z_]\w*", name, re.ASCII) for name in found):
        raise ValueError("names of variables, separated by commas, such as NPM_TOKEN or setup:NPM_TOKEN")
    return found


def agents(value: str) -> tuple[tuple[str, str], ...]:
    """Each backend with its model, which may be empty."""
    found = [part.strip().partition(":")[::2] for part in value.split(",") if part.strip()]
    if not all(backend for backend, _ in found):
        raise ValueError("BACKEND[:MODEL], separated by commas, such as claude-code:haiku,claude-code:opus")
    return tuple(found)


def urls(value: str) -> tuple[str, ...]:
    """URLs hold commas and colons, so only white space before the next one's scheme separates them."""
    found = tuple(dict.fromkeys(filter(None, re.split(rf",?\s+(?={_SCHEME})", value.strip()))))
    if not all(re.fullmatch(rf"{_SCHEME}.*", url) for url in found):
        raise ValueError("Apprise URLs, separated by spaces, such as ntfys://ntfy.example.com/topic")
    return found


def concealed_urls(value: str) -> str:
    """Only their schemes, since any other part of such a URL may be its secret."""
    schemes = re.findall(rf"(?<!\S){_SCHEME}", value)
    return " ".join(f"{scheme}[redacted]" for scheme in schemes or [""]) if value.strip() else value


def url(value: str) -> str:
    """The address of a site, ending in a slash. A login or a token in it is dropped."""
    address = without_token(value)
    if value and not re.fullmatch(r"https?://[^\s/]+\S*", address):
        raise ValueError("an address such as https://grind.example.com or http://192.168.1.5:8765")
    return address and address.rstrip("/") + "/"


def without_token(value: str) -> str:
    return re.sub(r"(?s)(?<=//)[^/?#]*@|[?#].*", "", value)


SEPARATORS: dict[object, str] = {urls: " ", paths: ":", files: ":", names: ","}
"""A setting of one of these types is a list. Its flag, and its git key, can be repeated."""


class Setting(Generic[T]):
    """One setting: how its text is parsed, its default and its help. On `Settings`, it reads as its value."""

    def __init__(
        self,
        parse: Callable[[str], T],
        default: str,
        help: str,
        *,
        local: bool = False,
        conceal: Callable[[str], str] = text,
        tao: str = "",
    ) -> None:
        self.parse = parse
        self.default = default
        self.help = help
        self.local = local
        """Too powerful for a file that anyone with push access can change."""
        self.conceal = conceal
        """Takes the secrets out of a value as it was written."""
        self.tao = tao
        """The variable that tao has for it, which is read after our own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.flag = f"--{name.replace('_', '-')}"
        self.off_flag = f"--no-{self.flag[2:]}"
        self.variable = f"TG_{name.upper()}"
        self.variables = self.variable, f"DVB_{name.upper()}"  # Both of taskgrind's prefixes.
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
            raise UsageError(f"{source} is {self.conceal(written)!r}; expected {expected}") from None
        return value


class Settings:
    """The value of every setting.

    Each is taken from the first that gives it: its flag, its variable, git config, the tracked file, its
    default.
    """

    target = Setting(
        text, "", "Branch to land on; it is made if missing. Default: the one checked out.", local=True
    )
    backend = Setting(text, "", "Coding agent to use. Default: the first one installed.", tao="TAO_AGENT")
    agent_command = Setting(text, "", "Use this shell command as the agent.", local=True)
    model = Setting(text, "", "Model to ask the backend for.")
    fallback = Setting(
        text, "", "Agents to use in turn while the provider is down or refuses: BACKEND[:MODEL], ..."
    )
    ladder = Setting(
        agents, "", "Agents to try in turn on a task that keeps failing, weakest first: BACKEND[:MODEL], ..."
    )
    effort = Setting(
        optional(one_of("low", "medium", "high", "xhigh", "max")),
        "",
        "How hard the model reasons. Default: as the CLI is set up.",
    )
    plan_backend = Setting(text, "", "Backend for planning. Default: the same as for the work.")
    plan_model = Setting(text, "", "Model for planning. Default: the same as for the work.")
    fix_backend = Setting(text, "", "Backend for fixes and conflicts. Default: the same as for the work.")
    fix_model = Setting(text, "", "Model for fixes and conflicts. Default: the same as for the work.")
    skill = Setting(text, "", "An installed skill that each working session is told to use.")
    prompt = Setting(text, "", "Text to add to every session's prompt.")
    dangerously_skip_permissions = Setting(
        switch,
        "false",
        "Turn off the agent CLI's own permission checks. The sandbox stays on.",
        local=True,
        tao="TAO_DANGEROUSLY_SKIP_PERMISSIONS",
    )
    sandbox = Setting(
        one_of("auto", "off", "bubblewrap", "landlock", "seatbelt"),
        "auto",
        "What confines sessions, setup, checks and commit hooks; auto takes the best that works.",
        local=True,
    )
    allow_write = Setting(paths, "", "A path that the sandbox lets processes write to.", local=True)
    allow_read = Setting(paths, "", "A hidden path that the sandbox lets processes read.", local=True)
    allow_env = Setting(
        names, "", "A variable to let into the sandbox; setup:NAME gives it to setup alone.", local=True
    )
    allow_docker = Setting(
        switch, "false", "Let processes use Docker, through which they can leave the sandbox.", local=True
    )
    go_without = Setting(
        names, "", "Run even though the tests seem to need this withheld variable, or docker.", local=True
    )
    follow_ups = Setting(
        one_of("propose", "run"),
        "propose",
        "Whether tasks that a session adds wait for you to accept them, or are worked.",
    )
    setup = Setting(text, "", "Command that installs a worktree's dependencies. Default: detected.")
    verify = Setting(switch, "true", "Verify each change before it lands.")
    verify_command = Setting(
        text, "", "Command that verifies a change. Default: detected.", tao="TAO_MERGE_VERIFY_COMMAND"
    )
    try_new_tests = Setting(
        switch, "true", "When there is time, see whether new tests fail without the change."
    )
    review = Setting(switch, "true", "Have a second, read-only session review each change.", tao="TAO_REVIEW")
    review_backend = Setting(text, "", "Backend for reviews. Default: the same as for the work.")
    review_model = Setting(text, "", "Model for reviews. Default: the same as for the work.")
    human_review = Setting(switch, "false", "Every change waits for a person's approval.")
    human_spec_review = Setting(switch, "false", "Every specification waits for a person's approval.")
    commit_style = Setting(
        one_of("auto", "plain", "conventional"),
        "auto",
        "Style of commit messages; auto follows the repository's tools, or else its history.",
    )
    land = Setting(
        one_of("local", "push", "pull-request", "none"),
        "local",
        "Where finished work goes; with none, it waits for git grind merge.",
        local=True,
        tao="TAO_PULL_REQUEST",
    )
    issue_label = Setting(text, "", "Work the open issues that somebody with write access gave this label.")
    forge = Setting(
        one_of("auto", "github", "gitea"),
        "auto",
        "The software on the remote's host; gitea covers Forgejo, and auto goes by the URL.",
        local=True,
    )
    forge_url = Setting(
        text, "", "Gitea's web address, if the remote uses SSH and it is not https://HOST.", local=True
    )
    auto_merge = Setting(
        switch, "false", "Merge a pull request once its CI has passed and nobody objects.", local=True
    )
    max_open_requests = Setting(
        count, "10", "Start no independent task while this many pull requests are open; 0 for no limit."
    )
    forge_interval = Setting(duration, "1m", "How often a run asks the forge about issues and pull requests.")
    auto_rework = Setting(
        switch, "true", "Fix a review's findings without waiting for a person to ask.", tao="TAO_AUTO_REWORK"
    )
    execution_mode = Setting(
        one_of("isolated", "current"),
        "isolated",
        "Where sessions work; current is your own, clean checkout.",
        local=True,
        tao="TAO_EXECUTION_MODE",
    )
    commit_policy = Setting(
        one_of("slice", "none"),
        "slice",
        "With slice, the run commits; with none, you get the finished work uncommitted.",
        tao="TAO_COMMIT_POLICY",
    )
    watch = Setting(switch, "false", "Wait for more tasks when none is ready.")
    sweep = Setting(switch, "false", "When no task is ready, have an agent look for more.")
    squash = Setting(switch, "true", "Land one commit for each task.")
    jobs = Setting(slots, "1", "Agent sessions to run at once.")
    checks = Setting(
        count,
        "0",
        "Checks to run at once, beside the sessions. Default: as many as --jobs, or 1 with Docker.",
    )
    stack = Setting(
        count, "3", "How many unlanded changes a task may be built on; 0 waits for its blockers to land."
    )
    max_instances = Setting(
        count, "0", "Most session slots that all runs in this repository may use; 0 for no limit."
    )
    queue = Setting(files, "", "A tasks.md of spec-kit, Kiro or OpenSpec to work in place, beside TASKS.md.")
    tag = Setting(text, "", "Work only tasks with one of these tags, separated by commas.")
    remote = Setting(text, "", "Remote that the queue is shared through; set by init --remote.", local=True)
    remote_prefix = Setting(text, "refs/grind/", "Where state is kept on the remote.", local=True)
    key_file = Setting(
        text, "", "An OpenSSH Ed25519 key to sign state with, in place of this machine's own.", local=True
    )
    heartbeat = Setting(
        duration,
        "2m",
        "How often a run tells other machines it is alive. After three misses they take its tasks.",
    )
    sync_interval = Setting(
        count, "0", "Update your branch from the remote every this many tasks; 0 for before each task."
    )
    git_sync_timeout = Setting(
        duration, "2m", "How long a fetch, or a push of state or saved work, may take."
    )
    time_limit = Setting(duration, "10h", "How long a run may take.")
    until = Setting(
        optional(time_of_day),
        "",
        "Local time of day at which the run ends. It replaces the default limit of 10h.",
    )
    max_session = Setting(
        limit, "1h", "How long one agent session may take; 0 for no limit.", tao="TAO_SESSION_TIMEOUT"
    )
    idle_timeout = Setting(duration, "15m", "How long an agent may be silent with no tool running.")
    verify_timeout = Setting(duration, "30m", "How long one setup or verify command may take.")
    max_tasks = Setting(count, "0", "Stop after this many tasks; 0 for no limit.")
    max_slices = Setting(count, "0", "Stop after this many slices; 0 for no limit.")
    budget = Setting(
        optional(usd),
        "",
        "Most that a run may spend; 0 for no limit. Default: $50 in 24 hours, unless a subscription pays.",
    )
    task_budget = Setting(
        usd, "0", "Most that one task may spend, over all runs; 0 for no limit.", tao="TAO_MAX_SLICE_COST"
    )
    token_budget = Setting(
        optional(count),
        "",
        "Most tokens for a run, not counting cached ones. It replaces the default budget.",
    )
    task_token_budget = Setting(
        count,
        "0",
        "Most tokens for one task, over all runs; 0 for no limit.",
        tao="TAO_MAX_SLICE_OUTPUT_TOKENS",
    )
    max_attempts = Setting(count, str(DEFAULT_ATTEMPTS), "Failed or empty sessions before a task is blocked.")
    max_fix_attempts = Setting(
        count, str(DEFAULT_FIXES), "Fix sessions for failed checks before a task is blocked."
    )
    max_rework_attempts = Setting(
        count,
        str(DEFAULT_REVIEW_ROUNDS),
        "Fix sessions for rejected reviews before a task is blocked.",
        tao="TAO_MAX_REWORK_ATTEMPTS",
    )
    snapshot_interval = Setting(duration, "30s", "How often a session's uncommitted edits are saved.")
    min_free_disk = Setting(count, "512", "MiB of free disk below which no session runs.")
    cool = Setting(pause, "0", "Pause between tasks.")
    empty_queue_wait = Setting(pause, "0", "How long to wait for more tasks when none is ready.")
    min_session = Setting(pause, "30s", "An agent that crashes sooner than this counts as a fast failure.")
    max_fast = Setting(count, "20", "End the run after this many fast failures in a row; 0 for no limit.")
    max_zero_ship = Setting(
        count, "50", "End the run after this many working sessions in a row finish nothing; 0 for no limit."
    )
    early_exit_on_stall = Setting(
        switch, "false", "End the run if the last five working sessions finished fewer than two tasks."
    )
    backoff_base = Setting(pause, "1s", "Pause after repeated fast failures, multiplied by their number.")
    backoff_max = Setting(pause, "2m", "The longest pause after repeated fast failures.")
    net_wait = Setting(duration, "30s", "The longest pause between tries during an outage.")
    net_max_wait = Setting(pause, "4h", "How long an outage is waited out.")
    net_check_url = Setting(
        text, "", "A URL to probe during an outage, to see when to try again.", local=True
    )
    net_retries = Setting(count, "3", "Probes of the check URL before the network counts as down.")
    net_retry_delay = Setting(pause, "2s", "Pause between probes of the check URL.")
    session_grace = Setting(pause, "5s", "How long an interrupted agent is given to report its cost.")
    devin_path = Setting(text, "", "The devin program, if it is not on PATH.", local=True)
    shutdown_grace = Setting(pause, "0", "How long a session may go on after a signal.")
    run_header = Setting(
        switch,
        "true",
        "On a terminal, show what each slot is doing below the run's output.",
        tao="TAO_RUN_HEADER",
    )
    notify = Setting(switch, "true", "Show a desktop notice when a run ends or needs you.")
    notify_command = Setting(
        text, "", "Shell command to run when a run ends or needs you.", local=True, tao="TAO_NOTIFY_COMMAND"
    )
    notify_url = Setting(
        urls,
        "",
        "An Apprise URL to send a notice to when a run ends or needs you.",
        local=True,
        conceal=concealed_urls,
    )
    board_url = Setting(
        url, "", "The address of the board, for the links in notices.", local=True, conceal=without_token
    )
    status_file = Setting(text, "", "Keep the run's status in this JSON file.", local=True)
    log = Setting(text, "", "Write the run's log to this file.", local=True)

    def __init__(self, repository: Repository, flags: Mapping[str, str], branch: Callable[[], str]) -> None:
        self._repository = repository
        self._flags = flags
        self._branch = branch

    def lookup(self, setting: Setting[Any]) -> tuple[str, str]:
        """A setting's value as it was written, and where it was written."""
        if setting.name in self._flags:
            return self._flags[setting.name], setting.flag
        for variable in setting.variables:
            if value := self._repository.environ.get(variable):
                return value, variable
        if setting.tao and (value := self._repository.environ.get(setting.tao)):
            return self._from_tao(setting, value)
        return self._configured(setting)

    def _from_tao(self, setting: Setting[Any], value: str) -> tuple[str, str]:
        """Two of tao's variables take other words than our settings do."""
        if setting.name == "backend" and value == "claude":
            return "claude-code", setting.tao
        if setting.name != "land":
            return value, setting.tao
        try:
            if switch(value):
                return "pull-request", setting.tao
        except ValueError as expected:
            raise UsageError(f"{setting.tao} is {value!r}; expected {expected}") from None
        configured = self._configured(setting)
        return ("local", setting.tao) if configured[0] == "pull-request" else configured

    def _configured(self, setting: Setting[Any]) -> tuple[str, str]:
        key = setting.key.lower()
        if key in self._repository.config:
            value = self._repository.config[key]
            if separator := SEPARATORS.get(setting.parse):
                value = separator.join(self._repository.config_values(key))
            return value, f"git config {setting.key}"
        if not setting.local and key in self._tracked:
            return self._tracked[key], f"{setting.key} in {TRACKED_FILE}"
        return setting.default, "default"

    def shown(self, setting: Setting[Any]) -> tuple[str, str]:
        """As `lookup`, with any secret taken out."""
        written, source = self.lookup(setting)
        return setting.conceal(written), source

    def files_with_secrets(self) -> list[str]:
        """The files of git configuration in which one of our settings holds a secret."""
        repository, found = self._repository, list[str]()
        for setting in SETTINGS.values():
            key = setting.key.lower()
            if key in repository.config and any(
                setting.conceal(x) != x for x in repository.config_values(key)
            ):
                origins = split_paths(repository.git.run("config", "-z", "--show-origin", "--get-all", key))[
                    ::2
                ]
                found += (str(repository.git.folder / x[5:]) for x in origins if x.startswith("file:"))
        return found

    def model_named(self, name: str) -> str:
        """The model that `grind.alias.NAME` stands for. Any other name goes to the CLI as it is."""
        key = f"grind.alias.{name.lower()}"
        return self._repository.config.get(key) or self._tracked.get(key) or name

    def freeze(self) -> None:
        """Reads and checks every setting now, so that nothing changed later can affect them."""
        from gitstate.other_variables import refuse_dropped

        refuse_dropped(self._repository.environ)
        for name in SETTINGS:
            getattr(self, name)

    def ignored(self) -> list[str]:
        """Keys and variables that are set and have no effect."""
        from gitstate.other_variables import unknown

        variables = {name for setting in SETTINGS.values() for name in (*setting.variables, setting.tao)}
        known = {setting.key.lower(): setting for setting in SETTINGS.values()}
        keys = [
            key for key in (*self._repository.config, *self._tracked) if re.fullmatch(r"grind\.[^.]+", key)
        ]
        misspelt = [f"{key} is not a setting; see: git grind config" for key in keys if key not in known]
        too_powerful = [
            f"{setting.key} in {TRACKED_FILE} is ignored: only a flag, a variable or git config can set it"
            for key, setting in known.items()
            if setting.local and key in self._tracked
        ]
        return [*misspelt, *too_powerful, *unknown(self._repository.environ, variables)]

    @cached_property
    def _tracked(self) -> dict[str, str]:
        branch = self._branch()
        content = self._repository.read_file(f"refs/heads/{branch}", TRACKED_FILE)
        if content is None:
            return {}
        try:
            arguments = ("config", "--no-includes", "--list", "-z", "--file", "-")
            return parse_config(
                self._repository.git.run(
                    *arguments, input=b"\n".join(content.removeprefix(b"\xef\xbb\xbf").splitlines())
                )
            )
        except GitError as error:
            cause = error.output.removeprefix("fatal: ").removesuffix(" in standard input")
            raise GrindError(f"{TRACKED_FILE} on {branch} is not in git-config syntax: {cause}") from None


SETTINGS: dict[str, Setting[Any]] = {
    name: value for name, value in vars(Settings).items() if isinstance(value, Setting)
}
