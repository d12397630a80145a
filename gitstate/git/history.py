"""Questions about what reached a branch."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

from gitstate.git.process import Git, decode
from gitstate.git.repository import Repository

_DIFF = ("-r", "-p", "-U1", "--binary", "--no-renames")
_POSITIONS = re.compile(rb"^(?:@@|index) .*\n", re.MULTILINE)


def trailers(repository: Repository, name: str, tip: str, seen: str) -> list[tuple[str, str]]:
    """The value of each trailer of this name in `seen..tip`, with that commit."""
    output = repository.git.run(
        *(
            "rev-list",
            "--ignore-missing",
            "--no-commit-header",
            f"--grep={name}:",
            "--format=%x00%H%n%B",
        ),
        *(tip, *([f"^{seen}"] if seen else []), "--"),
    )
    # Not only the last paragraph: a squash merge indents the messages that it quotes.
    pattern = re.compile(rf"^[ \t]*{name}: (.*\S)", re.MULTILINE)
    commits = (text.partition("\n") for text in output.decode(errors="replace").split("\0")[1:])
    return [(id, commit) for commit, _, message in commits for id in pattern.findall(message)]


def patch_id(repository: Repository, old: str, new: str, aside: Sequence[str]) -> str:
    """Names a change wherever in its files it applies. Unlike `git patch-id`, it minds white space.

    Empty for no change, and for one whose commits are not in this clone.
    """
    old, new = repository.resolve(old), repository.resolve(new)
    if not (old and new):
        return ""
    return _digest(repository.git.run("diff-tree", *_DIFF, old, new, "--", *aside))


@lru_cache(maxsize=8)  # Tasks that wait together ask about the same commits.
def patch_ids(repository: Repository, old: str, new: str, aside: tuple[str, ...]) -> dict[str, str]:
    """The commits in `old..new` by their patch ids."""
    commits = repository.git.run("rev-list", "--no-merges", f"{old}..{new}", "--")
    output = repository.git.run("diff-tree", "--stdin", *_DIFF, "--", *aside, input=commits)
    parts = re.split(rb"(?m)^([0-9a-f]{40,64})\n(?=diff --git )", output)[1:]
    return {_digest(patch): decode(commit) for commit, patch in zip(parts[::2], parts[1::2], strict=True)}


def commits_made_on(git: Git, ref: str) -> list[str]:
    """The commits that a ref's reflog says were made on it, not merged or checked out. Newest first."""
    lines = git.attempt("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--")
    return re.findall(r"(?m)^(\w+) (?:commit|cherry-pick|revert|am)\b", lines or "")


def created_at(git: Git, ref: str) -> int:
    """When a branch was made, in seconds since the epoch, or zero if its reflog does not go back that far."""
    lines = git.attempt(
        "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gd %gs", ref, "--"
    )
    found = re.search(r"@\{(\d+)\} branch: Created from [^\n]*\Z", lines or "")
    return int(found[1]) if found else 0


def _digest(patch: bytes) -> str:
    return hashlib.sha256(_POSITIONS.sub(b"", patch)).hexdigest() if patch else ""
