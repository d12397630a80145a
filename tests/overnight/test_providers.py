"""Limits, logins and outages are waited out or fallen back from, and cost no task an attempt."""

import pytest

from tests.overnight.scripts import SESSION, attempts, snapshotted, usage_limit
from tests.support.repo import WRITE_A_FILE, queue

FALLBACK = ("--backend=claude-code", "--fallback=command", f"--agent-command={WRITE_A_FILE}")


def test_a_usage_limit_is_waited_out_and_the_edits_are_kept(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"""
        if [ {SESSION} = 1 ]; then echo half > half.txt; {usage_limit(2)} fi
        [ $(date +%s) -ge $(cat "$SCRATCH/reset") ] || touch too-early.txt
    """)

    # A reset that has passed by the time it is read counts as unknown, and that wait follows --net-wait.
    repo.grind("run", "--no-review", "--net-wait=0.001")

    assert (repo.landed(), attempts(repo, "a"), len(repo.sessions())) == (["a"], 0, 2)
    assert repo.git("ls-files", "*.txt") == "half.txt"
    assert "continue from them" in repo.prompt("a", "implement")


def test_every_slot_falls_back_from_a_limit_that_one_has_met(repo, claude):
    repo.commit({"TASKS.md": queue(*"abcde")})
    claude(usage_limit(3600))

    repo.grind("run", "--no-review", "-j2", *FALLBACK)

    assert sorted(repo.landed()) == list("abcde")
    assert len(repo.sessions()) <= 2
    assert {task["task"]["attempts"] for task in repo.json("list", "--all")["tasks"]} == {0}


def test_every_slot_waits_for_a_limit_until_the_run_is_stopped(repo, claude, start, status):
    repo.commit({"TASKS.md": queue(*"abcd")})
    claude(usage_limit(3600))
    runner = start("-j2", until=lambda: status()["current_phase"] == "waiting_for_network")

    repo.grind("stop")

    assert runner.wait(60) == 0
    assert len(repo.sessions()) <= 2
    assert status()["last_session"]["result"] in ("network_wait", "failure")
    assert {task["task"]["attempts"] for task in repo.json("list")["tasks"]} == {0}


def test_a_limit_that_lifts_after_the_deadline_ends_the_run_and_says_when(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"echo half > half.txt; {usage_limit(7 * 86400)}")

    summary = repo.json("run")

    assert (summary["reason"], attempts(repo, "a")) == ("usage_limit", 0)
    assert "The limit lifts at" in summary["message"]
    assert "half.txt" in snapshotted(repo)


def test_a_login_that_expires_at_the_third_of_twenty_tasks(repo, claude, notices):
    repo.commit({"TASKS.md": queue(*(f"t{n}" for n in range(20)))})
    claude(f"[ {SESSION} = 3 ] && replay 401; {WRITE_A_FILE}")

    summary = repo.json("run", "--no-review", code=1)

    assert (summary["reason"], summary["next"]) == ("login", "git grind run --resume")
    assert (repo.landed(), len(repo.sessions())) == (["t0", "t1"], 3)
    [notice] = notices()
    counts = [notice[name] for name in ("EVENT", "REASON", "LANDED", "BLOCKED", "REMAINING", "SESSIONS")]
    assert counts == ["ended", "login", "2", "0", "18", "3"]
    assert {(task["state"], task["task"]["attempts"]) for task in repo.json("list")["tasks"]} == {
        ("implement", 0)
    }


@pytest.mark.parametrize(("case", "reason"), [("quota", "no_credit"), ("404", "model")])
def test_a_refusal_that_no_wait_mends_ends_the_run(repo, claude, case, reason):
    repo.commit({"TASKS.md": queue("a", "b")})
    claude(f"replay {case}")

    assert repo.json("run", code=1)["reason"] == reason
    assert (len(repo.sessions()), attempts(repo, "a")) == (1, 0)


def test_fallbacks_are_tried_in_order(repo, claude):
    repo.commit({"TASKS.md": queue("a", "b")})
    claude(f'echo $GRIND_MODEL >> "$SCRATCH/models"; [ $GRIND_MODEL = third ] || replay 404; {WRITE_A_FILE}')

    repo.grind("run", "--no-review", "--model=first", "--fallback=claude-code:second, claude-code:third")

    assert (repo.scratch / "models").read_text().split() == ["first", "second", "third", "third"]


def test_the_run_waits_for_the_backend_that_will_be_back(repo, claude, install):
    repo.commit({"TASKS.md": queue("a")})
    claude(usage_limit(7 * 86400))
    install("codex", "exit 1")

    summary = repo.json("run", "--fallback=codex")

    assert summary["reason"] == "usage_limit"
    assert summary["message"].startswith("claude-code cannot work (usage limit)")


def test_models_by_role_task_and_alias(repo):
    repo.commit({"TASKS.md": queue("a") + "- [ ] Do b\n  - **ID**: b\n  - **Model**: `tiny`\n"})
    repo.git("config", "grind.alias.tiny", "vendor/tiny-2")
    note = 'echo "$GRIND_TASK $GRIND_ROLE $GRIND_MODEL" >> "$SCRATCH/models"'
    work = f"{note}; [ $GRIND_TASK$GRIND_ROLE = aimplement ] && touch bad || rm -f bad; {WRITE_A_FILE}"
    review = f"""{note}; echo '{{"verdict": "approve"}}'"""
    flags = "--model=sonnet", "--fix-model=opus", "--review-model=haiku", "--verify-command=! test -e bad"

    repo.run(*flags, work=work, review=review)

    assert (repo.scratch / "models").read_text().splitlines() == [
        "a implement sonnet",
        "a fix opus",
        "a review haiku",
        "b implement vendor/tiny-2",
        "b review haiku",
    ]


@pytest.mark.parametrize(
    ("backend", "script", "cause"),
    [
        ("claude-code", "replay 401", "login"),
        ("claude-code", usage_limit(7 * 86400), "usage limit"),
        ("gemini", "", "cannot be used"),
    ],
    ids=["login", "limit", "missing"],
)
def test_one_tasks_own_backend_cannot_end_the_run_for_the_others(repo, claude, backend, script, cause):
    repo.commit({"TASKS.md": queue("a") + f"  - **Backend**: {backend}\n- [ ] Do b\n  - **ID**: b\n"})
    claude(script)

    done = repo.grind("run", "--no-review", f"--agent-command={WRITE_A_FILE}")

    assert (repo.landed(), attempts(repo, "a")) == (["b"], 0)
    assert cause in done.stderr


def test_passing_troubles_are_tried_again(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(
        f"case {SESSION} in 1) replay 429;; 2) replay overloaded;; 3) replay dropped;; esac; {WRITE_A_FILE}"
    )

    repo.grind("run", "--no-review", "--max-attempts=1", "--backoff-max=0", "--net-wait=0.1")

    assert (repo.landed(), len(repo.sessions())) == (["a"], 4)


@pytest.mark.parametrize("pause", ["0.1", "0.0001"], ids=["pause", "pause over before the work is saved"])
@pytest.mark.parametrize("agent", ["claude", "command"])
def test_during_an_outage_only_the_named_address_is_probed(
    repo, claude, network, start, status, monkeypatch, agent, pause
):
    monkeypatch.setenv("TG_NET_WAIT", pause)
    repo.commit({"TASKS.md": queue("a")})
    claude(f"[ {SESSION} = 1 ] && replay refused; {WRITE_A_FILE}")
    flags = repo.agent(f"[ {SESSION} != 1 ] && {WRITE_A_FILE}") if agent == "command" else ()
    runner = start("--no-review", "--max-attempts=1", *flags, until=lambda: len(network.paths) > 9)
    waiting = status()

    network.is_up = True

    assert runner.wait(60) == 0
    assert (waiting["current_phase"], waiting["last_session"]["result"]) == (
        "waiting_for_network",
        "network_wait",
    )
    assert (repo.landed(), len(repo.sessions()), set(network.paths)) == (["a"], 2, {"/check"})


def test_a_crash_while_the_network_is_up_is_the_tasks(repo, network):
    repo.commit({"TASKS.md": queue("a")})
    network.is_up = True

    repo.run("--max-attempts=1", work="false", code=3)

    assert (attempts(repo, "a"), network.paths) == (1, ["/check"])


def test_an_outage_moves_the_deadline(repo, claude, start, status):
    repo.commit({"TASKS.md": queue("a")})
    claude(usage_limit(3000))

    start("1", until=lambda: status()["current_phase"] == "waiting_for_network")

    assert status()["remaining_minutes"] > 100


@pytest.mark.parametrize("is_probed", [False, True])
def test_an_outage_that_lasts_too_long_fails_the_run(repo, claude, request, status, monkeypatch, is_probed):
    repo.commit({"TASKS.md": queue("a")})
    claude("replay refused")
    monkeypatch.setenv("TG_NET_MAX_WAIT", "0.5")
    if is_probed:
        request.getfixturevalue("network")

    assert repo.json("run", code=1)["reason"] == "network"
    assert (status()["current_phase"], attempts(repo, "a")) == ("failed", 0)


def test_a_full_context_goes_on_in_a_fresh_session(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"echo {SESSION} >> count.txt; [ {SESSION} -lt 3 ] && replay context")

    repo.grind("run", "--no-review", "--max-attempts=1")

    assert repo.read("count.txt").split() == ["1", "2", "3"]
    assert repo.prompt("a", "implement").count("continue from them") == 1


def test_a_context_that_is_always_full_costs_attempts(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude("replay context")

    repo.grind("run", "--max-attempts=1", code=3)

    assert len(repo.sessions()) == 4


def test_fast_failures_back_off_and_then_end_the_run(repo, monkeypatch):
    repo.commit({"TASKS.md": queue(*"abcd")})
    for name, value in {"MAX_FAST": "5", "BACKOFF_BASE": "0.02", "BACKOFF_MAX": "0.07"}.items():
        monkeypatch.setenv(f"TG_{name}", value)

    done = repo.grind("run", *repo.agent("false"), code=1)

    assert "backing off for 0.06 s after 3" in done.stderr
    assert "backing off for 0.07 s after 4" in done.stderr
    assert "failed at once 5 times" in done.stdout
    assert len(repo.sessions()) == 5


@pytest.mark.parametrize(
    ("variable", "sessions"), [("TG_MAX_ZERO_SHIP=2", 2), ("DVB_EARLY_EXIT_ON_STALL=1", 5)]
)
def test_sessions_that_finish_nothing_stall_the_run(repo, monkeypatch, variable, sessions):
    repo.commit({"TASKS.md": queue(*"abcd")})
    monkeypatch.setenv(*variable.split("="))

    summary = repo.run(work="true", code=1)

    assert (summary["reason"], summary["sessions"]) == ("stalled", sessions)


def test_a_quick_success_is_no_failure_and_work_under_review_is_no_stall(repo, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b")})
    monkeypatch.setenv("TG_MAX_FAST", "1")
    monkeypatch.setenv("TG_MAX_ZERO_SHIP", "1")

    repo.grind("run", *repo.agent())

    assert repo.landed() == ["a", "b"]
