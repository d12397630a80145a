"""The board's server on loopback, and a real headless Chromium to look at it with."""

import json
import re
import subprocess
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from playwright.sync_api import sync_playwright

from tests.support.tools import MACHINE_ENVIRON, program

# Left to itself, Chromium calls home as it starts.
FLAGS = """
    --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --no-proxy-server
"""


@contextmanager
def chromium():
    executable = program("chromium")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        environ = {"PATH": MACHINE_ENVIRON["PATH"], "HOME": home, "LANG": "C.UTF-8"}
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS.split(), env=environ)
        try:
            yield browser
        finally:
            browser.close()


class Board:
    """`git grind web` on a free port, for as long as a `with` block lasts.

    `url` is its plain address, and `link` the one that it prints, with the `token`.
    """

    def __init__(self, path, *flags, env=None):
        command = ["git-grind", "web", "--json", "--port", "0", *flags]
        self.process = subprocess.Popen(
            command, cwd=path, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )

    def __enter__(self):
        try:
            printed = json.loads(self.process.stdout.readline())
        except BaseException:
            self.__exit__()
            raise
        self.url, self.link = printed["plain_url"], printed["url"]
        self.token = self.link.partition("?token=")[2]
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.terminate()

    def act(self, name, seen="", headers=None, **request):
        """An action as the page's script sends it."""
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        return get(
            f"{self.url}actions/{quote(name)}",
            "POST",
            json.dumps({"seen": seen, "request": request}),
            **headers,
        )

    def seen(self, id):
        """What the forms on a task's page name."""
        return re.search(r'class="detail".*?data-seen="(\w+)"', get(f"{self.url}?task={id}").text, re.DOTALL)[
            1
        ]


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    text: str


def get(url, method="GET", body=None, **headers):
    """One plain request, with no proxy, redirect or cookie."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}", body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())
