"""When another round of review and rework is no longer worth its cost."""

import re
from collections.abc import Sequence

from gitstate.model.values import Review

RECURRENCE = 3
_LINE_NUMBERS = re.compile(r"\blines? \d+(?:\s*(?:-|to|and)\s*\d+)?|(?<=\w):\d+")


def circling(rejections: Sequence[Review]) -> str:
    """Why these rejections in a row show no progress, or nothing."""
    if len(rejections) >= 2 and _findings(rejections[-1]) == _findings(rejections[-2]):
        return "the reviewer gave the same findings twice"
    if len(rejections) >= RECURRENCE:
        files = [{finding.file for finding in review.findings} for review in rejections[-RECURRENCE:]]
        if recurring := sorted(set.intersection(*files) - {""}):
            return f"{recurring[0]} had findings in {RECURRENCE} reviews running"
    return ""


def _findings(review: Review) -> set[tuple[str, str]]:
    # Line numbers are left out: an unrelated edit shifts them.
    return {(f.file, " ".join(_LINE_NUMBERS.sub("", f.message.lower()).split())) for f in review.findings}
