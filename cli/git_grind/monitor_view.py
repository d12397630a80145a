"""Slots, the landing train and the queue, as a page that can be drawn again and again."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator

from git_grind import tables
from git_grind.figures import age, money, open_count
from git_grind.tables import Section, Styled
from git_grind.terminal import Document

_SLOT_COLUMNS = ("~SLOT", "~TASK", "PHASE", ">SLICES", ">AGE", "PULSE", ">SPEND")


def as_text(document: Document, height: int = 0) -> str:
    """The page for a terminal. Given a height, the queue gives up rows to fit."""
    sections = _sections(document)
    excess = sum(2 + len(x.rows) + bool(x.rows) for x in sections) - 1 - height if height else 0
    for number, section in enumerate(sections):
        if excess > 0 and section.heading == "Queue":
            sections[number] = section._replace(rows=section.rows[:-excess])
    return tables.as_text(sections)


def as_markdown(document: Document) -> str:
    return tables.as_markdown(_sections(document))


def show_live(documents: Iterable[Document]) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    signals: list[int] = []

    def leave(number: int, frame: object) -> None:
        # Git passes on a Ctrl-C that we get too. Only the first may unwind, which gives the screen back.
        signals.append(number)
        if len(signals) == 1:
            sys.exit(128 + number)

    signal.signal(signal.SIGINT, leave)
    signal.signal(signal.SIGTERM, leave)
    console, drawn = Console(), None
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for document in documents:
            # Ages move only while a slot is in use.
            state = document, console.size, any(_each(document, "slots")) and time.time()
            if state != drawn:
                page = Text.from_ansi(as_text(document, console.height), no_wrap=True, overflow="ellipsis")
                # Interrupted in the middle of a drawing, rich never gives the screen back.
                before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
                live.update(page, refresh=True)
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
                drawn = state


def _sections(document: Document) -> list[Section]:
    repos = document.get("repositories", [document])
    now, slots = time.time(), list(_each(document, "slots"))
    train = [
        (
            prefix + task["id"],
            task["title"],
            "landing" if task["is_moving"] else task["waits_for"] or "waiting",
        )
        for prefix, task in _each(document, "train")
    ]
    queue = [(prefix + x["id"], x["priority"] or "-", x["title"]) for prefix, x in _each(document, "queue")]
    return [
        _repositories(repos)
        if "repositories" in document
        else Section(document["target"], _totals(document)),
        *(Section("", f"warning: {problem}") for problem in document.get("problems", ())),
        *(Section("", f"warning: {x['fetch_error']}") for x in repos if x["fetch_error"]),
        *(
            Section("", f"{x['name']}: {text}" if "name" in x else text)
            for x in repos
            for text in x["bulletins"]
        ),
        Section(
            "Slots",
            _use([slot for _, slot in slots]) or "no run is under way; start one with: git grind run",
            _SLOT_COLUMNS,
            [_slot(prefix, slot, now) for prefix, slot in slots],
        ),
        Section(
            "Landing train",
            f"{sum(repo['counts'].get('merge', 0) for repo in repos) or 'empty'}",
            ("~TASK", "~TITLE", "~STATUS"),
            train,
        ),
        Section(
            "Queue", f"{sum(repo['ready'] for repo in repos):,} ready", ("~TASK", "PRI", "~TITLE"), queue
        ),
    ]


def _use(slots: list[Document]) -> str:
    parts, numbered = [], [x for x in slots if x["slot"] is not None]
    for is_for_checks, words in (False, "busy"), (True, "checking"):
        if pool := [x for x in numbered if x["is_for_checks"] == is_for_checks]:
            parts.append(f"{sum(bool(x['task']) for x in pool)} of {len(pool)} {words}")
    for is_local, words in (True, "waiting for a slot"), (False, "in other clones"):
        if count := sum(x["slot"] is None and x["task"]["is_local"] == is_local for x in slots):
            parts.append(f"{count} task(s) {words}")
    return ", ".join(parts)


def _each(document: Document, name: str) -> Iterator[tuple[str, Document]]:
    """The items of one list from every repository, each with the prefix for its task's id."""
    for repo in document.get("repositories", [document]):
        yield from ((f"{repo['name']}/" if "name" in repo else "", item) for item in repo[name])


def _figures(repo: Document) -> tuple[str, str, str, str]:
    counts = repo["counts"].get("completed", 0), repo["needs_you_total"], open_count(repo["counts"])
    return f"{counts[0]:,}", f"{counts[1]:,}", f"{counts[2]:,}", money(repo["usage"]["cost_usd"])


def _totals(repo: Document) -> str:
    return "{} landed, {} need you, {} open; cost {}".format(*_figures(repo))


def _repositories(repos: list[Document]) -> Section:
    columns = "~NAME", "~TARGET", ">LANDED", ">NEED YOU", ">OPEN", ">COST"
    rows = [(repo["name"], repo["target"], *_figures(repo)) for repo in repos]
    return Section("Repositories", f"{len(repos)}", columns, rows)


def _slot(prefix: str, slot: Document, now: float) -> tuple[str | Styled, ...]:
    name, task = f"{'-' if slot['slot'] is None else slot['slot']}@{slot['host']}", slot["task"]
    is_live = slot["liveness"] == "live"
    pulse = Styled("live", "green") if is_live else Styled(f"stale {age(now - slot['heartbeat'])}", "red")
    if not task:
        return name, prefix or "-", Styled("idle", "dim"), "", "", pulse, ""
    done, left = task["slices_done"], task["slices_left"]
    return (
        name,
        Styled(prefix + task["id"], "bold"),
        Styled(task["phase"], "cyan"),
        f"{done}/{done + left}" if done + left else "-",
        age(now - task["since"]),
        pulse,
        money(task["cost_usd"]),
    )
