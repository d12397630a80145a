"""Installed outside the checkout, as a user would have it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.repo import APPROVE, Repo, queue
from tests.support.tools import from_conda, from_pypi

ROOT = Path(__file__).parents[2]
UV = "uv=0.12.21"
POSIX = "basename cat chmod cp dirname env grep ln ls mkdir mktemp mv rm sed sh touch tr uname"
# What the virtualenv holds from the distribution, and where its package is imported from.
INSPECT = """
import importlib.metadata, gitstate
print(*{file.parts[0] for file in importlib.metadata.files("git-grind")})
print(gitstate.__file__)
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """What the installers download and build, so that each thing is fetched once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def source(tmp_path):
    """The working copy, committed in a repository of its own."""
    source = Repo.create(tmp_path / "source")
    listing = source.git("-c", f"safe.directory={ROOT}", "ls-files", "-zco", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file() and not name.startswith("tests/"):
            (source.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source.path / name)
    source.git("add", ".")
    source.git("commit", "-qm", "The source")
    return source


def from_a_wheel(source, cache):
    if not any(cache.glob("*.whl")):
        # With no flags, `uv build` makes the wheel from the source distribution, and so checks that too.
        source.call(from_conda(UV) / "uv", "build", "--out-dir", cache)
    return next(cache.glob("*.whl"))


def from_a_git_url(source, cache):
    # pipx takes a URL with no host only after a name.
    return f"git-grind @ git+{source.path.as_uri()}"


def with_pipx():
    return from_pypi("pipx==1.7.1") / "pipx", "install"


def with_uv():
    return from_conda(UV) / "uv", "tool", "install"


@pytest.mark.slow
@pytest.mark.parametrize("requirement", [from_a_wheel, from_a_git_url])
@pytest.mark.parametrize("installer", [with_pipx, with_uv])
def test_an_installed_copy_runs_the_main_job(repo, source, home, cache, monkeypatch, installer, requirement):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("PIPX_SHARED_LIBS", str(cache / "pipx"))
    monkeypatch.setenv("PIP_COMPILE", "0")  # It would take most of the time.
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    repo.call(*installer(), requirement(source, cache))
    shutil.rmtree(source.path)
    monkeypatch.setenv("PATH", f"{home}/.local/bin", prepend=os.pathsep)
    repo.commit({"TASKS.md": queue("a"), "Makefile": "test:\n\ttrue\n"})

    repo.run(review=APPROVE)

    assert repo.landed() == ["a"]
    assert repo.grind("skill").stdout.startswith("---")
    repo.grind("hooks", "install")
    python = (home / ".local/bin/git-grind").resolve().with_name("python")
    installed, location = repo.call(python, "-c", INSPECT).stdout.splitlines()
    assert {name for name in installed.split() if name.isidentifier()} == {"gitstate", "git_grind"}
    assert location.startswith(str(home))


@pytest.mark.slow
def test_make_needs_only_python_git_and_make(source, programs, cache, tmp_path, monkeypatch):
    """With the utilities that POSIX gives every machine: no bubblewrap, compiler, node or agent."""
    for name in "python3", "git", "make", *POSIX.split():
        (source.scratch / name).symlink_to((programs / name).resolve())
    monkeypatch.setenv("PATH", str(source.scratch))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("PIP_COMPILE", "0")
    source.write({"tests/test_imports.py": (ROOT / "tests/test_imports.py").read_bytes()})

    tested = source.call("make", "test", "TESTS=--numprocesses=0").stdout
    sample = source.call("make", "run").stdout

    assert " passed" in tested and sample.count("Grind-Task: ") == 3


def test_the_sample_runs_with_an_empty_home_and_no_identity(repo, home, tmp_path):
    (home / ".gitconfig").unlink()
    env = os.environ | {"TMPDIR": str(tmp_path)}

    result = repo.call("sh", ROOT / "sample/run.sh", Path(sys.executable).parent, env=env)

    project = Repo(next(tmp_path.glob("git-grind-sample.*/project")))
    assert project.landed() == ["words", "slugify", "initials"]
    assert "scripted" in result.stdout.splitlines()[0]
    assert result.stderr.count("verification failed") == 1
    assert (
        result.stdout.count("Verification: passed (make test)")
        == result.stdout.count("Review: approved")
        == 3
    )
    assert list(home.iterdir()) == []
    assert result.stdout.count("Sandbox: bubblewrap") + result.stdout.count("Sandbox: Landlock") == 3


@pytest.mark.slow
def test_where_no_sandbox_works_a_run_refuses_and_the_sample_goes_without(repo, programs, tmp_path):
    shutil.copytree(programs, tmp_path / "bin", symlinks=True, ignore=shutil.ignore_patterns("bwrap"))
    env = os.environ | {"TMPDIR": str(tmp_path), "PATH": str(tmp_path / "bin"), "SOME_TOKEN": "made up"}
    launcher = sys.executable, ROOT / "tests/support/no_sandbox.py"
    repo.commit({"TASKS.md": queue("a")})

    refusal = repo.call(*launcher, "git", "grind", "run", *repo.agent(), env=env, code=1).stderr
    sample = repo.call(*launcher, "sh", ROOT / "sample/run.sh", Path(sys.executable).parent, env=env).stdout

    assert "Install bubblewrap" in refusal and "git config grind.sandbox off" in refusal
    assert repo.sessions() == []
    assert "the sample runs without one" in sample
    assert sample.count("Sandbox: off") == 3
