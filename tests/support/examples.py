"""Types the shell examples of a page of the manual, in order, as its reader would."""

import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.repo import wait_until

ROOT = Path(__file__).parents[2]
PAGES = sorted((*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")))
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_NEEDS_A_SHELL = re.compile(r"[|&;<>$~*`]")
_NEVER_ENDS = re.compile(r"git grind (web|run .*--watch)\b")


def blocks(page, language):
    return [body for kind, body in FENCE.findall(page.read_text()) if kind == language]


def examples(page):
    """Every shell command in the page's blocks. A `text` block is output, and so is what lacks a prompt."""
    found = []
    for kind, body in FENCE.findall(page.read_text()):
        lines = [line.strip() for line in body.replace("\\\n", " ").splitlines()]
        if kind in ("sh", "bash", "shell") or (not kind and lines[0].startswith("git ")):
            found += [line for line in lines if line and not line.startswith("#")]
        elif kind != "text":
            found += [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [re.sub(r"\s+# .*", "", line) for line in found]


def _has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


class Reader:
    """Somebody who types a page's commands in `repo`. Each command must succeed.

    `placeholders` maps a page's words, such as an id or a host, to the test's. A run that detaches is waited
    for. A command that never ends is interrupted once `is_up` accepts what it has printed.
    """

    def __init__(self, page, repo):
        self.left, self.repo = examples(page), repo
        self.placeholders = {}
        self.is_up = None

    def type(self, until=None):
        """Types up to the next command that contains `until`, or all the rest. Returns what they print."""
        assert until is None or any(until in line for line in self.left), f"no example has {until}"
        printed = ""
        while self.left and not (until and until in self.left[0]):
            printed += self.type_one()
        return printed

    def type_one(self):
        line = self.left.pop(0)
        for placeholder, value in self.placeholders.items():
            line = re.sub(rf"(?<![\w-]){re.escape(placeholder)}(?![\w-])", value, line)
        if _NEVER_ENDS.match(line):
            return self._interrupt(shlex.split(line)[2:])
        # Without a shell, a command can start warm.
        result = self.repo.call(*(("sh", "-ec", line) if _NEEDS_A_SHELL.search(line) else shlex.split(line)))
        printed = result.stdout + result.stderr
        if detached := re.search(r"Running as process (\d+)", printed):
            wait_until(lambda: _has_ended(int(detached[1])), 300)
        return printed

    def only_parse(self, start):
        """For the next command, which cannot run in a test."""
        line = self.left.pop(0)
        assert line.startswith(start)
        self.repo.call("sh", "-nc", line)
        return shlex.split(line)

    def _interrupt(self, arguments):
        output = self.repo.scratch / "output"
        output.write_text("")
        with self.repo.start(*arguments) as process:
            try:
                wait_until(lambda: process.poll() is not None or self.is_up(output.read_text()), 120)
                assert process.poll() is None, output.read_text()
            finally:
                process.send_signal(signal.SIGINT)
                try:
                    process.wait(60)
                except subprocess.TimeoutExpired:
                    process.kill()
        assert process.returncode in (0, 130), output.read_text()
        return output.read_text()
