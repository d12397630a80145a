"""Moving state to and from a remote. Transport and credentials are git's own."""

import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from gitstate.errors import GrindError, UsageError
from gitstate.git.batch import RefUpdate
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE, GitError, Running
from gitstate.store import refs
from gitstate.store.store import Store

_NO_PROMPTS = {"GCM_INTERACTIVE": "never", "SSH_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never"}
_PREFIX = re.compile(r"refs/(?!(?:heads|tags|notes|remotes)/$)(?:\w[\w-]*/)+")
_LOG_BRANCH = re.compile(r"(\S+/)log/[0-9a-f]{16}")
# An empty refmap keeps the user's own refspecs, forced ones included, from writing anywhere else.
_FETCH = (
    *(*NO_HOOKS, *NO_MAINTENANCE, "-c", "fetch.pruneTags=false", "fetch", "--quiet", "--prune", "--no-tags"),
    *("--no-write-fetch-head", "--no-recurse-submodules", "--refmap="),
)
_PUSH = (*NO_MAINTENANCE, "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")

# What git says, by what it means.
_REFS_IN_MOTION = re.compile(r"cannot lock|[Uu]nable to (?:create|update)|not our ref")
_RACED = re.compile(
    r"stale info|fetch first|non-fast-forward|cannot lock|failed to (?:update|lock|delete)"
    r"|incorrect old value|atomic transaction failed|reference (?:already exists|does not exist)"
)
_DENIED = re.compile(
    r"Authentication failed|could not read (?:Username|Password)|Permission (?:to .* )?denied"
    r"|error: 40[13]|HTTP 40[13]|access denied|service not enabled"
)
_CUT_OFF = re.compile(r"hung up|RPC failed|unexpected disconnect|Connection reset|failed to report status")
_NOISE = re.compile(r"^(?:hint:|To |Done|= |error: failed to push|$)|atomic push fail")


class Unreachable(GrindError):
    """The remote did not answer. A push may have gone through all the same."""


class TimedOut(Unreachable):
    """A push was ended at its time limit. The user's pre-push hook may be what is slow."""


class Rejected(GrindError):
    """The remote, or the user's pre-push hook, took none of a push."""


class Raced(Rejected):
    """Somebody else moved one of the refs first."""


class Denied(Rejected):
    """The remote does not let us push to it at all."""


class NotAtomic(GrindError):
    """The remote cannot take several refs all or none, so no queue can be shared through it."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} does not support atomic pushes, which a shared queue needs. Without sharing, one "
            "machine can still work the queue and push its code there: git grind run --land push\n"
            "To stop sharing, if this clone does: git config --unset grind.remote"
        )


class Push(NamedTuple):
    """One ref to set or remove on the remote."""

    name: str
    """The ref's name on the remote."""
    new: str
    """Empty to remove it."""
    expected: str | None = None
    """The value that it must have, or empty if it must not exist. With None, it can only move forward."""


class Remote:
    """A git remote that the queue is shared through: fetching, pushing, and what it was last seen to have."""

    def __init__(
        self, store: Store, name: str, prefix: str, timeout: float, *, attended: bool = False
    ) -> None:
        git = store.repository.git
        if name.startswith("-") or f"remote.{name}.url" not in store.repository.config:
            raise GrindError(f"there is no remote named {name}; add it with: git remote add {name} URL")
        self.prefix = prefix.rstrip("/") + "/"
        if not _PREFIX.fullmatch(self.prefix):
            raise UsageError(f"{prefix!r} cannot be the remote prefix; use one such as refs/heads/grind/")
        self.name = name
        self.fetched = f"{refs.FETCHED}{name}/"
        self.refspec = f"+{self.prefix}*:{self.fetched}*"
        self.notes = refs.NOTES if self.prefix == refs.OWN else f"{self.prefix}notes"
        # Where no ref under the prefix can be fetched to as well.
        self.fetched_notes = (
            self.fetched + "notes" if self.notes != refs.NOTES else f"{self.fetched[:-1]}@notes"
        )
        self._store = store
        self._timeout, self._code_timeout = timeout, max(timeout, 3600)
        self._git = (
            git.attended(GRIND_PUSHING="1")
            if attended
            else git.with_environ(GRIND_PUSHING="1", **_NO_PROMPTS)
        )

    def copy_of(self, ref: str) -> str:
        """The ref that holds what the remote has under one of our names."""
        return self.fetched + ref.removeprefix(refs.OWN)

    def seen(self, ref: str) -> str:
        """What the remote had under one of our ref names at the last fetch or push."""
        return self._store.refs.get(self.copy_of(ref), "")

    def all_seen(self, prefix: str) -> dict[str, str]:
        """What the remote last had under a prefix, by our own names for those refs."""
        start, listed = self.copy_of(prefix), list(self._store.refs.items())
        return {
            refs.OWN + name.removeprefix(self.fetched): id for name, id in listed if name.startswith(start)
        }

    def setting(self, ref: str, new: str, expected: str | None = None) -> Push:
        """Sets one of our refs there, provided that it is as expected: by default, as it was last seen."""
        name = self.prefix + ref.removeprefix(refs.OWN)
        return Push(name, new, self.seen(ref) if expected is None else expected)

    def tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def branches(self) -> list[str]:
        """The names of all that it has now."""
        try:
            listing = self._git.run("ls-remote", "--heads", self.name, timeout=self._timeout)
        except GitError as error:
            raise self._cannot_fetch(error) from None
        return re.findall(r"(?m)\trefs/heads/(.+)$", listing.decode(errors="replace"))

    def prefix_in_use(self) -> str:
        """The prefix under refs/heads/ that other clones keep their logs under, if there is just one."""
        found = {f"refs/heads/{x[1]}" for name in self.branches() if (x := _LOG_BRANCH.fullmatch(name))}
        return found.pop() if len(found) == 1 else ""

    def fetch(self, branch: str = "", *, state: bool = True, notes: bool = False) -> None:
        specs = [self.refspec] if state else []
        if notes and self.notes == refs.NOTES:
            specs.append(f"+{refs.NOTES}*:{self.fetched_notes}*")  # A glob, because the ref may be absent.
        wanted = [f"+refs/heads/{branch}:{self.tracking(branch)}"] if branch else []
        tries_left, before = 4, self._store.refs
        while specs or wanted:
            try:
                self._git.run(*_FETCH, self.name, *specs, *wanted, timeout=self._timeout)
                break
            except GitError as error:
                if "couldn't find remote ref" in error.output and wanted:
                    wanted = []
                elif tries_left and _REFS_IN_MOTION.search(error.output):
                    tries_left -= 1
                    refs.clear_stale_locks(self._store.repository, refs.FETCHED)
                else:
                    raise self._cannot_fetch(error) from None
        self._store.refresh()
        now = self._store.refs
        self._store.spent.add(id for ref, id in before.items() if id != now.get(ref) and "/log/" not in ref)

    def try_push(self, push: Push) -> None:
        """Makes a dry run of a push, to get the verdict of the user's pre-push hook."""
        try:
            self._git.run(
                *_PUSH, "--dry-run", self.name, f"{push.new}:{push.name}", timeout=self._code_timeout
            )
        except GitError as error:
            raise self._push_failure(error) from None

    def require_atomic(self) -> None:
        """Raises `NotAtomic` unless the remote has atomic pushes. Any other fault is left to a real push."""
        probe = (*NO_HOOKS, *_PUSH, "--dry-run", "--atomic", self.name, f":{self.prefix}probe")
        try:
            self._git.run(*probe, timeout=self._timeout)
        except GitError as error:
            if isinstance(failure := self._push_failure(error), NotAtomic):
                raise failure from None

    @property
    def has_large_files(self) -> bool:
        """Whether this clone has any Git LFS objects that a push might need."""
        repository = self._store.repository
        objects = repository.common_dir / repository.config.get("lfs.storage", "lfs") / "objects"
        return "filter.lfs.clean" in repository.config and any(objects.glob("??"))

    def upload_large_files(self, push: Push, give_up: Callable[[], bool] = lambda: False) -> None:
        """Uploads the Git LFS objects that a push needs, as the hook of Git LFS would, if there are any."""
        if not self.has_large_files:
            return
        line = f"{push.new} {push.new} {push.name} {'0' * len(push.new)}\n"
        running = self._git.start(*NO_HOOKS, "lfs", "pre-push", self.name, self.name, piped=True)
        try:
            with _ended_when(give_up, running):
                running.output(line.encode(), self._code_timeout)
        except GitError as error:
            if give_up():
                raise TimedOut(f"the push to {self.name} was called off") from None
            raise Rejected(f"its Git LFS files could not be uploaded: {self._said(error)}") from None

    def push(
        self,
        pushes: Sequence[Push],
        *,
        is_code: bool = False,
        holding: BinaryIO | None = None,
        give_up: Callable[[], bool] | None = None,
    ) -> None:
        """Pushes all of the refs or none. If one is listed twice, the later wins.

        Only code goes through the user's pre-push hook, which may take its time. Git keeps the file
        that it is `holding` open, even if we die. A push that can be done without has the usual time
        limit, and is ended as soon as `give_up` says so.
        """
        pushes = list({push.name: push for push in pushes}.values())
        before = self._store.refs.copy()
        arguments = (
            *(() if is_code else NO_HOOKS),
            *_PUSH,
            *(["--atomic"] if len(pushes) > 1 else []),
            *(f"--force-with-lease={name}:{old}" for name, _, old in pushes if old is not None),
            self.name,
            *(f"{new}:{name}" for name, new, _ in pushes),
        )
        try:
            if give_up:
                with _ended_when(give_up, self._git.start(*arguments)) as running:
                    running.output(timeout=self._timeout)
            elif holding:
                self._git.start(*arguments, holding=holding).output(timeout=self._code_timeout)
            else:
                self._git.run(*arguments, timeout=self._code_timeout if is_code else self._timeout)
        except GitError as error:
            if give_up and give_up():
                raise TimedOut(f"the push to {self.name} was called off") from None
            raise self._push_failure(error) from None
        self._update_fetched_refs(pushes, before)
        self._store.refresh()

    def refusal(self, cause: Rejected) -> GrindError:
        text = f"{self.name} refuses state under {self.prefix}: {cause}"
        if isinstance(cause, Denied):
            text += f"\nCheck that this works with no prompt: git push --dry-run {self.name} HEAD"
        if not self.prefix.startswith("refs/heads/"):
            text += (
                "\nIf it accepts only refs under refs/heads/, run: "
                f"git grind init --remote {self.name} --remote-prefix refs/heads/grind/"
            )
        return GrindError(text)

    def _update_fetched_refs(self, pushes: Sequence[Push], before: dict[str, str]) -> None:
        """Git does this only for the first refspec that matches, and that may be the user's own."""
        for name, new, _ in pushes:
            copy = self.fetched + name.removeprefix(self.prefix)
            old = before.get(copy, "")
            if name.startswith(self.prefix) and new != old == self._store.repository.resolve(copy):
                with suppress(refs.RefMoved):  # A fetch knows better.
                    self._store.move([RefUpdate(copy, old, new)])

    def _push_failure(self, error: GitError) -> GrindError:
        output, said = error.output, self._said(error)
        if output.startswith("no answer within"):
            return TimedOut(f"cannot push to {self.name}: {said}")
        if _DENIED.search(output):
            return Denied(said)
        if "does not support --atomic" in output:
            return NotAtomic(self.name)
        # Git also says that the remote hung up when it calls off an atomic push itself.
        is_cut_off = "rejected]" not in output and _CUT_OFF.search(output)
        if is_cut_off or "failed to push some refs" not in output:
            return Unreachable(f"cannot push to {self.name}: {said}")
        return Raced(said) if _RACED.search(output) else Rejected(said)

    def _cannot_fetch(self, error: GitError) -> Unreachable:
        return Unreachable(f"cannot fetch from {self.name}: {self._said(error)}")

    def _said(self, error: GitError) -> str:
        lines = (line.strip().replace("\t", " ") for line in error.output.splitlines())
        # The commit differs from one push to the next, and would make one cause look like several.
        kept = [re.sub(r"^! [0-9a-f]{40,}:", "", line) for line in lines if not _NOISE.search(line)]
        return self._store.redact("; ".join(kept))[:1000] or "the pre-push hook failed"


@contextmanager
def _ended_when(give_up: Callable[[], bool], running: Running) -> Iterator[Running]:
    """Ends git's whole group, which has the hook in it."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            if give_up():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(running.process.pid, signal.SIGTERM)
                return

    watcher = threading.Thread(target=watch, name="push")
    watcher.start()
    try:
        yield running
    finally:
        done.set()
        watcher.join()
