"""Credentials reach no commit, snapshot, log entry or note."""

import base64
import json
import re
import stat
import subprocess
from pathlib import Path

import pytest

from gitstate.model.names import slug
from tests.support.repo import WRITE_A_FILE, queue

TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "madeuphorsebattery"
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"


def everything_pushable(repo):
    """Every object that a ref reaches, with the log's payloads decoded."""
    ids = repo.git("rev-list", "--objects", "--no-object-names", "--glob=refs/*")
    dump = subprocess.run(
        ["git", "cat-file", "--batch"], input=ids.encode(), cwd=repo.path, capture_output=True, check=True
    ).stdout
    payloads = re.findall(rb"(?m)^Grind-Data: (\S+)", dump)
    assert payloads
    return b"\n".join((dump, *map(base64.b64decode, payloads))).decode("latin-1")


@pytest.fixture(autouse=True)
def password_in_the_environment(home, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", PASSWORD)


@pytest.mark.parametrize("ending", ["true", "git add -A; git commit -qm mine", "exit 1"])
def test_credential_files_are_never_staged_or_snapshotted(repo, ending):
    repo.commit({"TASKS.md": queue("a")})
    work = f"""
        mkdir -p new/folder
        echo "$DATABASE_PASSWORD" | tee .env new/folder/.env.local new/id_rsa > /dev/null
        printf '%s\\n' '{KEY}' > new/deploy.txt
        echo 'def rotate(): ...' > secret_manager.py; echo 'NAME=' > .env.example
        {ending}
    """

    repo.run("--max-attempts=1", work=work, code=None)

    stored = everything_pushable(repo)
    assert "def rotate()" in stored
    assert ".env.example" in stored
    assert PASSWORD not in stored
    assert KEY not in stored


def test_what_agents_and_checks_print_is_redacted(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    leak = f"{TOKEN} {PASSWORD} https://me:hunter2-hunter2@example.com"
    answers = {
        "a": {"commit": {"summary": f"Use {leak}", "what": leak}},
        "b": {"blocked": leak},
        "review": {"verdict": "approve", "summary": leak, "findings": [{"file": TOKEN, "message": leak}]},
    }
    for name, answer in answers.items():
        (repo.scratch / name).write_text(json.dumps(answer))
    (repo.scratch / "check").write_text(f"echo '{leak}'; ! test -e c.txt")

    repo.run(
        f"--verify-command=sh '{repo.scratch}/check'",
        "--max-fix-attempts=0",
        work=f'{WRITE_A_FILE}; cat "$SCRATCH/$GRIND_TASK" || true',
        review='cat "$SCRATCH/review"',
        code=3,
    )

    stored = everything_pushable(repo)
    assert (repo.landed(), "[redacted]" in stored) == (["a"], True)
    assert [secret for secret in (TOKEN, PASSWORD, "hunter2") if secret in stored] == []


def test_a_secret_in_a_tasks_own_text_stays_out_of_the_log(repo):
    repo.write({"TASKS.md": f"- [ ] Use {TOKEN}\n  - **Details**: with {PASSWORD}\n"})
    repo.grind("create", "--ready", f"--title={PASSWORD}", f"--description={TOKEN}", f"--label=token={TOKEN}")

    summary = repo.run()

    stored = everything_pushable(repo)
    assert [PASSWORD in repo.prompt(task["id"], "implement") for task in summary["landed"]] == [True, False]
    assert [secret for secret in (TOKEN[4:20], PASSWORD) if secret.lower() in stored.lower()] == []


def test_transcripts_and_the_signing_key_are_private(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run("--verify-command=echo checked", work=f"{WRITE_A_FILE}; echo said", umask=0)

    config = repo.json("config")
    logs = [path for path in Path(config["folder"], "logs").rglob("*") if path.is_file()]
    assert {"checked", "said"} <= {path.read_text().strip() for path in logs}
    key = Path(config["allowed_signers"]).with_name("machine.key")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (*logs, key)} == {0o600}


def test_huge_output_is_bounded_in_the_log_and_the_prompt(repo):
    repo.commit({"TASKS.md": queue("a")})
    verify = "--verify-command=! test -e a.txt || { seq 500000; echo the real cause; false; }"

    repo.run(verify, "--max-fix-attempts=1", code=3)

    prompt = repo.prompt("a", "fix")
    assert "500000\nthe real cause" in prompt
    assert len(prompt) < 20_000
    assert len(everything_pushable(repo)) < 100_000


def test_a_variables_secret_in_an_entrys_title_stays_out_of_its_id(repo):
    repo.write({"TASKS.md": f"- [ ] Use {PASSWORD}\n" * 2})

    landed = repo.run()["landed"]

    assert [task["id"].startswith("use-redacted-") for task in landed] == [True, True]
    assert slug(PASSWORD)[:12] not in everything_pushable(repo).lower()
    assert repo.read("TASKS.md") == ""
