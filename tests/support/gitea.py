"""A real Gitea on loopback, started once for each test process, and never as root.

    def test_something(gitea):                    # from tests.support.gitea import gitea
        owner, colleague = gitea.user("owner"), gitea.user("colleague")
        project = owner.create_project()          # "owner-1/project"
        owner.add_collaborator(project, colleague)
        repo.git("remote", "add", "origin", owner.remote_url(project))
        colleague.post(f"repos/{project}/issues", title="A bug")

Users get a number after their name, so that tests share nothing. `user.token` goes into GITEA_TOKEN.
"""

import atexit
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.repo import wait_until
from tests.support.tools import from_conda

PAGE = 2
"""The longest page that it sends, so that every list is read in pages."""
_PASSWORD = "made-up-password"
_NOBODY = 65534
_SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[api]
MAX_RESPONSE_ITEMS = {page}
[repository]
DEFAULT_BRANCH = main
[git]
PATH = {git}
[git.config]
core.hooksPath = {folder}/hooks
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
# Each hook starts the whole program again. The update hook only guards refs/pull/, so it is left out.
_HOOKS = {
    "pre-receive": 'GOGC=off exec "${GIT_DIR:-.}/hooks/pre-receive"',
    "post-receive": """refs=$(grep -v ' refs/grind/') || exit 0
echo "$refs" | GOGC=off "${GIT_DIR:-.}/hooks/post-receive\"""",
}


class User:
    """An account, and the API as it sees it. A call fails the test unless `check=False`."""

    def __init__(self, gitea, login):
        self.gitea, self.login = gitea, login
        wanted = {"name": "tests", "scopes": ["all"]}
        made = gitea.client.post(f"users/{login}/tokens", json=wanted, auth=(login, _PASSWORD))
        self.token = made.raise_for_status().json()["sha1"]

    def call(self, method, path, /, *, check=True, **body):
        headers = {"Authorization": f"token {self.token}"}
        data = {"params": body or None} if method == "GET" else {"json": body}
        response = self.gitea.client.request(method, path, headers=headers, **data)
        assert response.is_success or not check, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    get = functools.partialmethod(call, "GET")
    post = functools.partialmethod(call, "POST")
    put = functools.partialmethod(call, "PUT")
    patch = functools.partialmethod(call, "PATCH")
    delete = functools.partialmethod(call, "DELETE")

    def every(self, path, **parameters):
        """The items of all pages."""
        items, number = [], 1
        while (page := self.get(path, page=number, limit=PAGE, **parameters)) and page[0] not in items:
            items, number = items + page, number + 1
        return items

    def create_project(self, name="project"):
        """An empty, public repository. Returns OWNER/NAME."""
        return self.post("user/repos", name=name)["full_name"]

    def add_collaborator(self, project, user, permission="write"):
        self.put(f"repos/{project}/collaborators/{user.login}", permission=permission)

    def remote_url(self, project):
        return f"{self.gitea.url}/{project}.git".replace("://", f"://{self.login}:{self.token}@")


class Gitea:
    def __init__(self):
        installed = from_conda("gitea=1.25.5")
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._numbers = itertools.count(1)
        program, settings = self.folder / "gitea", self.folder / "app.ini"
        try:  # The project may lie where an ordinary user cannot go.
            os.link(installed / "gitea", program)
        except OSError:
            shutil.copy(installed / "gitea", program)
        git = shutil.which("git", path=os.defpath)
        settings.write_text(_SETTINGS.format(folder=self.folder, port=port, page=PAGE, git=git))
        (self.folder / "hooks").mkdir()
        for name, script in _HOOKS.items():
            (self.folder / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / "hooks" / name).chmod(0o755)
        options = {"cwd": self.folder, "env": {"HOME": str(self.folder), "PATH": os.defpath, "USER": "git"}}
        if os.getuid() == 0:
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in self.folder, settings:
                os.chown(path, _NOBODY, _NOBODY)
        with open(self.folder / "output", "wb") as output:
            options |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._process = subprocess.Popen([program, "-c", settings, "web"], **options)
            self.client = httpx.Client(base_url=f"{self.url}/api/v1/", trust_env=False, timeout=60)
            atexit.register(self._stop)
            wait_until(self._is_up, 120)
            account = ["--username=root", f"--password={_PASSWORD}", "--email=root@example.com", "--admin"]
            subprocess.run(
                [program, "-c", settings, "admin", "user", "create", *account], check=True, **options
            )
        self.admin = User(self, "root")

    def user(self, name):
        first, dash, rest = name.partition("-")  # A bot is known by the end of its name.
        login = f"{first}-{next(self._numbers)}{dash}{rest}"
        account = {"username": login, "password": _PASSWORD, "email": f"{login}@example.com"}
        self.admin.post("admin/users", **account, must_change_password=False)
        return User(self, login)

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "output").read_text()
        with suppress(httpx.TransportError):
            return self.client.get("version").is_success

    def _stop(self):
        self.client.close()
        self._process.kill()
        self._process.wait()


started = functools.cache(Gitea)


@pytest.fixture
def gitea():
    return started()
