"""What the runner asks of an agent, what it gets back, and what an adapter provides."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum, auto
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from gitstate.agents.probe import Probe
from gitstate.agents.schemas import Schema
from gitstate.model.usage import Usage
from gitstate.sandbox.bubblewrap import Bubblewrap
from gitstate.sandbox.policy import UNCONFINED, Access, Confinement, Unconfined

ANSWER_LIMIT = 1 << 18
DETAIL_LIMIT = 2000
MODEL_KEYS = (
    r"(ANTHROPIC|OPENAI|AZURE|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|OPENROUTER|MISTRAL|GROQ|XAI|ZAI"
    r"|DEEPSEEK|CEREBRAS|TOGETHER|FIREWORKS|DASHSCOPE|MOONSHOT|KIMI|MINIMAX|ZHIPU|OPENCODE|AI_GATEWAY)_API_KEY"
    r"|ANTHROPIC_(AUTH|OAUTH)_TOKEN"
)
"""A pattern for the variables that hold the keys of well-known model providers."""


class Failure(StrEnum):
    """Why a session ended without a result."""

    login = auto()
    model = auto()
    rate_limit = auto()
    usage_limit = auto()
    no_credit = auto()
    overload = auto()
    network = auto()
    unavailable = auto()
    """The agent could not be started."""
    context_overflow = auto()
    timeout = auto()
    idle = auto()
    budget = auto()
    stopped = auto()
    crashed = auto()
    """The agent itself failed, with no cause at the provider."""

    @property
    def is_providers(self) -> bool:
        """The agent or its provider could not serve, whatever the task."""
        return self in _PROVIDERS


_PROVIDERS = {
    Failure.login,
    Failure.model,
    Failure.rate_limit,
    Failure.usage_limit,
    Failure.no_credit,
    Failure.overload,
    Failure.network,
    Failure.unavailable,
}


class Request(Struct, frozen=True):
    """All that is needed to run one session: its prompt, its folder, its permissions and its limits."""

    role: str
    prompt: str
    cwd: Path
    env: Mapping[str, str]
    transcript: Path
    timeout: float
    model: str = ""
    read_only: bool = False
    """Holds even with `skip_permissions`."""
    skip_permissions: bool = False
    idle_timeout: float | None = None
    owner: str = ""
    readable: tuple[Path, ...] = ()
    """Folders outside `cwd` with files that the prompt refers to."""
    budget_usd: float | None = None
    """For a CLI that reports its cost only at the end, but can enforce a limit itself."""
    confinement: Confinement = UNCONFINED
    schema: Schema | None = None
    """The shape of the answer, for a CLI that takes one. It may be written beside the transcript."""
    effort: str = ""
    """A level of `--effort`. Empty leaves it to the CLI's own settings."""

    @property
    def is_confined(self) -> bool:
        return not isinstance(self.confinement.mechanism, Unconfined)

    @property
    def allows_inner_sandbox(self) -> bool:
        """Whether a CLI's own sandbox has a chance to start. None can inside Landlock or Seatbelt."""
        return isinstance(self.confinement.mechanism, Unconfined | Bubblewrap)


class Progress(Struct, frozen=True):
    """What a running session is doing, and what it has used."""

    activity: str
    usage: Usage
    """Of the whole session so far."""


class Outcome(Struct, frozen=True):
    """How a session ended: its answer or its failure, and what it used."""

    answer: str
    usage: Usage
    model: str
    """The one really used if the CLI says so, else the one asked for."""
    seconds: float
    failure: Failure | None
    detail: str
    resets_at: float | None
    """When a limit lifts, in seconds since the epoch."""
    exit_code: int = 0
    refused_writes: tuple[str, ...] = ()
    """Files of the worktree that the CLI kept its model from writing, and that stayed as they were."""


class Account(Struct, frozen=True):
    """Who pays for a backend's sessions."""

    description: str
    """A few words. They may name a variable, and never hold its value."""
    is_subscription: bool = False
    """Known to cost nothing by the token, whatever cost the CLI reports."""


class Launch(Struct, frozen=True):
    """The command line and the variables that start an agent."""

    argv: list[str]
    env: Mapping[str, str]
    stdin: str | None = None
    """What it reads in place of the prompt, if that reaches it in another way."""


class Reader(ABC):
    """Parses one session's output as it arrives, and keeps what that has said so far."""

    retry_seconds = math.inf
    """How long the CLI may keep retrying a provider's error. Only for one whose recovery shows at once."""
    greeting_seconds = math.inf
    """How long an agent that answers as soon as it has started may take to do so."""

    def __init__(self) -> None:
        self.answer = ""
        self.usage = Usage()
        self.model = ""
        self.activity = ""
        self.finished = False
        """The agent has given its result, good or bad, and has only to exit."""
        self.failure: Failure | None = None
        """Cleared again if the agent recovers."""
        self.detail = ""
        self.resets_at: float | None = None
        self.refused_writes: set[str] = set()
        """Paths as the model gave them."""

    def input(self, request: Request, prompt: bytes) -> AbstractContextManager[bytes | int]:
        """The agent's stdin: its bytes, or the descriptor of a pipe if the agent has to be answered."""
        return nullcontext(prompt)

    def cancel(self) -> bool:
        """Asks the agent to end its work, if there is a better way than SIGINT. Says whether there was."""
        return False

    def count_unreported(self, env: Mapping[str, str]) -> Usage:
        """What the session has used besides `usage`, by the CLI's own records.

        It is asked every second and at the end, and may add to `refused_writes` from those records.
        """
        return Usage()

    @abstractmethod
    def feed(self, chunk: bytes) -> Iterator[None]:
        """Takes in stdout, pausing after each step that it understood."""

    @abstractmethod
    def feed_stderr(self, chunk: bytes) -> Iterator[None]: ...

    @abstractmethod
    def close(self, code: int) -> None:
        """The agent exited by itself."""

    @abstractmethod
    def is_working(self, pid: int) -> bool:
        """Whether a silent agent has a reason for it, such as a tool that is still running."""


class Backend(ABC):
    """One kind of agent. It holds no session state, so threads may share it."""

    name: ClassVar[str]
    reports_causes: ClassVar[bool] = False
    """Without them, any failure reads as a crash."""
    reports_tokens: ClassVar[bool] = False
    reports_cost: bool = False
    reports_when_interrupted: ClassVar[bool] = False
    """It says what a session cost if it gets SIGINT, and not if it is terminated."""
    enforces_budget: ClassVar[bool] = False
    """It stops by itself at `Request.budget_usd`."""
    model_decides_account: ClassVar[bool] = False
    takes_effort: ClassVar[bool] = True

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    @abstractmethod
    def reader(self) -> Reader: ...

    def access(self, env: Mapping[str, str], model: str) -> Access:
        """What its sessions need in the sandbox: a login's files, and the variables that hold keys.

        Only the user's own settings count. A project's must not be able to ask for a credential.
        """
        return Access(variables=re.compile(f"{MODEL_KEYS}|CODEX_API_KEY|CLAUDE_CODE_OAUTH_TOKEN"))

    @abstractmethod
    def account(self, probe: Probe, project: Path, model: str) -> Account:
        """Who pays for sessions with this model. `project` is a folder with the project's settings."""

    def why_logged_out(self, probe: Probe, project: Path, model: str) -> str:
        """Why the CLI is known to have no login, or nothing. No model is asked, so a bad key still passes."""
        return ""


class Cli(Backend):
    """A backend that is an installed program."""

    program: ClassVar[str]
    install: ClassVar[str]

    def __init__(self, executable: str) -> None:
        self.executable = executable


def model_flag(request: Request) -> list[str]:
    return ["--model", request.model] if request.model else []


def effort_flag(request: Request, flag: str, *, highest: str = "max", prefix: str = "") -> list[str]:
    """The arguments that set the level of effort, if one was asked for.

    `highest` is the CLI's name for its top level.
    """
    level = highest if request.effort == "max" else request.effort
    return [flag, prefix + level] if level else []
