"""A bare remote, ways to serve it on loopback, and machines that share a queue through it."""

import base64
import gzip
import os
import socketserver
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import psutil

from tests.support.repo import WRITE_A_FILE, Repo, wait_until

LOGIN = "runner", "made-up-password"
CREDENTIAL_HELPER = "!f() {{ echo username={}; echo password={}; }}; f".format(*LOGIN)
_SKEW = "import time\nreal = time.time\ntime.time = lambda: real() + {}\n"


def until(path):
    """Shell that waits for a file."""
    return f"until test -e '{path}'; do sleep 0.05; done"


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@contextmanager
def ending(process):
    """Ends a process that a test started, and all that descend from it."""
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    if process.poll() is None:
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Machine(Repo):
    """A clone with a HOME, and so a key, of its own."""

    def __init__(self, path, stack):
        super().__init__(path)
        self.home = self.path.with_name(f"{self.path.name}-home")
        self.home.mkdir(exist_ok=True)
        (self.home / ".gitconfig").write_bytes((Path.home() / ".gitconfig").read_bytes())
        self.variables = {"HOME": str(self.home)}
        self._stack = stack

    def call(self, *argv, env=None, **options):
        return super().call(*argv, env=os.environ | self.variables | (env or {}), **options)

    def start(self, *arguments, env=None, **options):
        process = super().start(*arguments, env=os.environ | self.variables | (env or {}), **options)
        return self._stack.enter_context(ending(process))

    def start_run(self, *arguments, work=WRITE_A_FILE, **options):
        return self.start("run", "--no-review", *self.agent(work), *arguments, **options)

    def output(self):
        return (self.scratch / "output").read_text()

    def finish(self, process, code=0):
        assert process.wait(600) == code, self.output()
        assert "Traceback" not in self.output(), self.output()

    def key(self):
        return next(key for key in self.json("trust", "list")["keys"] if key["own"])

    def listing(self):
        return self.json("list", "--all", "--limit=0")

    def skew_clock(self, seconds):
        (self.home / "sitecustomize.py").write_text(_SKEW.format(seconds))
        self.variables["PYTHONPATH"] = str(self.home)


class Hub(Repo):
    def __init__(self, folder, files=None):
        seed = Repo.create(folder / "seed")
        if files:
            seed.commit(files)
        seed.git("clone", "-q", "--bare", ".", folder / "hub.git")
        super().__init__(folder / "hub.git")
        self.git("config", "receive.fsckObjects", "true")
        self.git("config", "receive.autogc", "false")
        self.hook("post-receive", f"echo $(cut -d' ' -f2,3) >> '{self.scratch}/pushes'")
        self.url = str(self.path)
        self.is_up = True
        self.turned_away = 0
        self.machines = []
        self._stack = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def hook(self, name, body):
        write_script(self.path / "hooks" / name, body)

    def serve(self, protocol):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _HANDLERS[protocol], False)
        server.hub, server.request_queue_size = self, 128
        self._stack.enter_context(server)
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        self._stack.callback(server.shutdown)
        self.url = f"{protocol}://127.0.0.1:{server.server_address[1]}/{self.path.name}"

    def machine(self, name, *, joins=True, hooks=False):
        machine = self.adopt(self.path.with_name(name))
        helper = f"--config=credential.helper={CREDENTIAL_HELPER}"
        machine.git("clone", "-q", helper, self.url, machine.path, cwd=machine.home)
        if joins:
            machine.grind("init", "--remote=origin", *["--no-hooks"] * (not hooks))
        return machine

    def adopt(self, path):
        self.machines.append(Machine(path, self._stack))
        return self.machines[-1]

    def team(self, size, *, hooks=False):
        """Machines that trust each other through the tracked file."""
        first, *others = team = [self.machine(f"m{number}", hooks=hooks) for number in range(size)]
        first.commit(
            {".grind/allowed_signers": "".join(f"{x.key()['allowed_signers_line']}\n" for x in team)}
        )
        first.git("push", "-q", "--no-verify")
        for machine in others:
            machine.git("pull", "-q")
        return team

    def agreed_listing(self):
        """What every machine lists once all have synced."""
        for machine in self.machines:
            machine.git("pull", "-q", "--ff-only")
            machine.grind("list")  # It logs the landings that a killed runner did not.
            machine.grind("sync")
        for machine in self.machines[:-1]:
            machine.git("fetch", "-q")
        first, *others = (machine.listing() for machine in self.machines)
        assert all(other == first for other in others)
        return first

    def sessions(self):
        return [session for machine in self.machines for session in machine.sessions()]

    def refs(self, *patterns):
        return self.git("for-each-ref", "--format=%(refname)", *patterns).split()

    def pushes(self):
        """Each accepted push, as the refs that it set (True) and removed (False)."""
        log = self.scratch / "pushes"
        lines = map(str.split, log.read_text().splitlines() if log.exists() else ())
        return [{ref: bool(id.strip("0")) for id, ref in zip(x[::2], x[1::2], strict=True)} for x in lines]

    def wait_for_saved(self, name):
        """Until some task's saved work there has this file."""

        def has_it(ref):
            return self.call("git", "cat-file", "-e", f"{ref}:{name}", code=None).returncode == 0

        wait_until(lambda: any(map(has_it, self.refs("refs/grind/work"))), 300)

    def heartbeats(self):
        return [x for x in self.pushes() if _is_heartbeat(x)]

    def wait_for_heartbeats(self, count):
        wanted = len(self.heartbeats()) + count
        wait_until(lambda: len(self.heartbeats()) >= wanted, 300)

    def lets_in(self):
        self.turned_away += not self.is_up
        return self.is_up


def _is_heartbeat(push):
    kinds = {
        ref.split("/locks/")[1].split("/")[0] for ref, is_set in push.items() if is_set and "/locks/" in ref
    }
    return kinds == {"slot"}


class _Daemon(socketserver.BaseRequestHandler):
    def handle(self):
        hub = self.server.hub
        if hub.lets_in():
            flags = ("--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none")
            subprocess.run(
                ["git", "daemon", *flags, f"--base-path={hub.path.parent}"],
                stdin=self.request,
                stdout=self.request,
                stderr=subprocess.DEVNULL,
            )


class _HttpBackend(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if not self.server.hub.lets_in():
            return self._answer(503)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(":".join(LOGIN).encode()).decode():
            return self._answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.hub.path.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REMOTE_USER": LOGIN[0],
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        output = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._answer(int(headers.pop("Status", "200")[:3]), headers, body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass

    def _answer(self, status, headers=None, body=b""):
        with suppress(ConnectionError):  # The client was killed.
            self.send_response(status)
            for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)


_HANDLERS = {"git": _Daemon, "http": _HttpBackend}
