"""Insights as tables, and as a digest small enough for a prompt."""

from git_grind import tables
from git_grind.figures import money, percent
from git_grind.rendering import advice, span, time_uses
from git_grind.tables import Section
from git_grind.terminal import Document, line

DIGEST_BYTES = 4096
_COUNTED = {
    "blockers": ("Blockers", "CAUSE"),
    "failing_checks": ("Failing checks", "CHECK"),
    "flaky_checks": ("Flaky checks", "CHECK"),
    "missing_programs": ("Missing programs", "PROGRAM"),
    "failed_sessions": ("Failed sessions", "CAUSE"),
}


def as_text(document: Document) -> str:
    return tables.as_text(_sections(document))


def as_markdown(document: Document) -> str:
    return tables.as_markdown(_sections(document))


def digest(document: Document) -> str:
    """The insights as Markdown of bounded size. Every table loses its last rows, until the whole fits."""
    sections = _sections(document)
    for rows in range(5, -1, -1):
        text = tables.as_markdown(
            [x._replace(rows=[[line(cell, 60) for cell in row] for row in x.rows[:rows]]) for x in sections]
        )
        if len(text.encode()) < DIGEST_BYTES:
            break
    return text


def _sections(document: Document) -> list[Section]:
    if not document["started"]:
        return [Section("Insights", "No task has been worked yet; start with: git grind run")]
    counted = [
        Section(
            heading, "", (">TIMES", f"~{column}"), [(f"{x['count']:,}", x["name"]) for x in document[name]]
        )
        for name, (heading, column) in _COUNTED.items()
    ]
    rework = [(str(task["rounds"]), task["id"]) for task in document["rework"]]
    sections = [
        _outcomes(document),
        _time_spent(document["time"]),
        _agents(document["agents"]),
        _rungs(document["rungs"]),
        *counted,
        Section("Most rework", "", (">ROUNDS", "~TASK"), rework),
        _sessions(document["sessions"]),
    ]
    return [section for section in sections if section.rows]


def _outcomes(rates: Document) -> Section:
    landed, unpriced = rates["landed"], rates["unpriced"]
    rows = [
        ("ship rate", percent(rates["ship_rate"]), f"{landed:,} landed of {rates['settled']:,} settled"),
        ("first pass", percent(rates["first_pass_rate"]), f"{rates['first_pass']:,} landed with no setback"),
        (
            "cost per landed task",
            money(rates["cost_per_landed_usd"]),
            f"{unpriced:,} task(s) with no known cost left out" if unpriced else "failed work included",
        ),
        ("time per landed task", _time(rates["seconds_per_landed"]), "in agent sessions"),
    ]
    return Section("Outcomes", f"{rates['started']:,} task(s) worked", ("MEASURE", ">VALUE", "~BASIS"), rows)


def _time_spent(spent: Document) -> Section:
    summary = f"in the last {spent['runs']} run(s) here"
    if words := advice(spent):
        summary += f"; after the latest, try {words}"
    return Section("Time", summary, ("SPENT ON", ">IN ALL"), time_uses(spent))


def _agents(agents: list[Document]) -> Section:
    rows = [
        (
            *(x["backend"], x["model"] or "-", f"{x['landed']:,}"),
            *(percent(x["ship_rate"]), percent(x["first_pass_rate"])),
            *(money(x["cost_per_landed_usd"]), _time(x["seconds_per_landed"])),
        )
        for x in agents
    ]
    columns = "BACKEND", "~MODEL", ">LANDED", ">SHIPS", ">FIRST PASS", ">COST", ">TIME"
    return Section("By backend and model", "cost and time are per landed task", columns, rows)


def _rungs(rungs: list[Document]) -> Section:
    rows = [
        (
            *(str(x["rung"]), x["agent"], f"{x['started']:,}", f"{x['landed']:,}", f"{x['sessions']:,}"),
            *(money(x["cost_usd"]), money(x["cost_per_landed_usd"])),
        )
        for x in rungs
    ]
    columns = ">RUNG", "~AGENT", ">TRIED", ">LANDED", ">SESSIONS", ">COST", ">PER LANDED"
    return Section("By rung", "failed work included", columns, rows)


def _sessions(sessions: Document) -> Section:
    rows = []
    for name, label, written in (
        ("output_tokens", "output tokens", "{:,}".format),
        ("cost_usd", "cost", money),
    ):
        if spread := sessions[name]:
            ranks = (written(spread[rank]) for rank in ("p50", "p90", "p95"))
            rows.append((label, *ranks, ", ".join(spread["above_p95"][:3])))
    columns = "PER SESSION", ">P50", ">P90", ">P95", "~TASKS ABOVE P95"
    return Section("Sessions", f"{sessions['count']:,} in all", columns, rows)


def _time(seconds: float | None) -> str:
    return "unknown" if seconds is None else span(seconds)
