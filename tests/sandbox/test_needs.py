"""What a run says, and refuses, when the sandbox withholds something that the project needs."""

import socket
import tempfile

import psutil
import pytest

from gitstate.actions.workspace import Workspace
from gitstate.errors import UsageError
from gitstate.runner.configuring import read_config
from gitstate.toolchains import token_formats
from gitstate.toolchains.registries import logins_for
from tests.support.repo import queue, wait_until
from tests.toolchains.projects import write

VALUE = "made-up-decoy-value"


@pytest.fixture
def engine(monkeypatch):
    """A socket of our own in Docker's place. A socket's path has to be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/engine.sock")
        server.listen()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine.sock")
        yield server


def needs(repo, files, **flags):
    """Each need's name, with whether it stops a run."""
    repo.commit(files)
    with Workspace(repo.path, {"verify_command": "make test"} | flags) as workspace:
        config = read_config(workspace)
        found = config.sandbox.needs(config.start, config.verify_command)
    repo.git("reset", "--hard", "HEAD~")
    return {f"setup:{x.name}" if x.is_for_setup else x.name: x.is_certain for x in found}


def test_only_what_the_tests_plainly_use_stops_a_run(repo, engine, monkeypatch):
    for name in ("GITHUB_TOKEN", "PAY_KEY", "NPM_TOKEN", "UV_INDEX_A_PASSWORD", "CARGO_REGISTRIES_A_TOKEN"):
        monkeypatch.setenv(name, VALUE)
    innocent = {
        "compose.yaml": "services: {}\n",
        "Makefile": "test: build\n\t# docker run x\n\techo docker run\nbuild:\nup:\n\tdocker compose up\n",
        "go.mod": "require github.com/testcontainers/testcontainers-go v1 // indirect\n",
        "release.py": 'os.environ["GITHUB_TOKEN"]',
        "tests/test_a.py": 'monkeypatch.setenv("GITHUB_TOKEN", "x"); os.environ["GITHUB_TOKEN"]',
        "tests/test_b.py": 'getenv("UNSET_KEY")',
        "examples/pom.xml": "org.testcontainers",
        "src/main.rs": 'env::var("PAY_KEY")',
    }
    registries = {".npmrc": "//a/:_authToken=${NPM_TOKEN}\n", "pyproject.toml": ""}
    through_scripts = {
        "Makefile": "test: services\nservices:\n\t@npm run up\n",
        "package.json": '{"scripts": {"up": "sh ./ci/up.sh"}}',
        "ci/up.sh": "set -e\ndocker compose up -d\n",
    }
    plain = {"api/requirements-dev.txt": "testcontainers\n", "web/a.test.ts": "skipIf(!process.env.PAY_KEY)"}

    assert needs(repo, innocent) == {"docker": False}
    assert needs(repo, registries) == {"setup:NPM_TOKEN": False, "setup:UV_INDEX_A_PASSWORD": False}
    assert needs(repo, through_scripts) == {"docker": True}
    assert needs(repo, plain) == {"docker": True, "PAY_KEY": True}
    assert needs(repo, plain, allow_env="setup:PAY_KEY", go_without="docker") == {"PAY_KEY": True}
    assert needs(repo, plain, go_without="PAY_KEY", allow_docker="true") == {}
    assert needs(repo, plain, verify="false") == needs(repo, plain, sandbox="off") == {}


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
def test_the_printed_command_grants_docker_and_the_variables(repo, engine, monkeypatch, mechanism):
    test = (
        "import os, socket\n"
        "assert os.environ.get('PAY_KEY') and os.environ['NPM_' + 'TOKEN'] == ''\n"
        "client = socket.socket(socket.AF_UNIX)\n"
        "client.connect(os.environ['DOCKER_HOST'].removeprefix('unix://'))\n"
        "client.send(b'hello')\n"
    )
    files = {"requirements.txt": "testcontainers\n", ".npmrc": "_authToken=${NPM_TOKEN}\n", "test_a.py": test}
    repo.commit({"TASKS.md": queue("a"), **files})
    for name in ("PAY_KEY", "NPM_TOKEN"):
        monkeypatch.setenv(name, VALUE)
    flags = f"--sandbox={mechanism}", '--setup=test -n "$NPM_TOKEN"', "--verify-command=python3 test_a.py"

    said = repo.grind("run", *flags, *repo.agent(), code=1).stderr
    assert repo.sessions() == []
    repo.call("sh", "-c", said.partition("can leave the sandbox): ")[2].splitlines()[0])
    repo.run(*flags)

    assert repo.landed() == ["a"]
    with engine.accept()[0] as client:
        assert client.recv(5) == b"hello"


def test_a_run_detaches_only_once_setup_has_worked_and_installs_once(repo, home, monkeypatch):
    (home / ".tool").mkdir()
    setup = f"echo x > ~/.tool/state && echo ran >> '{repo.scratch}/setups'"
    repo.git("config", "grind.setup", setup)
    detach = "run", "--detach", "--no-review", *repo.agent()
    repo.commit({"TASKS.md": queue("a")})

    assert "TG_ALLOW_WRITE overrides git config" in repo.grind(*detach, code=1).stderr
    repo.git("config", "grind.allowWrite", str(repo.scratch))
    monkeypatch.delenv("TG_ALLOW_WRITE")
    said = repo.grind(*detach, code=1).stderr
    command = said.partition("The sandbox may be why. To allow what the output names: ")[2].strip()
    assert command == f"git config --add grind.allowWrite {home}/.tool"
    assert command in repo.grind("doctor", *repo.agent(), code=1).stdout
    repo.call("sh", "-c", command)
    pid = repo.json(*detach)["pid"]

    wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    assert (repo.landed(), (repo.scratch / "setups").read_text()) == (["a"], "ran\n")


def test_advice_names_the_narrowest_setting_and_none_that_undoes_the_sandbox(repo, home, monkeypatch):
    write(home, {".aws/credentials": VALUE, ".npmrc": f"//a/:_authToken={VALUE}\n"})
    monkeypatch.setenv("PAY_KEY", VALUE)
    monkeypatch.delenv("TG_ALLOW_WRITE")
    monkeypatch.delenv("TG_ALLOW_READ", raising=False)
    cases = {
        f"EROFS: read-only file system, mkdir '{home}/.config/my tool/a'": f"Write '{home}/.config/my tool'",
        f"cannot make `{home}/.m/a`\n\nCaused by:\n  Permission denied (os error 13)": f"Write {home}/.m",
        f"/bin/cat: {home}/.aws/credentials: Permission denied": f"Read {home}/.aws/credentials",
        "KeyError: 'PAY_KEY'": "Env PAY_KEY",
        "npm error code E401": f"Read {home}/.npmrc",
        f"touch: {home}: Permission denied": "",
        f"touch: {repo.path}/.git/config: Read-only file system": "",
        "1 test failed": "",
    }
    with Workspace(repo.path, {}) as workspace:
        advise = read_config(workspace).sandbox.advice
        assert {text: advise(text).partition("--add grind.allow")[2] for text in cases} == cases


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("allow_write", "$HOME/cache", "start with / or ~/"),
        ("allow_write", "~/cache-*", "no pattern"),
        ("allow_write", "~/.gitconfig/folder", "cannot be made"),
        ("allow_read", "~/.no-such-file", "does not exist"),
        ("allow_env", "TOKEN=value", "names of variables"),
    ],
)
def test_a_bad_grant_is_refused_with_its_cause(repo, name, value, cause):
    with pytest.raises(UsageError, match=cause), Workspace(repo.path, {name: value}) as workspace:
        read_config(workspace).sandbox.check_settings()


def test_settings_lose_their_tokens_and_nothing_else():
    kept = 'registry=https://a/b\n//a/:_authToken=${NPM_TOKEN}\nurl = "ssh://git@a/b"\nalways-auth=true\n'
    secret = (
        'x=https://u:{0}@a/\n//a/:_password={0}\n  npmAuthToken: "{0}"\nb = {{ token = "{0}", url = "u" }}\n'
    )

    cleaned = token_formats.common(kept + secret.format(VALUE))

    assert (
        cleaned
        == f'{kept}x=https://a/\n//a/:_password=""\n  npmAuthToken: ""\nb = {{ token = "", url = "u" }}\n'
    )
    netrc = "machine a.example login x password y\nmachine example\n login z\ndefault login w\n"
    assert logins_for("index = https://a.example/simple", netrc) == "machine a.example login x password y\n"
