"""Reading an issue as an entry of the queue: its id, its priority, its blockers and its visible text."""

import hashlib
import re
from collections.abc import Container, Iterable

from gitstate.model.entry_text import digest_of
from gitstate.model.names import issue_id
from gitstate.model.task import Task
from gitstate.model.text import flat, safe
from gitstate.model.values import Definition, Priority, Source
from gitstate.sources.fetched_issues import FetchedIssue
from gitstate.store.board import QueuedEntry

_PRIORITIES: dict[Priority, str] = {
    "P0": "p0|0|critical|urgent",
    "P1": "p1|1|high",
    "P2": "p2|2|medium|normal",
    "P3": "p3|3|low",
}
_BLOCKERS = re.compile(
    r"(?i)\b(?:blocked[ -]by|depends[ -]on)[*_:\s-]{0,12}((?:#\d{1,9}\b(?:[\s,&*-]|and)*)+)"
)
_MOST_BLOCKERS = 50
_TAG_CHARACTERS = re.compile("[\U000e0000-\U000e007f]")


def key_of(number: int, created: float) -> str:
    """The same in every clone, whatever it calls the host. After a move, #12 may be another issue."""
    return hashlib.sha256(f"issue\0{number}\0{created:.0f}".encode()).hexdigest()[:16]


def entry_of(issue: FetchedIssue, tasks: Container[int], hold: str = "") -> QueuedEntry:
    """`tasks` has the numbers of the issues that are tasks. Any other blocker holds it while it is open."""
    title = issue.title or _stand_in(issue.number)
    description = f"{title}\n\n{issue.body}".strip()
    awaited = ", ".join(f"#{number}" for number in issue.open_blockers if number not in tasks)
    hold = issue.doubt or hold or (awaited and f"waits for {awaited} to be closed")
    source = Source(
        issue.url,
        digest_of(issue.key, description, hold, *issue.tags),
        digest_of(title),
        has_id=True,
        hold=hold,
        issue=issue.number,
        issue_label=issue.label,
    )
    definition = Definition(
        title,
        description,
        priority_of(issue.tags),
        issue.tags,
        {"issue": str(issue.number)},
        tuple(map(issue_id, blockers_of(issue))),
        source,
    )
    return QueuedEntry(issue.key, issue_id(issue.number), issue.number, definition)


def logged_text(task: Task) -> tuple[str, str] | None:
    """The title and body that an issue's task has. None if it is held for want of a text to go by."""
    definition, source = task.definition, task.definition.source
    if source is None or (source.hold and definition.description == _stand_in(source.issue)):
        return None
    return definition.title, definition.description.partition("\n")[2].strip()


def priority_of(labels: Iterable[str]) -> Priority | None:
    """The highest that a label such as `P1`, `priority: high` or `Priority/Critical` gives."""
    names = [" ".join(re.findall(r"[a-z0-9]+", label.lower())) for label in labels]
    for priority, words in _PRIORITIES.items():
        form = rf"{priority.lower()}(?: .*)?|prio(?:rity)? (?:{words})|(?:{words}) priority"
        if any(re.fullmatch(form, name) for name in names):
            return priority
    return None


def blockers_of(issue: FetchedIssue) -> list[int]:
    """A link to an issue or a request of the same repository counts too, since the page shows it as #N."""
    home = re.escape(issue.url.rpartition("/issues/")[0])
    body = re.sub(rf"(?i){home}/(?:issues|pulls?)/(?=\d)", "#", issue.body)
    named = (int(digits) for found in _BLOCKERS.findall(body) for digits in re.findall(r"\d+", found))
    return [blocker for blocker in dict.fromkeys(named) if blocker not in (0, issue.number)][:_MOST_BLOCKERS]


def visible_title(title: str) -> str:
    return flat(title) or "(no title)"


def visible_body(body: str) -> str:
    """The text without HTML comments and invisible characters, which whoever labelled it never saw."""
    body = _TAG_CHARACTERS.sub("", body.replace("\r\n", "\n").replace("\r", "\n"))
    if "<!--" not in body:
        return safe(body).strip()
    from markdown_it import MarkdownIt

    # Each opening is numbered, so that the parser can say which of them are shown as code.
    first, *parts = body.split("<!--")
    numbered = first + "".join(f"<!--\ue000{place}\ue000{part}" for place, part in enumerate(parts))
    tokens = (x for block in MarkdownIt().parse(numbered) for x in (block, *(block.children or ())))
    code = " ".join(x.content for x in tokens if x.type in ("fence", "code_block", "code_inline"))
    shown = set() if "\ue000" in body else set(map(int, re.findall("<!--\ue000(\\d+)", code)))
    kept, is_hidden = [first], False
    for place, part in enumerate(parts):
        if place in shown and not is_hidden:
            kept.append(f"<!--{part}")
        else:
            _, end, rest = part.partition("-->")
            kept.append(rest)
            is_hidden = not end
    return safe("".join(kept)).strip()


def _stand_in(number: int) -> str:
    return f"Issue #{number}"
