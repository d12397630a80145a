"""The way to a container engine. Whoever reaches one can act outside the sandbox."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST")
_SYSTEM_SOCKET = Path("/var/run/docker.sock")
_IN_HOME = """
    .docker/run/docker.sock .docker/desktop/docker.sock .colima/default/docker.sock .orbstack/run/docker.sock
    .rd/docker.sock
"""


@dataclass(frozen=True)
class Docker:
    """The user's Docker or Podman, as their variables and the usual sockets show it. None is contacted."""

    environ: Mapping[str, str]

    @property
    def sockets(self) -> list[Path]:
        """The sockets of Docker and Podman that exist."""
        runtime = Path(self.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
        usual = (
            _SYSTEM_SOCKET,
            *(self._home / name for name in _IN_HOME.split()),
            *(runtime / name for name in ("docker.sock", "podman/podman.sock")),
        )
        return [path for path in (*self._named_sockets, *usual) if os.path.exists(path)]

    @property
    def sockets_in_use(self) -> list[Path]:
        return self._named_sockets if self._hosts else self.sockets

    @property
    def is_present(self) -> bool:
        return bool(self._hosts or self.sockets)

    @property
    def settings(self) -> Path:
        """The client's folder, with its contexts, plugins and registry logins."""
        return Path(self.environ.get("DOCKER_CONFIG") or self._home / ".docker")

    @property
    def variables(self) -> dict[str, str]:
        """The variables that lead a confined client to the engine.

        Without them it would look in XDG_RUNTIME_DIR.
        """
        if self._hosts or not self.sockets or self.sockets[0].is_relative_to(self._home):
            return self._hosts
        return {} if self.sockets[0] == _SYSTEM_SOCKET else {"DOCKER_HOST": f"unix://{self.sockets[0]}"}

    @property
    def _home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    @property
    def _hosts(self) -> dict[str, str]:
        return {name: self.environ[name] for name in VARIABLES if self.environ.get(name)}

    @property
    def _named_sockets(self) -> list[Path]:
        hosts = self._hosts.values()
        return [Path(host.removeprefix("unix://")) for host in hosts if host.startswith("unix://")]
