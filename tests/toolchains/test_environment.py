import subprocess
import sys
from pathlib import Path

import pytest

from gitstate.toolchains import slot_environment
from tests.toolchains.projects import Slot, contents, write


def test_paths_in_the_checkout_point_at_the_worktree(tmp_path):
    checkout, worktree, alias = tmp_path / "app", tmp_path / "slot", tmp_path / "alias"
    alias.symlink_to(checkout)
    environ = {
        "PATH": f"{checkout}/node_modules/.bin:{checkout}-other/bin:/usr/bin",
        "PYTHONPATH": f"{alias}/src:/opt/lib:lib",
        "APP_ROOT": str(checkout),
        "SERVICE_CREDENTIALS": f"{checkout}/key.json",
        "PWD": str(checkout),
    }
    slot = slot_environment(environ, worktree, [checkout])
    assert slot["PATH"].split(":") == [
        f"{worktree}/.venv/bin",
        f"{worktree}/.grind-tools/bin",
        f"{worktree}/node_modules/.bin",
        f"{checkout}-other/bin",
        "/usr/bin",
    ]
    assert slot["PYTHONPATH"] == f"{worktree}/src:/opt/lib:lib"
    assert slot["APP_ROOT"] == slot["PWD"] == str(worktree)
    assert slot["SERVICE_CREDENTIALS"] == environ["SERVICE_CREDENTIALS"]


@pytest.mark.parametrize(
    "name",
    ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "GOWORK", "MAKEFLAGS"],
)
def test_variables_that_lead_elsewhere_are_dropped(tmp_path, name):
    assert name not in slot_environment({name: "/elsewhere"}, tmp_path / "slot", [])


def test_a_repository_of_dotfiles_keeps_the_users_programs(home):
    slot = slot_environment({"HOME": str(home), "PATH": f"{home}/.local/bin"}, home / "state/slot", [home])
    assert slot["PATH"].endswith(f":{home}/.local/bin")


@pytest.fixture
def checkout(tmp_path):
    return write(tmp_path / "my app", {"src/answer.py": "VALUE = 42"}).root


@pytest.fixture
def virtualenv(tmp_path):
    prefix = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    script = f"#!{prefix}/bin/python\nprint('ran')\n"
    programs = {
        "bin/agent": '#!/bin/sh\necho "$1"',
        "bin/aider": script,
        "bin/mypy": script,
        "bin/pip": script,
    }
    write(prefix, programs)
    for name in programs:
        (prefix / name).chmod(0o755)
    return prefix


def site_packages(prefix):
    return next(prefix.glob("lib/*/site-packages"))


def test_programs_of_a_virtualenv_stay_available_except_pip(tmp_path, checkout, virtualenv):
    slot = Slot(tmp_path / "slot", {}, virtualenv / "bin", checkouts=[checkout])
    assert str(virtualenv) not in slot.environ["PATH"]
    assert slot.output("agent 'a b' && mypy") == "a b\nran\n"
    assert Path(slot.output("python -c 'import sys; print(sys.prefix)'").strip()) != virtualenv
    assert slot.run("pip").returncode == 127


def test_a_program_that_would_import_the_checkout_says_what_to_do(tmp_path, checkout, virtualenv):
    write(site_packages(virtualenv), {"app.pth": f"{checkout}/src\n"})
    slot = Slot(tmp_path / "slot", {}, virtualenv / "bin", checkouts=[checkout])
    refused = slot.run("mypy")
    assert refused.returncode == 127
    assert "Declare mypy as a development dependency" in refused.stdout
    assert slot.output("agent a && aider") == "a\nran\n"
    assert "No module named 'answer'" in slot.run("python -c 'import answer'").stdout


def test_a_project_that_declares_nothing_borrows_packages_but_not_the_checkout(
    tmp_path, checkout, virtualenv
):
    write(site_packages(virtualenv), {"app.pth": f"{checkout}/src\n", "pytest.py": "print('borrowed')"})
    before = contents(virtualenv)
    slot = Slot(
        tmp_path / "slot", {"test_a.py": "def test_a(): ..."}, virtualenv / "bin", checkouts=[checkout]
    )
    slot.set_up()
    assert slot.output("python -m pytest") == "borrowed\n"
    assert "No module named 'answer'" in slot.run("python -c 'import answer'").stdout
    assert contents(virtualenv) == before
