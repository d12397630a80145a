"""Numbers in few characters. What was not measured is never shown as zero."""

from collections.abc import Mapping

from gitstate.model.task import FINISHED


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def age(seconds: float) -> str:
    for unit, size in ("d", 2 * 86400), ("h", 3600), ("m", 60):
        if seconds >= size:
            return f"{int(seconds // min(size, 86400))}{unit}"
    return f"{max(int(seconds), 0)}s"


def open_count(counts: Mapping[str, int]) -> int:
    return sum(count for state, count in counts.items() if state not in FINISHED)
