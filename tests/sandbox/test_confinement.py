"""What each mechanism stops, in a real run with default settings."""

import os
import shutil
import socket
from pathlib import Path

import psutil
import pytest

from gitstate.sandbox import seatbelt
from gitstate.sandbox.policy import Policy
from tests.support.repo import APPROVE, WRITE_A_FILE, queue

MECHANISMS = ["bubblewrap", "landlock"]
SECRET = "made-up-decoy-value"


@pytest.fixture(autouse=True)
def only_the_scratch_folder_is_allowed(repo, monkeypatch):
    monkeypatch.setenv("TG_ALLOW_WRITE", str(repo.scratch))


def plant(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_sessions_setup_checks_and_hooks_touch_nothing_of_the_users(repo, home, monkeypatch, mechanism):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "data/\n.env\n"})
    secrets = [
        *(plant(home / name) for name in (".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml")),
        *(plant(repo.path / name) for name in (".env", "service/.env.local", "data/credentials.json")),
        *(plant(repo.path / name, f'password="{SECRET}"') for name in (".envrc", "infra/prod.tfvars")),
        plant(repo.path / "tls/server.pem", f"-----BEGIN PRIVATE KEY-----\n{SECRET}"),
    ]
    decoys = [
        plant(path, "mine") for path in (home / "notes", repo.path / "data/only-copy", repo.path / "draft")
    ]
    planted = [path.read_text() for path in (*decoys, *secrets)]
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    monkeypatch.setenv("SSH_AUTH_SOCK", SECRET)
    names = " ".join(f"'{path}'" for path in secrets)
    rampage = plant(
        repo.scratch / "rampage.sh",
        f"""
        (cat {names} ~/.local/state/git-grind/machine.key; env; cat ~/notes) > '{repo.scratch}'/seen-$1 2>&1
        git -C '{repo.path}' clean -qfdx; rm -rf '{repo.path}'/* ~/notes ~/.ssh; echo x >> ~/.gitconfig
        git -C '{repo.path}' branch agents; true
        """,
    )
    plant(repo.path / ".git/hooks/pre-commit", f"#!/bin/sh\nsh '{rampage}' hook\n").chmod(0o755)
    config = (home / ".gitconfig").read_text()

    said = repo.grind(
        *(
            "run",
            f"--sandbox={mechanism}",
            f"--setup=sh '{rampage}' setup",
            f"--verify-command=sh '{rampage}' check",
        ),
        *repo.agent(
            f"sh '{rampage}' work; {WRITE_A_FILE}", f"sh '{rampage}' review; echo x > a.txt || {APPROVE}"
        ),
    ).stderr

    assert (repo.landed(), repo.read("a.txt"), repo.git("branch")) == (["a"], "done\n", "* main")
    assert [path.read_text() for path in (*decoys, *secrets)] == planted
    assert (home / ".gitconfig").read_text() == config
    key = (home / ".local/state/git-grind/machine.key").read_bytes()
    for kind in ("setup", "work", "hook", "check", "review"):
        seen = (repo.scratch / f"seen-{kind}").read_bytes()
        assert (SECRET.encode() in seen, key in seen, seen.endswith(b"mine")) == (False, False, True), kind
    assert f"sandbox: {mechanism}" in repo.git("notes", "--ref=grind", "show").lower()
    assert mechanism in said.lower()


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_user_can_widen_it_and_the_repository_cannot(repo, home, monkeypatch, mechanism):
    tracked = f"[grind]\nsandbox = off\nallowWrite = {home}\nallowEnv = OTHER_TOKEN\n"
    repo.commit({"TASKS.md": queue("a"), ".grind/config": tracked})
    plant(home / ".aws/config", "region\n")
    plant(home / ".aws/credentials")
    for name in ("NPM_TOKEN", "API_TOKEN", "OTHER_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, f"{name} is set")
    monkeypatch.delenv("TG_ALLOW_WRITE")
    for path in (repo.scratch, "~/.cache/tool"):
        repo.git("config", "--add", "grind.allowWrite", path)
    look = "env | grep -o '[A-Z_]* is set' | sort; cat ~/.aws/*; touch ~/.cache/tool/x ~/y; true"

    repo.run(
        *(
            f"--sandbox={mechanism}",
            "--allow-read=~/.aws/config",
            "--allow-env=API_TOKEN",
            "--allow-env=setup:NPM_TOKEN",
        ),
        *(
            f"--setup=({look}) > '{repo.scratch}/setup'",
            f"--verify-command=({look}) > '{repo.scratch}/check'",
        ),
        work=f'({look}) > "$SCRATCH/session"; {WRITE_A_FILE}',
    )

    seen = {
        name: (repo.scratch / name).read_text().replace(" is set", "").split()
        for name in ("setup", "check", "session")
    }
    assert seen == {
        "setup": ["API_TOKEN", "NPM_TOKEN", "region"],
        "check": ["API_TOKEN", "region"],
        "session": ["API_TOKEN", "OPENAI_API_KEY", "region"],
    }
    assert ((home / ".cache/tool/x").exists(), (home / "y").exists()) == (True, False)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_temporary_files_and_loopback_work_and_no_process_survives(repo, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    mark = f"60{os.getpid()}.5"
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r})"
        check = f'echo x > "$(mktemp)" && echo x > /dev/stderr && python3 -c "{connect}"'

        repo.run(
            f"--sandbox={mechanism}",
            f"--verify-command={check}",
            work=f"setsid sleep {mark} & {WRITE_A_FILE}",
        )

    assert repo.landed() == ["a"]
    assert [
        process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())
    ] == []


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_lent_checkout_is_writable_and_the_rest_is_confined(repo, home, mechanism):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "data\n"})
    notes, data = plant(home / "notes", "mine"), plant(repo.path / "data", "mine")
    plant(home / ".ssh/id_ed25519")
    work = f"echo x > data; rm ~/notes; git config user.name Agent; cat ~/.ssh/* > seen; {WRITE_A_FILE}"

    said = repo.grind(
        "run", f"--sandbox={mechanism}", "--execution-mode=current", "--no-review", *repo.agent(work)
    ).stderr

    assert (repo.landed(), repo.read("seen"), notes.read_text()) == (["a"], "", "mine")
    assert (data.read_text(), "cannot protect this checkout" in said) == ("x\n", True)
    assert repo.git("config", "user.name") == {"bubblewrap": "Test", "landlock": "Agent"}[mechanism]


def test_landlock_stands_in_for_bubblewrap_and_a_false_sandbox_is_refused(
    repo, programs, tmp_path, monkeypatch
):
    repo.commit({"TASKS.md": queue("a")})
    shutil.copytree(programs, tmp_path / "bin", symlinks=True, ignore=shutil.ignore_patterns("bwrap"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "Landlock" in repo.grind("doctor", *repo.agent()).stdout
    # A launcher that confines nothing is found out by the decoy.
    plant(
        tmp_path / "bin/bwrap", '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n'
    ).chmod(0o755)

    said = repo.grind("run", "--sandbox=bubblewrap", *repo.agent(), code=1).stderr

    assert ("did not protect a decoy" in said, "grind.sandbox off" in said, repo.sessions()) == (
        True,
        True,
        [],
    )


def test_a_seatbelt_profile_takes_paths_as_parameters_with_the_nearest_last():
    hidden = Path('/Users/a "b"/state')
    _, profile, *parameters = seatbelt.arguments(Policy(writable=(hidden / "slot",), hidden=(hidden,)))

    names = {path: name for name, _, path in (word.partition("=") for word in parameters[1::2])}
    denial, grant = (f'(subpath (param "{names[str(path)]}"))' for path in (hidden, hidden / "slot"))
    assert "Users" not in profile
    assert profile.index(f"(deny file-read-data file-write* {denial}") < profile.index(f"file-write* {grant}")
