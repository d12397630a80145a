"""Lock files, and the command that brings each up to date with its manifest and upgrades nothing."""

import posixpath
import re
from collections import Counter

from gitstate.toolchains.programs import either

_NPM = "npm install --package-lock-only --ignore-scripts --no-audit --no-fund"
_COMMANDS = {
    "uv.lock": "uv lock",
    "poetry.lock": either(
        "poetry lock --no-update", "poetry lock"
    ),  # Poetry 2 has made the flag its default.
    "pdm.lock": "pdm lock --update-reuse",
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "yarn.lock": "yarn install --non-interactive --ignore-scripts",
    "bun.lock": "bun install --lockfile-only --ignore-scripts",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
}
_YARN_BERRY = "yarn install --mode=update-lockfile --no-immutable"
_VERSION_OR_COMMIT = re.compile(rb"\d\.\d|\b[0-9a-f]{40}\b")


def relock_command(path: str, content: bytes) -> str:
    """The command that makes a lock file again, in its folder. Empty if it is no lock file."""
    name = posixpath.basename(path)
    return _YARN_BERRY if name == "yarn.lock" and b"__metadata:" in content else _COMMANDS.get(name, "")


def keeps_versions(base: bytes, ours: bytes, theirs: bytes, merged: bytes) -> bool:
    """Whether a lock file that was written anew has each version that a side chose, or that both kept.

    An upgrade that only the lock file records would otherwise be lost in silence.
    """
    before, one, other = _pins(base), _pins(ours), _pins(theirs)
    chosen = [Counter({line: side[line] for line in side - before}) for side in (one, other)]
    return (one & other) | chosen[0] | chosen[1] <= _pins(merged)


def _pins(content: bytes) -> Counter[bytes]:
    return Counter(line.strip(b" \t,") for line in content.splitlines() if _VERSION_OR_COMMIT.search(line))
