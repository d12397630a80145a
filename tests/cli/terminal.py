"""A real terminal, to type into and to read the screen of."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from tests.support.repo import wait_until
from tests.support.tools import program


class Terminal:
    def __init__(self, socket):
        self._tmux = program("tmux"), "-u", "-f", os.devnull, "-S", socket

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], check=True, capture_output=True, text=True).stdout

    def type(self, text, *keys):
        self.tmux("send-keys", "-l", text)
        for key in keys:
            self.tmux("send-keys", key)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text):
        """Returns the screen once it shows the text."""
        try:
            return wait_until(lambda: text in (screen := self.screen()) and screen, 30)
        except AssertionError:
            pytest.fail(f"{text!r} never showed:\n{self.screen()}")


@contextmanager
def terminal(folder, *shell):
    """80 by 24, with a tmux server of its own."""
    with tempfile.TemporaryDirectory() as sockets:  # A socket's path has to be short.
        window = Terminal(f"{sockets}/tmux")
        shell = shell or ("bash", "--norc")
        window.tmux("new-session", "-d", "-x80", "-y24", "-c", str(folder), "env", *shell)
        try:
            yield window
        finally:
            window.tmux("kill-server")
