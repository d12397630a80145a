"""The user's repository: where it is, its configuration, branches and history."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gitstate.errors import GrindError
from gitstate.files import read_if_present
from gitstate.git.batch import ObjectReader, RefWriter, require_recent
from gitstate.git.process import Git, GitError, decode, split_paths, unlocated

SLOT_MARK = "grind-slot.private"
"""The key that marks the private git directory of a slot."""
_RECENT = 12
_PLACES = ("--git-common-dir", "--git-dir", "--is-inside-work-tree", "--show-cdup")
PROBES = (
    ("rev-parse", "--show-object-format", "--path-format=absolute", *_PLACES),
    ("branch", "--show-current"),
    ("config", "--list", "-z"),
)
IDENTITY = ("var", "GIT_COMMITTER_IDENT")
LIST_REFS = ("for-each-ref", "--format=%(objectname) %(refname)")


class Identity(NamedTuple):
    """The name and e-mail address that commits are made under."""

    name: str
    email: str


class Repository:
    """The git repository that a folder is in: its paths, configuration, refs and history."""

    def __init__(self, folder: Path) -> None:
        probe = Git(folder, os.environ)
        places, head, config = (probe.start(*arguments) for arguments in PROBES)
        try:
            self.object_format, common_dir, git_dir, inside, *up = _one_answer_each(probe, places.output())
        except GitError as error:
            head.process.communicate()
            config.process.communicate()
            hint = "; run git grind in a git repository" if "not a git repository" in error.output else ""
            raise GrindError(error.output.removeprefix("fatal: ") + hint) from None
        self.common_dir, self.git_dir = Path(common_dir), Path(git_dir)
        self.checkout = Path(os.path.normpath(folder / up[0])) if inside == "true" else None
        self.current_branch = decode(head.output()).strip()
        """As it was when the repository was opened; empty on a detached HEAD."""
        self._config_listing = config.output()
        self.config = parse_config(self._config_listing)
        if SLOT_MARK in self.config:
            raise GrindError(
                "this is a session that git grind started, and its git directory holds no tasks. "
                "To propose more work, add an entry to TASKS.md"
            )
        self.environ = unlocated(os.environ)
        location = {"GIT_DIR": git_dir} | ({"GIT_WORK_TREE": str(self.checkout)} if self.checkout else {})
        self.git = Git(self.checkout or self.common_dir, self.environ | location)
        self.objects = ObjectReader(self.git)
        self.ref_writer = RefWriter(self.git)

    def close(self) -> None:
        self.objects.close()
        self.ref_writer.close()

    def config_values(self, key: str) -> list[str]:
        """Every value of a key that may be given more than once."""
        return [value for name, value in config_entries(self._config_listing) if name == key]

    def git_in(self, checkout: Path) -> Git:
        return self.git if checkout == self.checkout else Git(checkout, self.environ)

    @cached_property
    def identity(self) -> Identity:
        line = self.git.attempt(*IDENTITY)
        if line is None:
            raise GrindError(
                "git does not know who you are. Set your identity, then try again:\n"
                '  git config --global user.name "Your Name"\n'
                "  git config --global user.email you@example.com"
            )
        name, _, rest = line.encode(errors="replace").decode().partition(" <")
        return Identity(name, rest.partition(">")[0])

    def resolve(self, name: str) -> str:
        """The id that a name has right now, or nothing."""
        found = self.objects.read(name)
        return found.id if found else ""

    def is_id(self, text: str) -> bool:
        return len(text) == (40 if self.object_format == "sha1" else 64) and not text.strip(
            "0123456789abcdef"
        )

    def tip(self, branch: str) -> str:
        return self._ref(f"refs/heads/{branch}")

    def stash(self) -> str:
        """The newest stash. Git keeps a log for it in a file, unless the repository uses reftable."""
        is_logged = "extensions.refstorage" in self.config or os.path.exists(
            f"{self.common_dir}/logs/refs/stash"
        )
        return self._ref("refs/stash") if is_logged else ""

    def _ref(self, name: str) -> str:
        """A run asks at every step. A ref that has moved lately has a file, which is quicker to read."""
        try:
            with open(f"{self.common_dir}/{name}", "rb", buffering=0) as file:
                id = decode(file.read(100)).removesuffix("\n")
        except (OSError, ValueError):
            return self.resolve(name)
        return id if self.is_id(id) and ".." not in name else self.resolve(name)

    def read_file(self, commit: str, path: str) -> bytes | None:
        found = self.objects.read(f"{commit}:{path}") if commit else None
        return found.data if found and found.type == "blob" else None

    def message(self, commit: str) -> str:
        found = self.objects.read(commit)
        return found.data.partition(b"\n\n")[2].decode(errors="replace") if found else ""

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.git.text(*LIST_REFS, *prefixes).split("\n")
        return {name: id for id, _, name in (line.partition(" ") for line in lines if line)}

    @cached_property
    def default_branch(self) -> str:
        remote = ""
        if "remote.origin.url" in self.config:
            remote = self.git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
        names = (remote.removeprefix("origin/"), self.config.get("init.defaultbranch", ""), "main", "master")
        return next((name for name in names if name and self.tip(name)), self.current_branch)

    def remote_of(self, branch: str) -> str:
        """The one that it would be pushed to, if any."""
        names = (self.config.get(f"branch.{branch}.remote", ""), "origin")
        return next((name for name in names if f"remote.{name}.url" in self.config), "")

    def checkout_of(self, branch: str) -> Path | None:
        """The working copy that has this branch checked out right now."""
        # Asked before every landing, and nearly always this one. Under reftable the file names no branch.
        if self.checkout and read_if_present(self.git_dir / "HEAD") == os.fsencode(
            f"ref: refs/heads/{branch}\n"
        ):
            return self.checkout
        line = self.git.text("for-each-ref", "--format=%(HEAD)%(worktreepath)", f"refs/heads/{branch}")
        if line.startswith("*"):
            return self.checkout
        path = Path(line[1:])
        if not line[1:] or not path.is_dir():
            return None
        # For a submodule's own checkout, git names its git directory.
        top = self.git_in(path).attempt("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        if ancestor in self._recent([commit]):
            return True
        return self.git.attempt("merge-base", "--is-ancestor", ancestor, commit) is not None

    def _recent(self, tips: Iterable[str], walk: int = _RECENT) -> Iterator[str]:
        """The nearest of their history. What is asked for is usually there, which saves starting git."""
        found = list(tips)
        yield from found
        # Beyond a shallow clone's edge, a read could start a fetch.
        most = 0 if (self.common_dir / "shallow").exists() else walk
        for name in islice(found, most):  # It grows meanwhile.
            commit = self.objects.read(name)
            header = commit.data.partition(b"\nauthor ")[0] if commit and commit.type == "commit" else b""
            parents = [id for id in map(decode, header.split(b"\nparent ")[1:]) if id not in found]
            found += parents
            yield from parents

    def reaches(self, tips: Collection[str], commits: Collection[str], *, walk: int = _RECENT) -> bool:
        """Whether every commit is in the history of some tip. Beyond `walk` commits, it asks git."""
        left = set(commits)
        for id in self._recent(tips, walk):
            left.discard(id)
            if not left:
                return True
        lines = "".join((*(f"{id}\n" for id in commits), *(f"^{id}\n" for id in tips)))
        try:
            return not self.git.run("rev-list", "--max-count=1", "--stdin", input=lines.encode())
        except GitError:
            return False

    def unreached(self, commits: Collection[str], *tips: str) -> list[str]:
        """These commits and their ancestors, apart from the tips'. Newest first."""
        lines = "".join((*(f"{id}\n" for id in commits), *(f"^{id}\n" for id in tips)))
        return (
            self.git.text("rev-list", "--topo-order", "--stdin", input=lines.encode()).split()
            if commits
            else []
        )

    def merge_base(self, one: str, other: str) -> str:
        if one in self._recent([other]):
            return one
        return self.git.attempt("merge-base", one, other) or ""

    def changed_paths(self, old: str, new: str) -> list[str]:
        return self.start_listing_changes(old, new)()

    def start_listing_changes(self, old: str, new: str) -> Callable[[], list[str]]:
        running = self.git.start("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
        return lambda: split_paths(running.output())

    def author(self, commit: str) -> str:
        found = self.objects.read(commit)
        header = found.data.partition(b"\nauthor ")[2].partition(b">")[0] if found else b""
        return decode(header) + ">"

    def unpushed_count(self, branch: str) -> int | None:
        """How many of the branch's commits no remote has, or None if the repository has no remote."""
        if not any(key.startswith("remote.") and key.endswith(".url") for key in self.config):
            return None
        return int(self.git.text("rev-list", "--count", f"refs/heads/{branch}", "--not", "--remotes"))


def _one_answer_each(probe: Git, output: bytes) -> list[str]:
    lines = decode(output).split("\n")
    if lines[3] in ("true", "false") and len(lines) <= 6:
        return lines
    require_recent(probe)  # An old one repeats the options that it does not know.
    # A folder's name has a newline in it.
    return [lines[0], *(probe.text("rev-parse", "--path-format=absolute", flag) for flag in _PLACES)]


def config_entries(output: bytes) -> list[tuple[str, str]]:
    """The keys and values of `git config --list -z`. A key with no value is true, as in git."""
    entries = (entry.partition("\n") for entry in split_paths(output))
    return [(key, value if separator else "true") for key, separator, value in entries]


def parse_config(output: bytes) -> dict[str, str]:
    """The last value of a key wins."""
    return dict(config_entries(output))
