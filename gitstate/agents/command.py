"""Any program as an agent: the prompt on stdin, the answer on stdout."""

from collections.abc import Iterator
from pathlib import Path

from gitstate.agents.backend import ANSWER_LIMIT, Account, Backend, Failure, Launch, Reader, Request
from gitstate.agents.probe import Probe
from gitstate.sandbox.process import CANNOT_START, shell


class Command(Backend):
    """Runs sessions with a shell command of the user's own."""

    name = "command"

    def __init__(self, command: str) -> None:
        self.command = command

    def launch(self, request: Request) -> Launch:
        return Launch(shell(self.command), {**request.env, "GRIND_EFFORT": request.effort})

    def reader(self) -> Reader:
        return TextReader()

    def account(self, probe: Probe, project: Path, model: str) -> Account:
        return Account("the account that it uses")


class TextReader(Reader):
    """Reads an agent whose stdout is its answer, and whose exit code is its only verdict."""

    def __init__(self) -> None:
        super().__init__()
        self._output = bytearray()
        self._cpu_seconds = 0.0

    def feed(self, chunk: bytes) -> Iterator[None]:
        self._output += chunk
        del self._output[:-ANSWER_LIMIT]
        self.answer = self._output.decode(errors="replace")
        self.activity = _last_line(self.answer)
        yield

    def feed_stderr(self, chunk: bytes) -> Iterator[None]:
        self.activity = _last_line(chunk.decode(errors="replace"))
        yield

    def close(self, code: int) -> None:
        self.finished = code == 0
        if code in CANNOT_START:
            self.failure = Failure.unavailable

    def is_working(self, pid: int) -> bool:
        """Whether a silent agent is still busy.

        Such an agent may print nothing until the end, so a subprocess or any use of the CPU counts.
        """
        from gitstate.sandbox.process_tree import describe_tree

        tree = describe_tree(pid)
        before, self._cpu_seconds = self._cpu_seconds, sum(member.cpu_seconds for member in tree)
        programs = [member for member in tree if member.argv[:-1] != shell("")[:-1]]
        return self._cpu_seconds != before or len(programs) > 1


def _last_line(output: str) -> str:
    return output.rstrip().rpartition("\n")[2]
