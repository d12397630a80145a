"""Choosing a mechanism that works on this machine, and proving it on a decoy."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gitstate.errors import GrindError
from gitstate.sandbox import bubblewrap, landlock, seatbelt
from gitstate.sandbox.policy import Mechanism, Policy, Unconfined

_TRIAL = 'echo done > open/file; echo changed > decoy; read -r text < secret; echo "$text"'


class Unavailable(GrindError):
    """A mechanism does not work here."""


def choose(wanted: str, path: str, folder: Path) -> Mechanism:
    """The one named, or for "auto" the best that passes the trial. `folder` is a place for the decoy."""
    if wanted == "off":
        return Unconfined()
    usual = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
    causes = []
    for name in usual if wanted == "auto" else (wanted,):
        try:
            mechanism = _FINDERS[name](path)
            _prove(mechanism, folder)
        except (Unavailable, OSError) as cause:
            causes.append(f"  {name}: {cause}")
        else:
            return mechanism
    fix = (
        "Run git grind outside any other sandbox"
        if sys.platform == "darwin"
        else "Install bubblewrap and allow user namespaces, or use Linux 6.2 or later with Landlock"
    )
    raise GrindError(
        "\n".join(("no sandbox works on this machine, so agents would run with all your rights.", *causes))
        + f"\n{fix}. In a container or virtual machine that holds nothing of value, "
        "you can do without: git config grind.sandbox off"
    )


def _find_bubblewrap(path: str) -> Mechanism:
    executable = shutil.which(bubblewrap.PROGRAM, path=path)
    if not executable:
        raise Unavailable(f"{bubblewrap.PROGRAM} is not on PATH")
    return bubblewrap.Bubblewrap(str(Path(executable).absolute()))


def _find_landlock(path: str) -> Mechanism:
    if sys.platform != "linux":
        raise Unavailable("only Linux has it")
    if (version := landlock.abi()) < landlock.OLDEST_ABI:
        raise Unavailable(f"the kernel has version {version} of it, and {landlock.OLDEST_ABI} is needed")
    return landlock.Landlock(version)


_FINDERS: dict[str, Callable[[str], Mechanism]] = {
    "bubblewrap": _find_bubblewrap,
    "landlock": _find_landlock,
    "seatbelt": lambda path: seatbelt.Seatbelt(),
}


def _prove(mechanism: Mechanism, folder: Path) -> None:
    """A confined shell must write where it may, and neither change the decoy nor read the secret."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=folder, prefix="decoy-") as name:
        place = Path(name).resolve()
        (place / "open").mkdir()
        for file in ("decoy", "secret"):
            (place / file).write_text("untouched\n")
        policy = Policy(writable=(place / "open",), hidden=(place / "secret",), protected=(place,))
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        said, complaint = mechanism.spawn(
            policy, ["/bin/sh", "-c", _TRIAL], cwd=place, env={}, **pipes
        ).communicate()
        if not (place / "open/file").exists():
            raise Unavailable(complaint.decode(errors="replace").strip() or "it started nothing")
        if said.strip() or (place / "decoy").read_text() != "untouched\n":
            raise Unavailable("it did not protect a decoy")
