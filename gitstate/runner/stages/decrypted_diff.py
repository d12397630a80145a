"""What a change does to git-crypt's files: shown to the reviewer, and kept out of the verdict."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from gitstate.agents.prompt import quoted, section
from gitstate.files import write_atomically
from gitstate.git.process import GitError
from gitstate.model.redaction import MASK
from gitstate.model.values import Review
from gitstate.runner.job import Job
from gitstate.runner.stages.diffs import INLINE_DIFF
from gitstate.screen.encryption import ENCRYPTED
from gitstate.store.trees import differences

_HEADING = "What it changes in encrypted files"
_ADVICE = "Your answer is stored unencrypted. Quote nothing from these files: name the file and the line."
_WORD = re.compile(r"[^\W_]+")
_LONGEST_COMPARED = 2**20


class DecryptedDiff:
    """The plain difference of each encrypted file in a change. It is empty while the repository is locked."""

    def __init__(self, job: Job, base: str, commit: str) -> None:
        self._repository = repository = job.run.repository
        self._words: set[str] = set()
        self._text = ""
        if not any(repository.common_dir.glob("git-crypt/keys/*")):
            return
        for path, old, new in differences(job.run.store, base, commit):
            sides = ((base, old.blob), (commit, new.blob))
            stored = [(repository.read_file(at, path) or b"") if blob else b"" for at, blob in sides]
            if any(data.startswith(ENCRYPTED) for data in stored):
                before, after = self._plain(path, old.blob, stored[0]), self._plain(path, new.blob, stored[1])
                self._text += self._patch(path, before, after)

    @contextmanager
    def shown(self, file: Path) -> Iterator[str]:
        """A section of the prompt. A long diff is in `file` meanwhile, and must not outlast a lock."""
        if len(self._text) <= INLINE_DIFF:
            yield section(_HEADING, self._text and f"{_ADVICE}\n\n{quoted(self._text)}")
            return
        try:
            write_atomically(file, self._text.encode(), mode=0o600)
            yield section(_HEADING, f"{_ADVICE}\n\nRead all of it from this file: {file}")
        finally:
            file.unlink(missing_ok=True)

    def kept_out_of(self, verdict: Review | str, public: str) -> Review | str:
        """The verdict with each word of those files masked, unless `public` has that word too."""
        if not self._words:
            return verdict
        hidden = self._words.difference(_WORD.findall(public.lower()))

        def masked(text: str) -> str:
            return _WORD.sub(lambda word: MASK if word[0].lower() in hidden else word[0], text)

        if isinstance(verdict, str):
            return masked(verdict)
        findings = tuple(
            replace(
                x,
                message=masked(x.message),
                file=masked(x.file),
                severity=masked(x.severity),
                suggestion=masked(x.suggestion),
            )
            for x in verdict.findings
        )
        message = verdict.message if masked(verdict.message) == verdict.message else ""
        return replace(verdict, summary=masked(verdict.summary), findings=findings, message=message)

    def _plain(self, path: str, blob: str, stored: bytes) -> bytes:
        if stored.startswith(ENCRYPTED):
            with suppress(GitError):  # Its key may be one that the user lacks.
                return self._repository.git.run("cat-file", "--filters", f"--path={path}", blob)
        return stored

    def _patch(self, path: str, *sides: bytes) -> str:
        old, new = ("" if b"\0" in data else data.decode(errors="replace") for data in sides)
        self._words.update(_WORD.findall(f"{old}\n{new}".lower()))
        if any(b"\0" in data or len(data) > _LONGEST_COMPARED for data in sides):
            return f"{path} has changed, but cannot be compared here. Read it in the worktree.\n"
        lines = difflib.unified_diff(old.split("\n"), new.split("\n"), f"a/{path}", f"b/{path}", lineterm="")
        return "".join(f"{line}\n" for line in lines)
