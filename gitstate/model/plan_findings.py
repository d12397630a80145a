"""What is wrong with a plan, or doubtful. Nothing is run."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct

from gitstate.model import plan_commands
from gitstate.model.plan_order import in_dependency_order
from gitstate.model.plan_paths import Tree, is_concrete, is_safe, normal, with_folders
from gitstate.model.plans import Plan
from gitstate.model.slices import RequiredInput, Slice

MOST_TASKS = 8
MOST_FILES = 10
MAX_TITLE = 1000
_ID = re.compile(r"\w[\w.-]{0,99}")


class PlanFinding(Struct, frozen=True):
    """One error or warning about a plan, or about one of its slices."""

    severity: Literal["error", "warning"]
    slice: str
    code: str
    message: str

    def describe(self) -> str:
        return f"{f'slice {self.slice}: ' if self.slice else ''}{self.message} [{self.code}]"


def findings(plan: Plan, tree: Tree, settled: Collection[str] = ()) -> list[PlanFinding]:
    """Errors first. `settled` names slices that are done with, and so may be depended on."""
    order = in_dependency_order(plan.slices)
    found = [*_of_the_whole(plan), *_of_dependencies(plan, order.cycles, settled)]
    checker = _SliceChecker(order.slices, tree)
    for part in order.slices:
        found += checker.check(part)
    return sorted(dict.fromkeys(found), key=lambda finding: finding.severity != "error")


def _of_the_whole(plan: Plan) -> Iterator[PlanFinding]:
    places = Counter(re.sub(r"\[\d+\]", "[]", place) for place in plan.unknown_fields)
    for place in places:
        yield PlanFinding("warning", "", "unknown_field", f"{place} is not a field of a plan, and is ignored")
    for question in plan.open_questions:
        yield PlanFinding("warning", "", "open_question", f"a person must first answer: {question}")
    if not (plan.slices or plan.open_questions):
        yield PlanFinding("warning", "", "slices_missing", "it has no slices, so it is worked in one session")


def _of_dependencies(plan: Plan, cycles: list[list[str]], settled: Collection[str]) -> Iterator[PlanFinding]:
    counts, seen = Counter(part.id for part in plan.slices), set(settled)
    for part in plan.slices:
        if counts[part.id] > 1:
            yield PlanFinding(
                "error", part.id, "slice_id_duplicate", f"{counts[part.id]} slices have this id"
            )
        seen.add(part.id)
        for id in part.depends_on:
            if id not in seen and id not in counts:
                yield PlanFinding("error", part.id, "dependency_unknown", f"no slice has the id {id}")
            elif id not in seen and not cycles:
                message = f"it is written before {id}, which it depends on; that will run first"
                yield PlanFinding("warning", part.id, "dependency_order", message)
    for cycle in cycles:
        message = f"its dependencies form a cycle: {' -> '.join([*cycle, cycle[0]])}"
        yield PlanFinding("error", cycle[0], "dependency_cycle", message)


class _SliceChecker:
    """Checks slices in the order of work, and keeps track of the files that they will have made."""

    def __init__(self, slices: tuple[Slice, ...], tree: Tree) -> None:
        self._tree = tree
        self._makers: dict[str, set[str]] = defaultdict(set)
        for part in slices:
            for path in part.expected_files:
                self._makers[normal(path)].add(part.id)
        self._made: set[str] = set()
        self._named: set[str] = set()
        commands = (command for part in slices for command in part.verification.commands)
        names = {name for command in commands for name in plan_commands.filters(command)}
        self._unresolved = names - tree.mentioned(names) if names else names

    def check(self, part: Slice) -> Iterator[PlanFinding]:
        self._named.update(map(normal, part.expected_files))
        self._made.update(name for path in part.expected_files for name in with_folders(normal(path)))
        if not _ID.fullmatch(part.id):
            message = (
                "an id is up to 100 letters, digits, dots, hyphens and underscores, such as 001-add-flag"
            )
            yield PlanFinding("error", part.id[:100], "slice_id_invalid", message)
        if len(part.title) > MAX_TITLE:
            message = f"its title is longer than {MAX_TITLE:,} characters"
            yield PlanFinding("error", part.id, "slice_title_invalid", message)
        dependencies = set(part.depends_on)
        for needed in part.required_inputs:
            for code, message in self._of_input(needed, dependencies):
                severity: Literal["error", "warning"] = "warning" if code == "future" else "error"
                yield PlanFinding(severity, part.id, f"required_input_{code}", f"{needed.path} {message}")
        for code, message in (*_of_scope(part), *self._of_commands(part)):
            yield PlanFinding("warning", part.id, code, message)

    def _of_input(self, needed: RequiredInput, dependencies: set[str]) -> Iterator[tuple[str, str]]:
        has_kind = needed.kind in ("file", "directory")
        if not has_kind:
            yield "kind_invalid", "needs a kind: file or directory"
        if not needed.reason:
            yield "reason_missing", "needs a reason"
        if not (is_safe(needed.path) and is_concrete(needed.path)):
            yield "path_invalid", "is not one relative path inside the repository"
            return
        path = normal(needed.path)
        kind = self._tree.kind(path)
        if kind in ("file", "directory"):
            if has_kind and kind != needed.kind:
                yield "wrong_kind", f"is a {kind}, not a {needed.kind}"
        elif not dependencies.isdisjoint(self._makers.get(path, ())):
            yield "future", "does not exist yet; a slice that this one depends on is to make it"
        elif kind:
            yield "unavailable", "is not committed on the target branch, so no worktree will have it"
        else:
            yield "missing", "does not exist, and no slice that this one depends on lists it"

    def _of_commands(self, part: Slice) -> Iterator[tuple[str, str]]:
        if not part.verification.commands:
            yield "slice_verification_missing", "it has no verification command of its own"
        for command in part.verification.commands:
            quoted = f"`{command[:200]}`"
            if plan_commands.is_broad(command):
                yield "slice_verification_broad", f"{quoted} checks everything; name what checks this slice"
            if hazard := plan_commands.hazard(command):
                yield "verification_shell_hazard", f"{quoted} {hazard}"
            for path, enters in plan_commands.absent_paths(command, self._will_exist):
                if path in self._makers:
                    yield (
                        "verification_future_file_missing",
                        f"{quoted} needs {path}, which a later slice makes",
                    )
                else:
                    code = "verification_cwd_missing" if enters else "verification_path_missing"
                    yield code, f"{quoted} needs {path}, which does not exist and no slice lists"
            for name in plan_commands.filters(command):
                if name in self._unresolved and not any(name in text for text in (part.goal, *part.tasks)):
                    message = f"{quoted} selects {name}, which neither the repository nor the slice mentions"
                    yield "verification_filter_unresolved", message

    def _will_exist(self, path: str) -> bool:
        if path in self._made or self._tree.kind(path) in ("file", "directory"):
            return True
        return not self._named.isdisjoint(with_folders(path))


def _of_scope(part: Slice) -> Iterator[tuple[str, str]]:
    if len(part.tasks) > MOST_TASKS:
        yield (
            "slice_task_count",
            f"it has {len(part.tasks)} tasks; split it into slices of up to {MOST_TASKS}",
        )
    if (count := len(part.expected_files)) > MOST_FILES:
        yield (
            "slice_expected_file_count",
            f"it expects {count} files; split it into slices of up to {MOST_FILES}",
        )
    for path in part.expected_files:
        if not is_safe(path):
            yield "slice_expected_file_unsafe", f"{path} is outside the repository's own files"
        elif not is_concrete(path) or path.endswith("/"):
            yield "slice_expected_file_vague", f"{path} does not name one file"
