"""Real toolchains in each sandbox, with no setting. The registry is private, and HOME stays as it is."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.registry import TOKEN, private_registry
from tests.support.repo import WRITE_A_FILE, queue
from tests.support.tools import MACHINE_ENVIRON, from_conda, from_npm, from_pypi
from tests.toolchains.projects import UNITTEST_TEST, contents, write

pytestmark = pytest.mark.slow


def folder_of(name):
    """For a toolchain that a machine may well lack."""
    return Path(shutil.which(name, path=MACHINE_ENVIRON["PATH"]) or pytest.skip(f"needs {name}")).parent


@pytest.fixture(params=["bubblewrap", "landlock"])
def mechanism(request):
    return request.param


@pytest.fixture
def registry(monkeypatch):
    """The user's files say where it is, so no variable of this machine's may say otherwise."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_")):
            monkeypatch.delenv(name)
    with private_registry() as host:
        yield host


@pytest.fixture
def lands(repo, home, monkeypatch, mechanism):
    """Commits a project and runs one task on it. Returns the note on the commit that landed."""
    monkeypatch.delenv("TG_ALLOW_WRITE")

    def users_files():
        return {path: data for path, data in contents(home).items() if "git-grind" not in path.parts}

    def run(files, *programs, work="true", hidden="/dev/null"):
        for folder in programs:
            monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
        write(repo.path, files | {"TASKS.md": queue("a")})
        repo.git("add", ".")
        repo.git("commit", "-qm", "Add the project", "--no-verify")
        before = users_files()
        session = f"(cat {hidden} $NETRC; env) | grep -c {TOKEN[1:]} > seen; ({work}) >&2 && {WRITE_A_FILE}"

        summary = repo.json("run", f"--sandbox={mechanism}", "--no-review", f"--agent-command={session}")

        assert (repo.landed(), summary["sessions"]) == (["a"], 1)
        assert repo.read("seen") == "0\n"
        assert users_files() == before
        return repo.git("notes", "--ref=grind", "show")

    return run


def test_pip(lands, home, registry):
    write(home, {".config/pip/pip.conf": f"[global]\nindex-url = http://user:{TOKEN}@{registry}/pypi\n"})
    work = f"pip config list | grep -F 'http://{registry}/pypi'"

    note = lands(
        {"requirements.txt": "answer\n", "test_a.py": UNITTEST_TEST},
        work=work,
        hidden="~/.config/pip/pip.conf",
    )

    assert "passed (python -m unittest" in note


def test_uv_with_a_python_that_it_manages(lands, home, registry):
    version = platform.python_version()
    managed = home / f".local/share/uv/python/cpython-{version}-linux-{platform.machine()}-gnu/bin"
    managed.mkdir(parents=True)
    shutil.copy(sys.executable, managed / f"python3.{sys.version_info.minor}")
    (managed.parent / "lib").symlink_to(Path(sys.base_prefix, "lib"))
    settings = f'python-preference = "only-managed"\npython-downloads = "never"\nindex-url = "http://{registry}/pypi"\n'
    netrc = (
        f"machine forge.example login me password {TOKEN}\nmachine 127.0.0.1 login user password {TOKEN}\n"
    )
    write(home, {".config/uv/uv.toml": settings, ".netrc": netrc})
    project = (
        '[project]\nname = "a"\nversion = "1"\ndependencies = ["answer"]\n[tool.uv.workspace]\nmembers = []\n'
    )

    note = lands(
        {"pyproject.toml": project, "test_a.py": UNITTEST_TEST},
        from_conda("uv=0.12.21"),
        work="uv python find --system",
        hidden="~/.netrc",
    )

    assert "passed (python -m unittest" in note


@pytest.mark.parametrize("package", ["npm", "pnpm@10.18.0", "yarn@1.22.22"])
def test_a_node_workspace(lands, home, registry, mechanism, package):
    manager = package.partition("@")[0]
    npmrc = f"registry=http://{registry}/npm/\n//{registry}/npm/:_authToken={TOKEN}\nupdate-notifier=false\n"
    write(home, {".npmrc": npmrc + ("always-auth=true\n" if manager == "yarn" else "")})
    write(home, {".yarnrc": f'registry "http://{registry}/npm/"\ndisable-self-update-check true\n'})
    test = "node -e \"require('assert').equal(require('answer'), 42)\""
    member = {"name": "a", "version": "1.0.0", "scripts": {"test": test}, "dependencies": {"answer": "1.0.0"}}
    top = {"private": True, "workspaces": ["packages/*"]} | (
        {"packageManager": package} if "@" in package else {}
    )
    files = {
        "package.json": top,
        "packages/a/package.json": json.dumps(member),
        ".gitignore": "node_modules\n",
    }
    if manager == "pnpm":
        files["pnpm-workspace.yaml"] = "packages: ['packages/*']\n"

    note = lands(
        files,
        *([] if manager == "npm" else [from_npm(package)]),
        work=f"{manager} config get registry | grep -F {registry} && test ! -e .pnpm-store",
        hidden="/dev/null" if (manager, mechanism) == ("yarn", "landlock") else "~/.npmrc",
    )

    assert "npm" in note.partition("passed (")[2]


def test_cargo_under_rustup(lands, home, registry, monkeypatch):
    monkeypatch.setenv(
        "RUSTUP_HOME", MACHINE_ENVIRON.get("RUSTUP_HOME", f"{MACHINE_ENVIRON['HOME']}/.rustup")
    )
    settings = (
        f'[registries.ours]\nindex = "sparse+http://{registry}/cargo/"\n'
        '[registry]\nglobal-credential-providers = ["cargo:token"]\n'
    )
    write(
        home / ".cargo",
        {"config.toml": settings, "credentials.toml": f'[registries.ours]\ntoken = "{TOKEN}"\n'},
    )
    files = {
        "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
        '[dependencies]\nanswer = { version = "1", registry = "ours" }\n',
        "src/lib.rs": "#[test]\nfn value() { assert_eq!(answer::VALUE, 42) }\n",
        ".gitignore": "target\nCargo.lock\n",
    }

    note = lands(files, folder_of("cargo"), hidden="~/.cargo/cred* $CARGO_HOME/cred*")

    assert "passed (cargo test" in note


def test_go(lands, home, registry):
    write(home, {".config/go/env": f"GOPROXY=http://{registry}/go\nGOSUMDB=off\nGOFLAGS=-vet=off -mod=mod\n"})
    files = {
        "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire example.com/answer v1.0.0\n",
        "a_test.go": 'package a\n\nimport ("testing"; "example.com/answer")\n\n'
        "func TestA(t *testing.T) { if answer.Value != 42 { t.Fatal(t.TempDir()) } }\n",
    }

    assert "passed (go test" in lands(files, from_conda("go-nocgo=1.26.3"), work="go mod tidy")


def test_pyenv_rehashes_in_a_login_shell_without_waiting(lands, home, monkeypatch):
    (home / ".pyenv/versions").mkdir(parents=True)
    (home / ".pyenv/versions/3").symlink_to(sys.base_prefix)
    (home / ".pyenv/version").write_text("3\n")
    monkeypatch.setenv("PATH", f"{folder_of('pyenv')}:{os.environ['PATH']}:/usr/bin")
    subprocess.run(["pyenv", "rehash"], check=True)
    work = "timeout 30 bash -c 'eval \"$(pyenv init -)\"; pyenv which python3 | grep /.pyenv/versions/3/'"

    assert "passed (python -m unittest" in lands(
        {"answer.py": "VALUE = 42", "test_a.py": UNITTEST_TEST}, home / ".pyenv/shims", work=work
    )


def test_maven_reads_its_settings_and_has_a_repository_of_its_own(lands, home, monkeypatch):
    write(home, {".m2/settings.xml": "<settings><offline>true</offline></settings>"})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder_of('mvn')}")
    monkeypatch.setenv("MAVEN_OPTS", f"-Duser.home={home}")  # Java does not go by HOME.
    names = "".join(f"<{name}>a</{name}>" for name in ("groupId", "artifactId", "version"))
    files = {
        "pom.xml": f"<project><modelVersion>4.0.0</modelVersion>{names}</project>",
        "Makefile": "test:\n\tmvn -X validate | grep 'local repository at .*/cache/maven/repository'\n",
    }

    assert "passed (make test" in lands(files)


def test_installed_browsers_and_linked_programs_are_found_and_new_data_can_be_kept(lands, home, monkeypatch):
    write(
        home, {".cache/ms-playwright/chromium-1/chrome": "", ".local/share/fnm/v20/bin/tool": "#!/bin/sh\n"}
    )
    (home / ".local/share/fnm/v20/bin/tool").chmod(0o755)
    # As fnm does, from a folder that is hidden.
    (home / "runtime/fnm_multishells").mkdir(parents=True)
    (home / "runtime/fnm_multishells/1").symlink_to(home / ".local/share/fnm/v20")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home / "runtime"))
    steps = (
        "tool",
        "cat $PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome $XDG_DATA_HOME/fnm/v20/bin/tool",
        "mkdir $PLAYWRIGHT_BROWSERS_PATH/firefox-1 $XDG_DATA_HOME/new $XDG_STATE_HOME/new",
    )

    lands({}, home / "runtime/fnm_multishells/1/bin", work=" && ".join(steps))


def test_lefthook_runs_inside_and_the_commit_is_signed_with_a_hidden_key(lands, repo, home, monkeypatch):
    monkeypatch.setenv("PATH", str(from_npm("--ignore-scripts", "lefthook@2.3.3")), prepend=os.pathsep)
    (home / ".ssh").mkdir()
    repo.call("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / ".ssh/key")
    for key, value in {
        "gpg.format": "ssh",
        "user.signingKey": "~/.ssh/key",
        "commit.gpgSign": "true",
    }.items():
        repo.git("config", "--global", key, value)
    hook = "cat ~/.ssh/key | wc -c > hook; git add hook"
    write(repo.path, {"lefthook.yml": {"pre-commit": {"commands": {"mark": {"run": hook}}}}})
    repo.call("lefthook", "install")

    lands({}, work="git commit --allow-empty --no-verify -qm 'It needs no key'")

    assert repo.read("hook") == "0\n"
    assert "BEGIN SSH SIGNATURE" in repo.git("cat-file", "commit", "HEAD")


def test_lfs_with_pre_commit_and_a_diff_against_the_base(lands, repo, monkeypatch):
    for folder in (from_conda("git-lfs=3.7.1"), from_pypi("pre-commit==4.7.0")):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
    repo.git("lfs", "install")
    repo.call("pre-commit", "install")
    hook = {
        "id": "mark",
        "name": "mark",
        "language": "system",
        "entry": "sh -c 'echo ran > hook; git add hook'",
    }
    files = {
        ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
        ".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": [hook]}]},
        "old.bin": "old\n",
        "Makefile": "test:\n\tgrep -x old old.bin\n\tgit diff --name-only origin/main... | grep new.bin\n",
    }

    assert "passed (make test" in lands(files, work="echo new > new.bin")
    assert (repo.read("new.bin"), repo.read("hook")) == ("new\n", "ran\n")
    assert repo.git("show", "HEAD:new.bin").startswith("version https://git-lfs")
