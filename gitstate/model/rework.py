"""From findings to more work, and when another round is no longer worth its cost."""

import re
from collections.abc import Sequence

from gitstate.model.names import slug
from gitstate.model.slices import Slice, SliceChecks
from gitstate.model.values import Review

RECURRENCE = 3
_LINE_NUMBERS = re.compile(r"\blines? \d+(?:\s*(?:-|to|and)\s*\d+)?|(?<=\w):\d+")


def why_no_progress(rejections: Sequence[Review]) -> str:
    """Why these rejections in a row show no progress, or nothing."""
    if len(rejections) >= 2 and _findings(rejections[-1]) == _findings(rejections[-2]):
        return "the reviewer gave the same findings twice"
    if len(rejections) >= RECURRENCE:
        files = [{finding.file for finding in review.findings} for review in rejections[-RECURRENCE:]]
        if recurring := sorted(set.intersection(*files) - {""}):
            return f"{recurring[0]} had findings in {RECURRENCE} reviews running"
    return ""


def rework_slices(review: Review, planned: Sequence[Slice]) -> tuple[Slice, ...]:
    """The slices that fix a review's findings.

    One for each file with findings, checked by the commands of the slices that worked on that file.
    """
    rounds = (int(match[1]) for part in planned if (match := re.match(r"r(\d{1,6})\d\d-", part.id)))
    number, slices = max(rounds, default=0) + 1, []
    for place, file in enumerate(dict.fromkeys(finding.file for finding in review.findings), 1):
        findings = [finding.describe() for finding in review.findings if finding.file == file]
        commands = (
            command
            for part in planned
            if file in part.expected_files
            for command in part.verification.commands
        )
        slices.append(
            Slice(
                f"r{number}{place:02}-{slug(file or 'review')}",
                f"Fix what the review found in {file or 'the change'}",
                "\n".join(findings),
                expected_files=(file,) if file else (),
                verification=SliceChecks(tuple(dict.fromkeys(commands))),
            )
        )
    return tuple(slices)


def _findings(review: Review) -> set[tuple[str, str]]:
    # Line numbers are left out: an unrelated edit shifts them.
    return {(f.file, " ".join(_LINE_NUMBERS.sub("", f.message.lower()).split())) for f in review.findings}
