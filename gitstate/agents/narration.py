"""A transcript as steps that a person can read, whichever agent wrote it."""

from typing import NamedTuple

from gitstate.agents.acp.reader import AcpReader
from gitstate.agents.events import Event, EventReader, Lines, StepKind, parse_event
from gitstate.agents.session import CLIS
from gitstate.model.text import clip

_STEP_LIMIT = 20_000


class Step(NamedTuple):
    """One thing that an agent said or did in a session."""

    kind: StepKind
    text: str


class Narrator:
    """Turns a transcript into steps, as it is fed.

    The first event tells the format, because a session is in the log only once it has ended.
    """

    def __init__(self) -> None:
        self._lines = Lines()
        self._reader: EventReader | None = None
        self._steps: list[Step] = []
        self._sentence = ""
        self._last = Step("output", "")

    def feed(self, chunk: bytes) -> list[Step]:
        for line in self._lines.feed(chunk):
            event = parse_event(line)
            if event is not None and (reader := self._reader or self._recognise(event)):
                reader.read(event)
            else:
                self._add("output", line.decode(errors="replace").rstrip())
        steps, self._steps = self._steps, []
        return steps

    def close(self) -> list[Step]:
        """What was held back for want of a line's end."""
        return self.feed(b"\n")

    def _recognise(self, event: Event) -> EventReader | None:
        for reader in AcpReader(), *(cli(cli.program).reader() for cli in CLIS.values()):
            if isinstance(reader, EventReader) and reader.opens_with(event):
                reader.narrate, self._reader = self._add, reader
                return reader
        return None

    def _add(self, kind: StepKind, text: str) -> None:
        if kind == "fragment":
            whole_lines, _, self._sentence = (self._sentence + text).rpartition("\n")
            return self._keep(Step("text", whole_lines))
        self._keep(Step("text", self._sentence))
        self._sentence = ""
        return self._keep(Step(kind, text))

    def _keep(self, step: Step) -> None:
        # Some CLIs give an error twice: when it happens, and as their result.
        if step.text.strip() and not (step.kind == "error" and step == self._last):
            self._steps.append(Step(step.kind, clip(step.text, _STEP_LIMIT)))
            self._last = step
