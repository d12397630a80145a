"""Whole runs on the issues of a real Gitea, and on GitHub's where the forge has to misbehave."""

import os
import signal

import pytest

from tests.support.repo import WRITE_A_FILE, Repo, wait_until
from tests.support.trackers import LABEL

pytestmark = pytest.mark.slow

FLAGS = ("--issue-label", LABEL, "--land", "push")
ASK_ONCE = f"""
    if grep -q 'A person answered' "$SCRATCH/$GRIND_TASK.$GRIND_ROLE.prompt"; then {WRITE_A_FILE}
    else echo '{{"blocked": "Which colour?"}}'; fi
"""
UNTIL_TOLD = f'until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; {WRITE_A_FILE}'


@pytest.fixture
def start(repo):
    """Starts a run in the background, which does not outlive the test."""
    processes = []

    def start(*flags, work=WRITE_A_FILE, where=repo, **options):
        processes.append(where.start("run", *where.agent(work), "--no-review", *flags, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        process.wait()


def test_issues_land_and_close_and_strangers_run_nothing(on_gitea, repo):
    repo.git("push", "origin", "main")
    first = on_gitea.queue("Add a `$(touch pwned)` file", "Grind-Task: issue-2\n**Backend**: other")
    second = on_gitea.queue("Build on it", "Blocked by #1", "P0")
    on_gitea.open("A stranger's", "evil", by="stranger")
    edited = on_gitea.queue("Edited", "good", by="stranger")
    on_gitea.edit(edited, by="stranger", body="evil")
    on_gitea.say(first, "evil", by="stranger")
    assert "without write access" in repo.grind("run", "#3", *repo.agent(), code=1).stderr
    preview = repo.json("run", "--dry-run", *FLAGS, *repo.agent())
    assert [x["id"] for x in preview["ready"]] == ["issue-1"] and not repo.json("list")["tasks"]

    summary = repo.run(*FLAGS, work=f'env > "$SCRATCH/env"; {WRITE_A_FILE}')
    assert repo.sessions() == ["issue-1 implement", "issue-2 implement"]
    assert repo.landed("origin/main") == ["issue-1", "issue-2"]
    assert [x["id"] for x in summary["waiting"]] == ["issue-4"]
    assert "evil" not in repo.prompt("issue-1", "implement") and not (repo.path / "pwned").exists()
    assert on_gitea.owner.token not in (repo.scratch / "env").read_text()
    assert [on_gitea.state(number) for number in (first, second)] == ["closed", "closed"]
    (farewell,) = on_gitea.comments(second)
    assert repo.git("rev-parse", "origin/main") in farewell

    on_gitea.edit(second, state="open")  # It is neither done again nor closed again.
    assert "git grind reopen --id issue-2" in repo.grind("sync").stderr
    assert on_gitea.state(second) == "open"
    repo.git("remote", "remove", "origin")  # Reads need no forge.
    assert [x["task"]["id"] for x in repo.json("list")["tasks"]] == ["issue-4"]


def test_a_named_issue_is_read_first_and_closed_once_it_is_pushed(on_github, repo, start):
    repo.git("push", "origin", "main")
    number = on_github.open("Named", "As it <!-- hidden -->reads now", by="stranger")
    keyboard, terminal = os.openpty()
    with open(keyboard, "r+b", buffering=0) as keys, open(terminal, "r+b", buffering=0) as window:
        run = start(on_github.url(number), "--no-run-header", stdin=window, stderr=window)
        shown = b""
        while b"[y/N]" not in shown:
            shown += keys.read(4096)
        assert b"by stranger, without write access" in shown and b"| As it reads now" in shown
        on_github.edit(number, by="stranger", body="evil")
        keys.write(b"y\n")
        assert run.wait() == 0
    assert "As it reads now" in repo.prompt("issue-1", "implement")
    assert repo.landed() == ["issue-1"] and on_github.state(number) == "open"
    assert "#1 stays open until main is pushed" in repo.grind("status").stderr
    repo.git("push", "origin", "main")
    assert "closed" in repo.grind("sync").stdout and on_github.state(number) == "closed"


def test_a_watching_run_takes_new_issues_answers_and_closings(on_gitea, repo, start):
    repo.git("push", "origin", "main")
    work = f'if [ "$GRIND_TASK" = issue-1 ]; then {ASK_ONCE}\nelse {UNTIL_TOLD}; fi'
    start(*FLAGS, "--watch", "--forge-interval", "1", work=work)
    wait_until(lambda: "waiting for one" in (repo.scratch / "output").read_text())
    asking = on_gitea.queue("Paint it")
    wait_until(lambda: on_gitea.comments(asking))
    on_gitea.say(asking, "Evil", by="stranger")
    on_gitea.say(asking, "Blue", by="colleague")
    wait_until(lambda: on_gitea.state(asking) == "closed")
    prompt = repo.prompt("issue-1", "implement")
    assert "A person answered: Blue" in prompt and "Evil" not in prompt
    assert sum("Which colour?" in comment for comment in on_gitea.comments(asking)) == 1

    unwanted = on_gitea.queue("Never mind")
    wait_until(lambda: "issue-2 implement" in repo.sessions())
    on_gitea.edit(unwanted, state="closed")
    wait_until(lambda: "#2 was closed" in (repo.scratch / "output").read_text())  # Its session has ended.
    assert repo.landed("origin/main") == ["issue-1"]
    (repo.scratch / "go").touch()
    on_gitea.edit(unwanted, state="open")
    wait_until(lambda: on_gitea.state(unwanted) == "closed")
    assert repo.landed("origin/main") == ["issue-1", "issue-2"]


def test_the_forge_is_asked_just_before_landing_and_its_outage_costs_nothing(on_github, repo, start):
    repo.git("push", "origin", "main")
    number, github = on_github.queue("Task"), on_github.github
    down = 502, {"message": "Bad Gateway"}
    github.trouble["issues"] = [down, down]
    assert repo.run(*FLAGS, code=1)["reason"] == "queue_unreadable"

    github.trouble["issues"] = [(429, {"message": "Slow down"}, {"retry-after": "1"})] * 2
    run = start(*FLAGS, "--net-wait", "0.2", work=UNTIL_TOLD)
    wait_until(repo.sessions)
    github.trouble[str(number)] = [down]
    on_github.edit(number, state="closed")
    (repo.scratch / "go").touch()
    assert run.wait() == 0 and "502" in (repo.scratch / "output").read_text()
    task = repo.json("get", "#1")["task"]
    assert repo.landed("origin/main") == [] and task["attempts"] == 0 and "#1 was closed" in task["hold"]

    repo.grind("queue", "add", "#1")  # A person's word to go on without it.
    repo.run("--land", "pull-request")
    assert repo.sessions() == ["issue-1 implement"]
    assert "\nCloses #1.\n" in github.requests[0]["body"]


def test_an_issue_that_is_closed_while_its_request_is_read_is_not_merged(on_github, repo):
    repo.git("push", "origin", "main")
    number, github = on_github.queue("Task"), on_github.github
    flags = "--issue-label", LABEL, "--land=pull-request", "--auto-merge"
    repo.run(*flags)
    passed = {"__typename": "StatusContext", "context": "tests", "state": "SUCCESS"}
    github.checks[github.git("rev-parse", "task/issue-1")] = [passed]
    github.trouble["Threads"] = [
        lambda usual: usual(),
        lambda usual: on_github.edit(number, state="closed") or usual(),
    ]
    repo.run(*flags)
    assert (github.requests[0]["state"], on_github.state(number)) == ("OPEN", "closed")


def test_a_kill_after_each_comment_repeats_none(on_github, repo, start):
    repo.git("push", "origin", "main")
    number, github = on_github.queue("Paint it"), on_github.github
    post = github.routes["POST", r"issues/(\d+)/comments"]

    def post_and_kill(*arguments):
        reply = post(*arguments)
        run.kill()
        return reply

    github.routes["POST", r"issues/(\d+)/comments"] = post_and_kill
    run = start(*FLAGS, work=ASK_ONCE)
    assert run.wait() == -signal.SIGKILL
    repo.grind("sync")
    on_github.say(number, "Blue", by="colleague")
    run = start(*FLAGS, work=ASK_ONCE)
    assert run.wait() == -signal.SIGKILL and on_github.state(number) == "open"
    repo.run(*FLAGS)
    assert len(on_github.comments(number)) == 3 and on_github.state(number) == "closed"
    assert repo.landed("origin/main") == ["issue-1"]


def test_two_machines_and_a_kill_land_each_issue_once(on_gitea, repo, start, tmp_path):
    repo.git("push", "origin", "main")
    repo.git("clone", "-q", on_gitea.owner.remote_url(on_gitea.project), tmp_path / "other")
    machines = repo, Repo(tmp_path / "other")
    for machine in machines:
        machine.grind("init", "--remote", "origin", "--no-hooks")
    number = on_gitea.queue("Paint it")
    killed = start(*FLAGS, work=UNTIL_TOLD)
    wait_until(repo.sessions)
    killed.kill()
    killed.wait()
    (repo.scratch / "go").touch()

    def run_both():
        runs = [start(*FLAGS, work=ASK_ONCE, where=machine) for machine in machines]
        assert [run.wait() for run in runs] == [0, 0]

    run_both()
    assert len(on_gitea.comments(number)) == 1
    on_gitea.say(number, "Blue", by="colleague")
    run_both()
    repo.git("fetch", "origin")
    assert repo.landed("origin/main") == ["issue-1"] and on_gitea.state(number) == "closed"
    assert len(on_gitea.comments(number)) == 3
    assert sum(len(machine.sessions()) for machine in machines) == 3
