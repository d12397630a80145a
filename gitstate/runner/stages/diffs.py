"""A change as a prompt shows it."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from gitstate.agents.prompt import quoted
from gitstate.git.repository import Repository

INLINE_DIFF = 60_000
_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--stat=100,70,50")
_MADE_BY_TOOLS = re.compile(
    r"(?:^|/)(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go\.(?:work\.)?sum"
    r"|Package\.resolved|\.terraform\.lock\.hcl|pylock\.toml)$"
    r"|\.(?:lock|lockfile|min\.js|min\.css|js\.map|css\.map|pb\.go)$|_pb2(?:_grpc)?\.pyi?$"
)
_GENERATED_HEADER = re.compile(rb"@generated\b|(?i:generated\b.{0,100}\bdo not edit)")
_GENERATED_PATTERN = re.compile(r"(?m)^([^#\s]\S*)[ \t].*(?<=[ \t])linguist-generated(?:=true)?(?!\S)")
_FILE_HEADER = re.compile(rb"diff --git a/(.+) b/\1\n")
_MOST_SUMMARISED = 30


def diffstat(repository: Repository, old: str, new: str, without: Iterable[str] = ()) -> str:
    git = repository.git.with_environ(GIT_LITERAL_PATHSPECS="0")
    left_out = (f":(top,exclude,literal){path}" for path in without)
    return git.run(*_DIFF, old, new, "--", *left_out).decode(errors="replace")


def write_diff(repository: Repository, base: str, commit: str, file: Path) -> None:
    """The diffstat, then the patch."""
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    file.touch(mode=0o600)
    repository.git.run(*_DIFF, "-p", f"--output={file}", base, commit)


def shown_diff(repository: Repository, base: str, file: Path) -> str:
    """What `write_diff` wrote, with no more than a count of lines for what tools made."""
    attributes = (repository.read_file(base, ".gitattributes") or b"").decode(errors="replace")
    patterns = _GENERATED_PATTERN.findall(attributes)
    stat, patches, summarised, size = b"", [], [], 0
    for header, text, added, removed in _parts(file):
        named = _FILE_HEADER.fullmatch(header)
        path = named[1].decode(errors="replace") if named else ""
        if not header:
            stat = text
        elif path and _is_generated(repository, base, path, patterns):
            summarised.append(f"{path}: {added:,} line(s) added, {removed:,} removed")
        elif (size := size + len(text)) <= INLINE_DIFF:
            patches.append(text)
    if not stat:
        return "The diff is empty."
    parts = [quoted(stat.decode(errors="replace"))]
    if size > INLINE_DIFF:
        whole = file.stat().st_size
        parts.append(
            f"The diff is too large to show here ({whole:,} bytes). Read all of it from this file: {file}"
        )
        return "\n\n".join(parts)
    if summarised:
        parts.append(f"These are lock files or generated, so their lines are left out. They are in: {file}")
        parts.append(quoted("\n".join(summarised[:_MOST_SUMMARISED])))
    return "\n\n".join(filter(None, (*parts, quoted(b"".join(patches).decode(errors="replace")))))


def _parts(file: Path) -> Iterator[tuple[bytes, bytes, int, int]]:
    """Each file's header, text, and lines added and removed. The diffstat comes first, with no header.

    A text is cut once it is too long to be shown.
    """
    header, text, added, removed, is_in_hunks = b"", bytearray(), 0, 0, False
    with file.open("rb") as lines:
        for line in lines:
            if line.startswith(b"diff --git "):
                yield header, bytes(text), added, removed
                header, text, added, removed, is_in_hunks = line, bytearray(), 0, 0, False
            elif line.startswith(b"@@"):
                is_in_hunks = True
            elif is_in_hunks and line.startswith(b"+"):
                added += 1
            elif is_in_hunks and line.startswith(b"-"):
                removed += 1
            if len(text) <= INLINE_DIFF:
                text += line
    yield header, bytes(text), added, removed


def _is_generated(repository: Repository, base: str, path: str, patterns: list[str]) -> bool:
    """Marks count only as the base has them, so that a change cannot hide a file by marking it."""
    if _MADE_BY_TOOLS.search(path):
        return True
    for pattern in patterns:
        if "/" not in pattern:
            matches = fnmatchcase(path.rpartition("/")[2], pattern)
        else:  # In git, only `**` goes past a slash.
            pattern = pattern.lstrip("/")
            matches = fnmatchcase(path, pattern) and (
                "**" in pattern or pattern.count("/") == path.count("/")
            )
        if matches:
            return True
    start = (repository.read_file(base, path) or b"")[:1000]
    return any(_GENERATED_HEADER.search(line) for line in start.split(b"\n")[:3])
