"""The end of what a task's sessions and checks have printed on this machine, bounded and redacted."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.credential_marks import marked_values
from gitstate.actions.transcripts import Transcript, transcripts
from gitstate.actions.workspace import Workspace
from gitstate.agents.narration import Narrator, Step
from gitstate.model.task import Task
from gitstate.model.text import safe

_TRANSCRIPTS = 3
_HEAD_BYTES = 64 * 1024
_TAIL_BYTES = 256 * 1024
_MOST_SHOWN = 16_000


class Output(NamedTuple):
    """The latest steps of one transcript."""

    transcript: Transcript
    steps: list[Step]
    is_cut: bool


def latest_output(workspace: Workspace, task: Task) -> list[Output]:
    """Of its last few transcripts, newest first. Their size makes no difference to the time taken."""
    workspace.screen.learn()
    found = []
    for transcript in [x for x in transcripts(workspace, task.key) if x.purpose != "commit"][-_TRANSCRIPTS:]:
        with suppress(FileNotFoundError):  # `cleanup` has taken it.
            found.append(_output(workspace, transcript))
    return found[::-1]


def _output(workspace: Workspace, transcript: Transcript) -> Output:
    steps, is_cut = _last_steps(transcript.path)
    workspace.store.redact.add(marked_values(workspace, safe("\n".join(step.text for step in steps))))
    # Joined before they are redacted, and cut after, since a key can take many lines.
    joined = [
        Step(kind, workspace.store.redact(safe("\n".join(step.text for step in alike))))
        for kind, alike in groupby(steps, key=lambda step: step.kind)
    ]
    shown, room = list[Step](), _MOST_SHOWN
    for step in reversed(joined):
        if room > 0:
            shown.append(Step(step.kind, step.text[-room:]))
        room -= len(step.text)
    return Output(transcript, shown[::-1], is_cut or room < 0)


def _last_steps(path: Path) -> tuple[list[Step], bool]:
    """A line that is not finished is left out, since half of a credential cannot be recognised."""
    narrator = Narrator()
    with path.open("rb") as file:
        start = max(path.stat().st_size - _TAIL_BYTES, 0)
        if not start:
            return narrator.feed(file.read(_TAIL_BYTES)), False
        narrator.feed(file.read(_HEAD_BYTES).rpartition(b"\n")[0] + b"\n")  # It tells the format.
        file.seek(start)
        return narrator.feed(file.read(_TAIL_BYTES).partition(b"\n")[2]), True
