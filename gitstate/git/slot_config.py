"""The user's git configuration, as a slot gets it and as our own calls in a slot use it."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from gitstate.git.process import split_paths
from gitstate.git.repository import SLOT_MARK, Repository

Entries = list[tuple[str, str]]

# They describe the user's git directory or our settings, or sign with keys that a slot cannot reach.
_NEVER_COPIED = re.compile(
    r"(remote|branch|include|includeif|extensions|grind|maintenance|gpg|sendemail|imap|github|gitlab)\..*"
    r"|core\.(worktree|bare|repositoryformatversion|logallrefupdates)|.*\.(gpgsign|signingkey)|lfs\.storage"
)
_FOR_REACHING_REMOTES = re.compile(
    r"(credential|url)\..*|http\.(.*\.)?(extraheader|cookiefile)|core\.(sshcommand|askpass)|lfs\..*(url|access)"
)
_QUIET = (("core.fsmonitor", "false"), ("core.splitindex", "false"), ("maintenance.auto", "false"))
_DRIVER = re.compile(r"filter\.(?!lfs\.|git-crypt)(.*)\.(clean|smudge|process)|merge\..*\.driver")


class SlotConfig:
    """The configuration as it was when the run began, sorted by who gets it."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        fields = split_paths(repository.git.run("config", "--list", "-z", "--show-scope"))
        entries = [
            (scope, *entry.partition("\n")) for scope, entry in zip(fields[::2], fields[1::2], strict=True)
        ]
        kept = [
            (scope in ("local", "worktree"), key, value if separator else "true")
            for scope, key, separator, value in entries
            if not _NEVER_COPIED.fullmatch(key)
        ]
        plain = [entry for entry in kept if not _FOR_REACHING_REMOTES.fullmatch(entry[1])]
        is_sha1 = repository.object_format == "sha1"
        self.local = _as_file(
            [
                ("core.repositoryformatversion", "0" if is_sha1 else "1"),
                *([] if is_sha1 else [("extensions.objectformat", repository.object_format)]),
                *((key, value) for is_local, key, value in plain if is_local),
                *_QUIET,
                ("gc.auto", "0"),
                (SLOT_MARK, "true"),
            ]
        )
        """The private git directory's own file."""
        self.user = _as_file((key, value) for is_local, key, value in plain if not is_local)
        """Stands in for the system's and the user's files, so that `git config --global` changes neither."""
        self.user_for_setup = _as_file((key, value) for is_local, key, value in kept if not is_local)
        """The same with the ways to reach remotes, since dependencies may come from private repositories."""

    def overrides(self, environ: dict[str, str]) -> dict[str, str]:
        """Variables that keep our own git, in a slot's worktree, from running anything that lies there."""
        checkout = self._repository.checkout or self._repository.common_dir
        drivers = [
            (key, _run_from(checkout, command, is_merge=key.startswith("merge.")))
            for key, command in self._repository.config.items()
            if command and _DRIVER.fullmatch(key)
        ]
        entries = [*_QUIET, ("core.hookspath", os.devnull), ("submodule.recurse", "false"), *drivers]
        first = int(environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(entries))}
        for number, (key, value) in enumerate(entries, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        path = (entry for entry in environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(entry))
        return variables | {"PATH": os.pathsep.join(path)}


def _run_from(checkout: Path, command: str, *, is_merge: bool) -> str:
    """A filter or merge driver may name a script by a relative path. It gets the user's copy of that."""
    if is_merge:  # Git names the three versions relative to the worktree.
        command = re.sub(r"%[OAB]", r'"$OLDPWD"/\g<0>', command)
    return f"cd {shlex.quote(str(checkout)).replace('%', '%%')} && {command}"


def _as_file(entries: Iterable[tuple[str, str]]) -> bytes:
    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    lines = []
    for key, value in entries:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        heading = f"{section} {quoted(subsection)}" if has_subsection else section
        lines.append(f"[{heading}]\n\t{name} = {quoted(value)}\n")
    return os.fsencode("".join(lines))
