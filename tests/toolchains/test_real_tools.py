"""The detected commands, run with the real tools."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.projects import pyproject
from tests.support.tools import MACHINE_ENVIRON, TOOLS, from_conda, from_npm
from tests.toolchains.projects import PYTEST_TEST, UNITTEST_TEST, Slot, contents, write


def manifest(*dependencies):
    tested = 'requires-python = ">=3.11"', 'optional-dependencies.test = ["pytest"]'
    return pyproject(f"dependencies = {list(dependencies)}", *tested)


SRC_LAYOUT = {
    "pyproject.toml": manifest(),
    "src/answer/__init__.py": "VALUE = 42\n",
    "tests/test_answer.py": PYTEST_TEST,
}


@pytest.fixture
def uv():
    return from_conda("uv=0.12.21")


def test_python_with_nothing_to_install(tmp_path):
    files = {"src/answer.py": "VALUE = 42\n", "tests/test_answer.py": UNITTEST_TEST}
    slot = Slot(tmp_path / "slot", files, PIP_NO_INDEX="1")
    slot.set_up()
    slot.assert_passes()
    slot.edit({"src/answer.py": "VALUE = 41\n"})
    slot.assert_fails("41 != 42")
    assert ".venv" not in slot.output("git init -q && git status --porcelain")


@pytest.mark.slow
def test_an_editable_install_of_the_checkout_does_not_hide_a_broken_worktree(tmp_path, uv):
    checkout = write(tmp_path / "checkout", SRC_LAYOUT).root
    virtualenv = checkout / ".venv"
    subprocess.run([uv / "uv", "sync", "--quiet", "--extra=test"], cwd=checkout, check=True)
    subprocess.run([virtualenv / "bin/python", "-c", "import answer"], check=True)
    before = contents(checkout)

    slot = Slot(
        tmp_path / "slot", SRC_LAYOUT, virtualenv / "bin", checkouts=[checkout], VIRTUAL_ENV=str(virtualenv)
    )
    slot.set_up()
    slot.assert_passes()
    slot.edit({"src/answer/__init__.py": "VALUE = 41\n"})
    slot.assert_fails("41 == 42")
    assert "41 == 42" in slot.run("pytest").stdout
    assert contents(checkout) == before


@pytest.mark.slow
@pytest.mark.parametrize("locked", [True, False])
def test_uv_follows_the_manifest(tmp_path, uv, locked):
    files = {
        "pyproject.toml": manifest("six"),
        "src/answer/__init__.py": "import six\nVALUE = 42\n",
    }
    slot = Slot(tmp_path / "slot", SRC_LAYOUT | files, uv)
    if locked:
        slot.output("uv lock")
    before = slot.project.read("uv.lock")
    slot.set_up()
    slot.assert_passes()
    assert slot.project.read("uv.lock") == before

    slot.edit({"pyproject.toml": manifest()})
    slot.set_up()
    slot.assert_fails("No module named 'six'")


@pytest.mark.slow
def test_uv_compiles_an_extension_again(tmp_path, uv):
    source = "int value(void) { return 42; }\n"
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "a"\nversion = "1"\n',
        "setup.py": "from setuptools import *\n"
        "setup(py_modules=['answer'], ext_modules=[Extension('v', ['v.c'])])",
        "v.c": source,
        "answer.py": "import ctypes, glob\nVALUE = ctypes.CDLL(glob.glob('./v.*so')[0]).value()\n",
        "tests/test_answer.py": UNITTEST_TEST,
        "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n',
    }
    slot = Slot(tmp_path / "slot", files, uv)
    slot.set_up()
    slot.edit({"v.c": source.replace("42", "41")})
    slot.set_up()
    slot.assert_fails("41 != 42")


def node_project(dependencies, **fields):
    scripts = {"test": "node test.js", "prepare": 'test -n "$CI" || touch prepared'}
    return {
        "package.json": {"name": "a", "license": "MIT", "scripts": scripts, "devDependencies": dependencies}
        | fields,
        "test.js": "require('assert').equal(require('ms')('1s'), 1000)",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manager", "package", "lock_file"),
    [
        ("npm", None, "package-lock.json"),
        ("pnpm", "pnpm@10.18.0", "pnpm-lock.yaml"),
        ("yarn", "yarn@1.22.22", "yarn.lock"),
    ],
)
def test_node_follows_the_manifest(tmp_path, manager, package, lock_file):
    programs = [from_npm(package)] if package else []
    slot = Slot(tmp_path / "slot", node_project({"ms": "2.1.3"}), *programs)
    slot.output(f"{manager} install && rm -r node_modules")
    before = slot.project.read(lock_file)
    slot.set_up()
    slot.assert_passes()
    assert slot.project.read(lock_file) == before
    assert "prepared" in slot.project.names()

    slot.edit(node_project({"isarray": "2.0.5"}))
    slot.set_up()
    slot.assert_fails("Cannot find module 'ms'")
    assert b"isarray" in slot.project.read(lock_file)


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"packageManager": "pnpm@10.18.0"}], ids=["npm", "absent pnpm"])
def test_node_without_a_lock_file_gets_none(tmp_path, fields):
    slot = Slot(tmp_path / "slot", node_project({"ms": "2.1.3"}, **fields) | {".gitignore": "node_modules"})
    slot.set_up()
    slot.assert_passes()
    untracked = slot.output("git init -q && git ls-files --others --exclude-standard").split()
    assert untracked == [".gitignore", "package.json", "prepared", "test.js"]

    slot.edit(node_project({"isarray": "2.0.5"}, **fields))
    slot.set_up()
    slot.assert_fails("Cannot find module 'ms'")


def test_cargo(tmp_path):
    cargo = shutil.which("cargo", path=MACHINE_ENVIRON["PATH"])
    if not cargo:
        pytest.skip("needs cargo")
    rustup = MACHINE_ENVIRON.get("RUSTUP_HOME", f"{MACHINE_ENVIRON['HOME']}/.rustup")
    source = "#[test]\nfn answer() {{ assert_eq!({}, 42) }}\n"
    files = {"Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\n', "src/lib.rs": source.format(42)}
    slot = Slot(tmp_path / "slot", files, Path(cargo).parent, RUSTUP_HOME=rustup)
    slot.set_up()
    assert "Cargo.lock" not in slot.project.names()
    slot.assert_passes()
    slot.edit({"src/lib.rs": source.format(41)})
    slot.assert_fails("left: 41")


def test_go(tmp_path):
    files = {
        "go.mod": "module example.com/a\n\ngo 1.21\n",
        "a.go": "package a\n\nvar Value = 42\n",
        "a_test.go": 'package a\n\nimport "testing"\n\n'
        'func TestValue(t *testing.T) { if Value != 42 { t.Fatal("got", Value) } }\n',
    }
    # An empty build cache would mean compiling the standard library on every run.
    slot = Slot(tmp_path / "slot", files, from_conda("go-nocgo=1.26.3"), GOCACHE=str(TOOLS / "go-cache"))
    before = contents(slot.root)
    slot.set_up()
    slot.assert_passes()
    assert contents(slot.root) == before
    slot.edit({"a.go": "package a\n\nvar Value = 41\n"})
    slot.assert_fails("got 41")


@pytest.mark.slow
def test_projects_in_subfolders_are_each_set_up_and_verified(tmp_path):
    files = {f"back end/{name}": content for name, content in SRC_LAYOUT.items()}
    files |= {"web/package.json": {"scripts": {"test": "node check.js"}}, "web/check.js": ""}
    files |= {
        "examples/package.json": {"scripts": {"test": "false"}},
        "tools/requirements.txt": "no such thing",
    }
    slot = Slot(tmp_path / "slot", files)
    slot.set_up()
    slot.assert_passes()

    slot.edit({"web/check.js": "throw Error('web is broken')"})
    slot.assert_fails("web is broken")
    slot.edit({"back end/src/answer/__init__.py": "VALUE = 4100\n"})
    slot.assert_fails("4100")


@pytest.mark.slow
def test_uv_leaves_out_the_groups_that_conflict_with_the_tests(tmp_path, uv):
    settings = """
        [project]
        name = "a"
        version = "1"
        [dependency-groups]
        dev = []
        lint = []
        test = []
        [tool.uv]
        conflicts = [[{group = "lint"}, {group = "test"}], [{group = "dev"}, {group = "test"}]]
    """
    files = {"pyproject.toml": settings, "answer.py": "VALUE = 42", "test_a.py": UNITTEST_TEST}
    slot = Slot(tmp_path / "slot", files, uv)
    slot.output("uv lock")
    slot.set_up()
    slot.assert_passes()


@pytest.mark.slow
def test_yarn_3_tests_its_workspaces_without_a_plugin(tmp_path):
    files = {
        "package.json": {"packageManager": "yarn@3.8.7", "workspaces": ["libs/*"]},
        "libs/a/package.json": {"scripts": {"test": "node check.js"}},
        "libs/a/check.js": "",
        "libs/untested/package.json": {},
    }
    slot = Slot(tmp_path / "slot", files, YARN_ENABLE_TELEMETRY="0")
    slot.set_up()
    slot.assert_passes()
    slot.edit({"libs/a/check.js": "throw Error('a is broken')"})
    slot.assert_fails("a is broken")


@pytest.mark.slow
def test_bun_runs_test_files_that_no_script_names(tmp_path):
    test = "import {{test, expect}} from 'bun:test'\ntest('it', () => expect({}).toBe(42))"
    files = {"package.json": {"name": "a"}, "bunfig.toml": "", "src/a.test.ts": test.format(42)}
    slot = Slot(tmp_path / "slot", files, from_npm("bun@1.3.0"), DO_NOT_TRACK="1")
    slot.set_up()
    slot.assert_passes()
    slot.edit({"src/a.test.ts": test.format(4100)})
    slot.assert_fails("4100")
