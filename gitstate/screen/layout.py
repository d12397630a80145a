"""What a change must not do to the layout of the tree: links, names that clash, and nested repositories."""

import os
import posixpath
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path, PurePosixPath

from gitstate.files import read_if_present
from gitstate.git.process import Git, GitError, split_paths
from gitstate.git.repository import Repository, config_entries
from gitstate.git.reserved_names import RESERVED, is_reserved
from gitstate.model.values import ScreenFinding
from gitstate.screen.findings import finding
from gitstate.store.store import Store
from gitstate.store.trees import Difference, Entry, entries

_MOST_HOPS = 40
Listing = Callable[[str], dict[str, Entry]]
"""Gives the entries of a folder after the change."""


def layout_findings(
    store: Store, checkout: Path | None, base: str, tree: str, changes: Sequence[Difference]
) -> Iterator[ScreenFinding]:
    @cache
    def listing(folder: str) -> dict[str, Entry]:
        return entries(store, f"{tree}:{folder}")

    repository = store.repository
    yield from _clashes(listing, [change.path for change in changes if change.new.id and not change.old.id])
    new_names = (x.path for x in changes if not x.old.id and is_reserved(posixpath.basename(x.path)))
    yield from (finding(path, RESERVED, "reserved") for path in new_names)
    yield from _nested(
        repository, tree, [x.path for x in changes if x.new.is_gitlink and not x.old.is_gitlink]
    )
    links = [change for change in changes if change.new.is_link]
    new_links = [link.path for link in links if not link.old.is_link]
    ignored = _ignored(repository, checkout, (base, tree), new_links) if new_links else set()
    for path, _, new in links:
        if _leaves(repository, listing, path):
            yield finding(path, "is a link that leaves the repository. Remove it.", "leaves", new.id)
        elif path in ignored:
            fault = (
                "is a link in an ignored path's place, where a pull would destroy what is there. Remove it."
            )
            yield finding(path, fault, "ignored", new.id)


def _clashes(listing: Listing, added: list[str]) -> Iterator[ScreenFinding]:
    spellings = {_folded(posixpath.basename(path)) for path in added}

    @cache
    def by_spelling(folder: str) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in sorted(x for x in listing(folder) if _folded(x) in spellings):
            groups[_folded(name)].append(posixpath.join(folder, name))
        return groups

    for folder, name in map(posixpath.split, added):
        if len(paths := by_spelling(folder)[_folded(name)]) > 1:
            fault = "differ only by case, so macOS and Windows cannot check them out. Rename the new one."
            yield finding(" and ".join(paths), fault, "case")


def _folded(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name).casefold()


def _nested(repository: Repository, tree: str, gitlinks: list[str]) -> Iterator[ScreenFinding]:
    if not gitlinks:
        return
    try:
        settings = config_entries(repository.git.run("config", f"--blob={tree}:.gitmodules", "--list", "-z"))
    except GitError:
        settings = []
    declared = {posixpath.normpath(value) for key, value in settings if key.endswith(".path")}
    fault = "is a repository of its own that .gitmodules lacks, so its files would not land. Remove its .git."
    yield from (finding(path, fault, "gitlink") for path in gitlinks if path not in declared)


def _leaves(repository: Repository, listing: Listing, link: str) -> bool:
    """Follows it as the system would, through the tree's other links. The git directory is outside."""
    ahead, hops = link.split("/")[::-1], 0
    passed: list[tuple[str, Entry]] = []
    while ahead and hops < _MOST_HOPS:
        name = ahead.pop()
        if name.lower() == ".git" or (name == ".." and not passed):
            return True
        if name == "..":
            passed.pop()
        elif name not in ("", "."):
            is_listed = not passed or passed[-1][1].is_folder
            entry = listing("/".join(x for x, _ in passed)).get(name, Entry()) if is_listed else Entry()
            if entry.is_link and (found := repository.objects.read(entry.id)):
                if found.data.startswith(b"/"):
                    return True
                ahead += os.fsdecode(found.data).split("/")[::-1]
                hops += 1
            else:
                passed.append((name, entry))
    return False


def _ignored(
    repository: Repository, checkout: Path | None, trees: Sequence[str], links: list[str]
) -> set[str]:
    """By the rules before the change, after it, and in the user's checkout."""
    readers: list[Callable[[str], bytes | None]] = [partial(repository.read_file, tree) for tree in trees]
    if checkout is None:
        return {path for read in readers for path in _ignored_as_folders(repository, read, links)}
    readers.append(lambda path: read_if_present(checkout / path))
    found = {path for read in readers for path in _ignored_as_folders(repository, read, links)}
    listing = ("--literal-pathspecs", "ls-files", "--others", "--ignored", "--exclude-standard", "--")
    folders = (path for path in links if path not in found and (checkout / path).is_dir())
    return found | {path for path in folders if repository.git_in(checkout).attempt(*listing, path)}


def _ignored_as_folders(
    repository: Repository, read: Callable[[str], bytes | None], links: list[str]
) -> list[str]:
    """Git applies `data/` and `data/*` to no link, so it is asked about a file in a folder of that name."""
    with tempfile.TemporaryDirectory() as top:
        for link in links:
            Path(top, link).mkdir(parents=True, exist_ok=True)
        for rules in {folder / ".gitignore" for link in links for folder in PurePosixPath(link).parents}:
            if text := read(str(rules)):
                Path(top, rules).write_bytes(text)
        git = Git(Path(top), repository.environ | {"GIT_DIR": str(repository.git_dir), "GIT_WORK_TREE": top})
        asked = b"".join(os.fsencode(f"./{link}/file\0") for link in links)
        try:
            answer = git.run("check-ignore", "--no-index", "-z", "--stdin", input=asked)
        except GitError as error:
            if error.output:  # Otherwise its exit code only says that none is ignored.
                raise
            return []
    return [posixpath.dirname(posixpath.normpath(path)) for path in split_paths(answer)]
