"""Judging what a change adds."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from gitstate.git.process import GitError
from gitstate.git.sizes import ObjectSizes
from gitstate.model.lines import lost_lines_only
from gitstate.model.values import ScreenFinding
from gitstate.screen.contents import Contents, pieces_of, scan
from gitstate.screen.encryption import encryption_findings
from gitstate.screen.findings import finding
from gitstate.screen.known_values import KnownValues
from gitstate.screen.layout import layout_findings
from gitstate.store.store import Store
from gitstate.store.trees import Difference, differences

LARGEST_FILE = 50 * 2**20
_MOST_SOUGHT = 200
"""Git searches the base once for each value."""
Findings = tuple[ScreenFinding, ...]


class Screen:
    """Finds what must neither land nor leave. It reads no file twice, and judges no change twice."""

    def __init__(self, store: Store, checkout: Path | None) -> None:
        self._store = store
        self._repository = store.repository
        self._checkout = checkout
        self._sizes = ObjectSizes(store.repository.git)
        self._known_values = KnownValues(store.repository, checkout)
        self._known: dict[bytes, str] = {}
        self._lock = threading.Lock()
        self._contents = lru_cache(2**16)(self._read)
        self._judged = lru_cache(256)(self._judge)

    def close(self) -> None:
        self._sizes.close()

    def of_commits(self, base: str, commit: str) -> Findings:
        """The findings in the files of `commit`, and in the files and messages of all since `base`."""
        self.learn()
        return self._judged(base, commit, True)

    def of_files(self, base: str, tree: str) -> Findings:
        self.learn()
        return self._judged(base, tree, False)

    def learn(self) -> None:
        """Takes in the user's credentials as they are now. From here on the store redacts them too."""
        with self._lock:
            known = self._known_values.current()
            if known is not self._known:
                self._known = known
                self._store.redact.add(map(os.fsdecode, known))
                self._contents.cache_clear()
                self._judged.cache_clear()

    def _judge(self, base: str, new: str, with_history: bool) -> Findings:
        changes = differences(self._store, base, new)
        commits = self._commits(base, new) if with_history else []
        # History keeps a credential or a huge file, even if a later commit takes it out.
        versions = [*changes, *(self._versions(commits) if len(commits) > 1 else ())]
        replaced = {change.old.blob for change in changes} - {""}
        added = list({(x.path, x.new.blob): x for x in versions[::-1] if x.new.blob not in replaced}.values())
        trimmed = list(filter(self._only_lost_entries, changes))
        added = [change for change in added[::-1] if change.new.blob and change not in trimmed]
        names = "\n".join(change.path for change in versions if not change.old.id)
        texts = [
            ("a file's name", names),
            *(("a commit message", self._repository.message(x)) for x in commits),
        ]
        sources = [(change.path, self._contents(change.new.blob)) for change in added]
        sources += [(place, scan([text.encode(errors="replace")], self._known)) for place, text in texts]
        files = (x for x in added if not x.new.is_link and self._contents(x.new.blob).is_in_the_clear)
        in_the_clear = [(x.path, x.new.blob) for x in files]
        found = (
            *self._credentials(base, sources, replaced),
            *self._large_files(added),
            *_or_failure(encryption_findings(self._repository, (base, new), in_the_clear), new),
            *self._conflicts(
                [x for x in changes if x.new.blob and x.new.blob not in replaced and x not in trimmed]
            ),
            *_or_failure(layout_findings(self._store, self._checkout, base, new, changes), new),
        )
        redact = self._store.redact
        return tuple({x.id: ScreenFinding(x.id, redact(x.message)) for x in found}.values())

    def _only_lost_entries(self, change: Difference) -> bool:
        """Each landing takes lines out of a queue file, however long. That adds nothing to look at."""
        path, old, new = change
        if not (path.endswith("TASKS.md") and old.blob and new.blob):
            return False
        if max(self._sizes.of(old.blob), self._sizes.of(new.blob)) > LARGEST_FILE:
            return False
        before, after = (self._repository.objects.read(side.blob) for side in (old, new))
        return bool(before and after and lost_lines_only(before.data, after.data))

    def _read(self, blob: str) -> Contents:
        return scan(pieces_of(self._repository, self._sizes, blob) if blob else (), self._known)

    def _commits(self, base: str, commit: str) -> list[str]:
        return [commit] if self._parents(commit) == [base] else self._repository.unreached([commit], base)

    def _parents(self, commit: str) -> list[str]:
        found = self._repository.objects.read(commit)
        header = found.data.partition(b"\nauthor ")[0] if found else b""
        return [id.decode() for id in header.split(b"\nparent ")[1:]]

    def _versions(self, commits: Sequence[str]) -> Iterator[Difference]:
        """What each commit brought. A merge brings only what none of its parents had."""
        for commit in commits:
            first, *others = (differences(self._store, x, commit) for x in self._parents(commit) or [""])
            paths = [{change.path for change in other} for other in others]
            yield from (change for change in first if all(change.path in other for other in paths))

    def _credentials(
        self, base: str, sources: list[tuple[str, Contents]], replaced: set[str]
    ) -> Iterator[ScreenFinding]:
        secrets = {secret for _, contents in sources for secret in contents.secrets}
        if not secrets:
            return
        is_new = self._lacked_by(base, secrets.difference(*(self._contents(x).secrets for x in replaced)))
        for place, contents in sources:
            if new := {secret: what for secret, what in contents.secrets.items() if is_new(secret)}:
                # A person's password may be guessed from its hash, so its name stands for it.
                marks = sorted({self._known.get(secret, secret.hex()) for secret in new})
                kinds = " and ".join(sorted(set(new.values()))[:5])
                yield finding(place, f"holds {kinds}. Take it out; read it when the code runs.", *marks)

    def _lacked_by(self, base: str, secrets: set[bytes]) -> Callable[[bytes], bool]:
        sought, present = b"\n".join(sorted(secrets)[:_MOST_SOUGHT]), b""
        if sought:
            search = ("grep", "--no-recurse-submodules", "--no-color", "-ahoF", "-f", "-", base, "--")
            try:
                present = b"\n".join(set(self._repository.git.run(*search, input=sought).split(b"\n")))
            except GitError:  # It found none, or could not look. Either way they count as new.
                present = b""
        return lambda secret: secret in secrets and secret not in present

    def _large_files(self, added: list[Difference]) -> Iterator[ScreenFinding]:
        for path, old, new in added:
            size = self._sizes.of(new.blob)
            if size > LARGEST_FILE and not (old.blob and self._sizes.of(old.blob) > LARGEST_FILE):
                fault = f"has {size / 2**20:.0f} MiB, over the limit of {LARGEST_FILE >> 20}."
                yield finding(path, f"{fault} Remove it, or track it with Git LFS.", "size", new.blob)

    def _conflicts(self, edited: list[Difference]) -> Iterator[ScreenFinding]:
        for path, old, new in edited:
            markers = Counter(self._contents(new.blob).markers)
            if markers and (added := markers - Counter(self._contents(old.blob).markers)):
                yield finding(path, "has conflict markers. Resolve the conflict.", *sorted(added.elements()))


def _or_failure(findings: Iterator[ScreenFinding], tree: str) -> Iterator[ScreenFinding]:
    """A change that git cannot answer questions about is refused, and ends no run."""
    try:
        yield from findings
    except GitError as error:
        yield finding("the change", f"cannot be screened, since {error}", tree)
