"""What a confined process may touch, whichever mechanism enforces it."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

SHARED_TEMP = (Path("/tmp"), Path("/var/tmp"))


@dataclass(frozen=True)
class Policy:
    """The paths that a confined process may read and write.

    Everything can be read but `hidden`, and nothing written but `writable`. The nearest path decides.

    All paths are real: absolute, with no link in them.
    """

    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Read-only places that stay in view inside a hidden folder, or inside a private /tmp."""
    protected: tuple[Path, ...] = ()
    """The user's own folders, which stay read-only even if they lie in a /tmp that is shared."""
    read_only: tuple[Path, ...] = ()
    """Places inside a writable folder that are kept from being written, by the mechanisms that can."""
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    """Files, each with another that is shown in its place. Only a mechanism that `has_mounts` can."""


@dataclass(frozen=True)
class Access:
    """What one kind of process needs beyond the common policy. Paths that do not exist are passed over."""

    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    variables: re.Pattern[str] | None = None
    """The names of the variables that it keeps although they look like credentials."""
    environ: Mapping[str, str] = field(default_factory=dict)
    """Variables to set."""
    is_setup: bool = False


class Mechanism(Protocol):
    """One way for the operating system to enforce a policy."""

    name: str
    has_mounts: bool
    """Whether a program gets a view of its own: a private /tmp, and one file in another's place."""

    def spawn(self, policy: Policy, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """Starts a program as `subprocess.Popen` does, confined."""

    def program_of(self, child: subprocess.Popen[bytes]) -> int:
        """The id of the program itself, which a launcher may stand in front of."""


class Unconfined:
    """The mechanism of `--sandbox off`, and of our own programs."""

    name = "off"
    has_mounts = False

    def spawn(self, policy: Policy, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(argv, **options)

    def program_of(self, child: subprocess.Popen[bytes]) -> int:
        return child.pid


@dataclass(frozen=True)
class Confinement:
    """A policy, and the mechanism that enforces it."""

    mechanism: Mechanism
    policy: Policy

    def spawn(self, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        return self.mechanism.spawn(self.policy, argv, **options)


UNCONFINED = Confinement(Unconfined(), Policy())


def real_paths(paths: Iterable[str | Path]) -> tuple[Path, ...]:
    """Those of the paths that exist, with their links resolved, once each."""
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths if os.path.exists(path)))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    """Whether it is one of these, or lies in one."""
    name = f"{path}/"
    return any(name.startswith(f"{folder}/".replace("//", "/")) for folder in folders)
