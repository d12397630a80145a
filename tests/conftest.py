import os
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.repo import Repo
from tests.support.tools import MACHINE_ENVIRON, TOOLS
from tests.support.warm import LANG, WarmPython

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# nohup and background jobs ignore these, and the processes under test would inherit that.
for number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Programs that tests may use. Nothing else on the machine is on their PATH, least of all a coding client.
PROGRAMS = """
    ar as awk basename bash bwrap cat cc chmod cp cut date dirname env expr false find gcc git grep head ld
    ln ls make mkdir mktemp mv node nohup npm npx printf ps readlink realpath rm sed seq setsid sh sleep sort
    ssh-keygen tail tee test touch tr true uname wc which xargs yes
"""

# How pip and npm reach their registries on this machine; tests that install packages need them.
REGISTRY_VARIABLES = (
    "PIP_",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_",
    "npm_config_registry",
    "SSL_CERT_",
)
REGISTRY_VARIABLES += ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "HTTPS_PROXY", "https_proxy")

# A sandbox hides /tmp, where this project's Python and tools may lie.
IN_TMP = [str(path) for path in (TOOLS.parent, Path(sys.prefix)) if path.resolve().is_relative_to("/tmp")]


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start a new Python for every command")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests spend much of their time waiting for a disk, a server or a time limit."""
    return 2 * (os.cpu_count() or 1)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for name in PROGRAMS.split():
        if found := shutil.which(name, path=MACHINE_ENVIRON["PATH"]):
            (folder / name).symlink_to(found)
    (folder / "python3").symlink_to(Path(sys.executable).resolve())
    (folder / "git-grind").symlink_to(Path(sys.executable).with_name("git-grind"))
    return folder


@pytest.fixture(scope="session")
def warm_python(programs):
    with closing(WarmPython(programs)) as python:
        yield python


@pytest.fixture(autouse=True)
def warm_start(request, monkeypatch, warm_python):
    is_cold = request.config.getoption("cold") or request.node.get_closest_marker("cold")
    if sys.platform == "linux" and not is_cold:
        monkeypatch.setattr(Repo, "warm", warm_python)


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch, programs):
    """Gives every test its own HOME, git configuration and PATH.

    Runs are sandboxed, and may write to the test's folder, where scripts leave signs and play the user.
    """
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith((*REGISTRY_VARIABLES, "PYTEST_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("TG_ALLOW_WRITE", str(tmp_path))
    if IN_TMP:
        monkeypatch.setenv("TG_ALLOW_READ", ":".join(IN_TMP))
    monkeypatch.setenv("LANG", LANG)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    return home


@pytest.fixture
def repo(tmp_path, home):
    """A repository with one commit on main."""
    return Repo.create(tmp_path / "repo")
