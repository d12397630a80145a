"""Installed outside the checkout, as a user would have it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repo import APPROVE, Repo, queue

ROOT = Path(__file__).parents[2]
# What the virtualenv holds from the distribution, and where its package is imported from.
INSPECT = """
import importlib.metadata, gitstate
print(*{file.parts[0] for file in importlib.metadata.files("git-grind")})
print(gitstate.__file__)
"""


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


def from_a_wheel(source):
    # With no flags, `build` makes the wheel from the source distribution, and so checks that too.
    source.call(sys.executable, "-m", "build", "--outdir", source.scratch)
    return next(source.scratch.glob("*.whl"))


def from_a_git_url(source):
    return f"git+{source.path.as_uri()}"


@pytest.mark.parametrize("requirement", [from_a_wheel, pytest.param(from_a_git_url, marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_main_job(repo, source, tmp_path, monkeypatch, requirement):
    programs = tmp_path / "virtualenv/bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    pip = sys.executable, "-m", "pip", "--python", programs / "python"
    repo.call(*pip, "install", "--quiet", "--no-compile", requirement(source))
    shutil.rmtree(source.path)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    repo.commit({"TASKS.md": queue("a", "b"), "Makefile": "test:\n\ttrue\n"})

    repo.run(review=APPROVE)

    assert repo.landed() == ["a", "b"]
    assert repo.grind("skill").stdout.startswith("---")
    repo.grind("hooks", "install")
    installed, location = repo.call(programs / "python", "-c", INSPECT).stdout.splitlines()
    assert {name for name in installed.split() if name.isidentifier()} == {"gitstate", "git_grind"}
    assert location.startswith(str(programs.parent))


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
