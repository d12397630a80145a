"""What the sessions of a task pass on: to each other, to people, and to later tasks."""

import zlib

from msgspec.structs import replace

from gitstate.model.text import clip
from gitstate.model.values import Finding, Review, Reviewer, Value

_SUMMARIES_KEPT = 8
_CONCERNS_KEPT = 12
_ROUNDS_KEPT = 6
LESSONS_KEPT = 3


class Reply(Value, frozen=True):
    """A fixer's answer to a finding."""

    text: str
    finding: str = ""
    """The finding's number in its review, or the fixer's own words for it. Empty for all of them."""


class Lesson(Value, frozen=True):
    """A fact about one file that would save a later session time."""

    text: str
    file: str

    @property
    def id(self) -> str:
        return f"{zlib.crc32(f'{self.file} {self.text}'.encode(errors='replace')):08x}"


class Report(Value, frozen=True):
    """What one working session said about its work."""

    summary: str = ""
    concerns: tuple[str, ...] = ()
    replies: tuple[Reply, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    message: str = ""
    """The commit message that it proposed for the whole task, or the whole slice."""


class Round(Value, frozen=True):
    """One time that finished work was sent back, and what its fixers replied."""

    findings: tuple[Finding, ...]
    reviewer: Reviewer | None = None
    """None for a failed check."""
    replies: tuple[Reply, ...] = ()

    def describe(self, limit: int = 1200) -> str:
        """Each finding by its number, followed by its replies. `limit` bounds each of those."""
        source = {"agent": "The reviewer found:", "human": "A person found:", None: "A check failed:"}
        lines = [source[self.reviewer]]
        numbered = {str(number): finding for number, finding in enumerate(self.findings, 1)}

        def shown(text: str) -> str:
            # Indented, so that no line of it passes for another finding or reply.
            return clip(text.strip(), limit).replace("\n", "\n      ")

        for number, finding in numbered.items():
            lines.append(f"{number}. {shown(finding.describe())}")
            lines += [f"   Reply: {shown(reply.text)}" for reply in self.replies if reply.finding == number]
        for reply in self.replies:
            if reply.finding not in numbered:
                subject = f' to "{reply.finding}"' if reply.finding else ""
                lines.append(f"Reply{subject}: {shown(reply.text)}")
        return "\n".join(lines)


class Handover(Value, frozen=True):
    """The reports of a task's sessions, taken together. It stays small; the history has them whole."""

    summaries: tuple[str, ...] = ()
    """The latest one of the whole task, then those of the slices and rebases since."""
    concerns: tuple[str, ...] = ()
    """A fixer of the whole task replaces them. Any other session adds to them."""
    lessons: tuple[Lesson, ...] = ()
    rounds: tuple[Round, ...] = ()
    message: str = ""

    @property
    def summary(self) -> str:
        return "\n".join(self.summaries)

    def with_report(self, report: Report, role: str, slice_id: str) -> "Handover":
        summaries, rounds = self.summaries, self.rounds
        earlier = () if role == "fix" and not slice_id else self.concerns
        if report.summary and role in ("implement", "fix") and not slice_id:
            summaries = (report.summary,)
        elif report.summary:
            label = f"Slice {slice_id}" if slice_id else "On rebasing"
            summaries = (*summaries, f"{label}: {report.summary}")
            summaries = (summaries[0], *summaries[1:][1 - _SUMMARIES_KEPT :])
        if rounds and report.replies:
            replies = tuple(dict.fromkeys((*rounds[-1].replies, *report.replies)))
            rounds = (*rounds[:-1], replace(rounds[-1], replies=replies))
        return Handover(
            summaries,
            tuple(dict.fromkeys((*earlier, *report.concerns)))[-_CONCERNS_KEPT:],
            tuple(dict.fromkeys((*self.lessons, *report.lessons)))[-LESSONS_KEPT:],
            rounds,
            report.message or self.message,
        )

    def with_rejection(self, review: Review) -> "Handover":
        return self._with_round(Round(review.findings or (Finding(review.summary),), review.reviewer))

    def with_failed_check(self, cause: str) -> "Handover":
        return self._with_round(Round((Finding(cause),)))

    def without_lesson(self, id: str) -> "Handover":
        return replace(self, lessons=tuple(lesson for lesson in self.lessons if lesson.id != id))

    def _with_round(self, latest: Round) -> "Handover":
        return replace(self, rounds=(*self.rounds, latest)[-_ROUNDS_KEPT:])
