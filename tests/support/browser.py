"""The board's server on loopback, and a real headless Chromium to look at it with."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.tools import MACHINE_ENVIRON

# Left to itself, Chromium calls home as it starts.
FLAGS = """
    --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --no-proxy-server
"""


@contextmanager
def chromium():
    program = shutil.which("chromium", path=MACHINE_ENVIRON["PATH"])
    if not program:
        (pytest.fail if "CI" in MACHINE_ENVIRON else pytest.skip)("needs chromium on PATH")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        environ = {"PATH": MACHINE_ENVIRON["PATH"], "HOME": home, "LANG": "C.UTF-8"}
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS.split(), env=environ)
        try:
            yield browser
        finally:
            browser.close()


class Board:
    """`git grind web` on a free port, for as long as a `with` block lasts."""

    def __init__(self, path, *flags):
        command = ["git-grind", "web", "--json", "--port", "0", *flags]
        self.process = subprocess.Popen(command, cwd=path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)

    def __enter__(self):
        try:
            self.url = json.loads(self.process.stdout.readline())["url"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.terminate()
