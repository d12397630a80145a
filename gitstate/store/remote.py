"""Moving state to and from a remote. Transport and credentials are git's own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gitstate.errors import GrindError, UsageError
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE, GitError
from gitstate.store import refs
from gitstate.store.store import Store

_QUIET = {"GRIND_PUSHING": "1", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}


class Unreachable(GrindError):
    """The remote did not answer, or would not let us in."""


class Rejected(GrindError):
    """The remote, or the user's pre-push hook, took none of a push."""


class Push(NamedTuple):
    name: str
    """The ref's name on the remote."""
    new: str
    """Empty to remove it."""
    expected: str | None = None
    """The value that it must have, or empty if it must not exist. With None, it can only move forward."""


class Remote:
    def __init__(
        self, store: Store, name: str, prefix: str, timeout: float, *, attended: bool = False
    ) -> None:
        repository = store.repository
        if name.startswith("-") or f"remote.{name}.url" not in repository.config:
            raise GrindError(f"there is no remote named {name}; add it with: git remote add {name} URL")
        self.prefix = prefix.rstrip("/") + "/"
        if not re.fullmatch(r"refs/(?!(?:heads|tags|notes|remotes)/$)(?:[\w][\w-]*/)+", self.prefix):
            raise UsageError(f"{prefix!r} cannot be the remote prefix; use one such as refs/heads/grind/")
        self.name = name
        self.fetched = f"{refs.FETCHED}{name}/"
        self.refspec = f"+{self.prefix}*:{self.fetched}*"
        self.notes = refs.NOTES if self.prefix == refs.OWN else f"{self.prefix}notes"
        self._store = store
        self._timeout = timeout
        self._git = (
            repository.git.attended(GRIND_PUSHING="1") if attended else repository.git.with_environ(**_QUIET)
        )

    def seen(self, ref: str) -> str:
        """What the remote had under one of our ref names at the last fetch or push."""
        return self._store.refs.get(self.fetched + ref.removeprefix(refs.OWN), "")

    def all_seen(self, prefix: str) -> dict[str, str]:
        """By our own names for them."""
        start = self.fetched + prefix.removeprefix(refs.OWN)
        listed = list(self._store.refs.items())
        return {
            refs.OWN + name.removeprefix(self.fetched): id for name, id in listed if name.startswith(start)
        }

    def setting(self, ref: str, new: str) -> Push:
        """Sets one of our refs there, provided that nobody else has since we last looked."""
        return Push(self.prefix + ref.removeprefix(refs.OWN), new, self.seen(ref))

    def tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def fetch(self, branch: str = "", *, state: bool = True, notes: bool = False) -> None:
        specs = [self.refspec] if state else []
        if notes and self.notes == refs.NOTES:
            specs.append(f"+{refs.NOTES}*:{self.fetched}notes*")  # A glob, because the ref may be absent.
        wanted = [f"+refs/heads/{branch}:{self.tracking(branch)}"] if branch else []
        # An empty refmap keeps the user's own refspecs, forced ones included, from writing anywhere else.
        flags = (
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
        )
        command = (*NO_HOOKS, *NO_MAINTENANCE, "-c", "fetch.pruneTags=false", "fetch", *flags, self.name)
        for tries_left in (2, 1, 0):
            try:
                if specs or wanted:
                    self._git.run(*command, *specs, *wanted, timeout=self._timeout)
                break
            except GitError as error:
                if "couldn't find remote ref" in error.output and wanted:
                    wanted = []
                elif not (
                    tries_left and re.search("cannot lock|[Uu]nable to (?:create|update)", error.output)
                ):
                    raise Unreachable(f"cannot fetch from {self.name}: {self._said(error)}") from None
                else:
                    refs.clear_stale_locks(self._store.repository, self.fetched)
        self._store.refresh()

    def push(self, pushes: Sequence[Push], *, is_code: bool = False) -> None:
        """All of them or none. Only code goes through the user's pre-push hook, which may take its time."""
        leases = [f"--force-with-lease={name}:{old}" for name, _, old in pushes if old is not None]
        flags = [
            "--porcelain",
            "--no-follow-tags",
            "--recurse-submodules=no",
            *["--atomic"] * (len(pushes) > 1),
        ]
        try:
            self._git.run(
                *(
                    "-c",
                    f"remote.{self.name}.fetch={self.refspec}",
                    *NO_MAINTENANCE,
                    *(() if is_code else NO_HOOKS),
                ),
                *("push", *flags, *leases, self.name, *(f"{new}:{name}" for name, new, _ in pushes)),
                timeout=max(self._timeout, 3600) if is_code else self._timeout,
            )
        except GitError as error:
            if "failed to push some refs" not in error.output:
                raise Unreachable(f"cannot push to {self.name}: {self._said(error)}") from None
            raise Rejected(self._said(error)) from None
        self._store.refresh()

    def refusal(self, cause: GrindError) -> GrindError:
        hint = (
            ""
            if self.prefix.startswith("refs/heads/")
            else (
                f"\nIf it accepts only refs under refs/heads/, run: git grind init --remote {self.name} --remote-prefix refs/heads/grind/"
            )
        )
        return GrindError(f"{self.name} refuses state under {self.prefix}: {cause}{hint}")

    def _said(self, error: GitError) -> str:
        lines = (line.strip().replace("\t", " ") for line in error.output.splitlines())
        kept = [
            line
            for line in lines
            if line and not line.startswith(("hint:", "To ", "Done", "= ", "error: failed to push"))
        ]
        return self._store.redact("; ".join(kept))[:1000] or "the pre-push hook failed"
