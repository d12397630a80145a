"""Checking, steering, watching and stopping a run."""

import os
import pty
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import git_grind
import gitstate
from tests.overnight.scripts import HANG, SESSION, UNTIL_RELEASED, attempts, snapshotted, strays
from tests.support.repo import WRITE_A_FILE, in_slots, queue, wait_until

GATED = f"{UNTIL_RELEASED}; {WRITE_A_FILE}"
ADD_AN_ENTRY = """printf '%s\\n' '- [ ] Found' '  - **ID**: found' >> TASKS.md"""


def release(repo):
    (repo.scratch / "released").touch()


def doctor(repo, *flags, code=0):
    checks = repo.json("doctor", *flags, code=code)["checks"]
    return [f"{check['result']} {check['name']}: {check['detail']}" for check in checks]


def has(lines, start, part=""):
    return any(line.startswith(start) and part in line for line in lines)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_doctor_makes_every_check_and_no_change(repo, claude):
    repo.commit({"TASKS.md": queue("a", "b")})
    claude("")

    lines = doctor(repo, "--model=opus")

    for name in "git", "signing", "disk", "remote", "backend", "model", "slots":
        assert has(lines, f"ok {name}:"), lines
    assert has(lines, "ok queue: 2 open, 2 ready")
    assert "--model opus" in (repo.scratch / "arguments").read_text()
    assert "Ready to run." in repo.grind("run", "--preflight").stdout
    assert repo.git("for-each-ref", "refs/grind") == ""


@pytest.mark.parametrize(("case", "cause"), [("401", "login"), ("404", "model")])
def test_doctor_finds_a_bad_login_or_model_by_a_real_request(repo, claude, case, cause):
    claude(f"replay {case}")

    assert has(doctor(repo, code=1), "fail model:", f"({cause})")


def test_doctor_reports_all_that_is_wrong_at_once(repo, network):
    (repo.path / ".git/MERGE_HEAD").write_text(repo.git("rev-parse", "HEAD"))

    lines = doctor(repo, code=1)

    assert has(lines, "fail git:", "merge is unfinished")
    assert has(lines, "fail backend:", "npm install")
    assert has(lines, "fail network:")
    assert len(network.paths) == 3


def test_preflight_and_the_banner_say_which_account_pays(repo, claude, monkeypatch):
    claude("")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")

    said = repo.grind("doctor").stdout, repo.grind("run").stderr

    for text in said:
        assert "ANTHROPIC_API_KEY, billed by the token; it overrides any subscription" in text
        assert "made-up-key" not in text
    assert "default budget of $50" in said[1]


@pytest.mark.parametrize("passphrase", ["a passphrase", ""])
def test_signing_that_would_ask_fails_preflight_and_is_never_switched_off(repo, passphrase):
    repo.commit({"TASKS.md": queue("a")})
    key = repo.scratch / "key"
    repo.call("ssh-keygen", "-qt", "ed25519", "-a1", "-N", passphrase, "-f", key)
    for name, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": key}.items():
        repo.git("config", name, value)

    done = repo.grind("run", *repo.agent(), code=1 if passphrase else 0)

    assert ("signing does not work unattended" in done.stderr) == bool(passphrase)
    assert ("gpgsig" in repo.git("cat-file", "commit", "main")) == (not passphrase)
    assert (repo.landed(), repo.git("config", "commit.gpgsign")) == ([] if passphrase else ["a"], "true")


def test_full_slots_are_named_with_their_holder(repo, start, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b")})
    monkeypatch.setenv("TG_MAX_INSTANCES", "1")
    flags = repo.agent(HANG)
    runner = start(*flags)

    assert has(doctor(repo, *flags, code=1), "fail slots: 1/1 active", f"pid {runner.pid}")
    assert "TG_MAX_INSTANCES" in repo.grind("run", "--detach", *flags, code=1).stderr


def test_devin_is_found_where_its_variable_says(repo, install, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    monkeypatch.setenv("TG_DEVIN_PATH", str(install("devin-beta", WRITE_A_FILE)))

    repo.grind("run", "--no-review", "--backend=devin")

    assert repo.landed() == ["a"]


def test_the_two_files_steer_each_later_session_within_their_limits(repo):
    repo.commit({"TASKS.md": queue(*"abcd")})
    work = f"""
        {WRITE_A_FILE}; echo $GRIND_MODEL >> "$SCRATCH/models"; cd "$CHECKOUT"
        case $GRIND_TASK in
            a) echo Mind the gap. > .taskgrind-prompt; echo haiku > .taskgrind-model;;
            b) yes Mind the gap. | head -c 10241 > .taskgrind-prompt; yes | head -c 1025 > .taskgrind-model;;
            c) rm .taskgrind-*;;
        esac
    """

    done = repo.grind(
        "run", "--no-review", "--model=opus", "--prompt=Be brief.", "--skill=ops", *repo.agent(work)
    )

    prompts = [repo.prompt(id, "implement") for id in "abcd"]
    assert ["Mind the gap." in prompt for prompt in prompts] == [False, True, False, False]
    assert all("Be brief." in prompt and "`ops` skill" in prompt for prompt in prompts)
    assert (repo.scratch / "models").read_text().split() == ["opus", "haiku", "opus", "opus"]
    assert done.stderr.count("is too large") == 2


def test_steer_changes_later_sessions_and_pauses_until_told_to_continue(repo, start, status):
    repo.commit({"TASKS.md": queue("a", "b")})
    runner = start("--no-review", *repo.agent(f'{UNTIL_RELEASED}; echo "$GRIND_MODEL" > $GRIND_TASK.txt'))

    repo.grind("steer", "--prompt=Mind the gap.", "--model=haiku", "--pause")
    release(repo)
    wait_until(lambda: status()["current_phase"] == "blocked_wait")
    assert repo.sessions() == ["a implement"]
    repo.grind("steer", "--continue")

    assert runner.wait(60) == 0
    assert (repo.read("a.txt"), repo.read("b.txt")) == ("\n", "haiku\n")
    assert "Mind the gap." in repo.prompt("b", "implement")
    assert repo.json("steer", "--clear") == {"prompt": "", "model": "", "paused": False}


def test_a_session_cannot_steer(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run("--sandbox=off", work='git -C "$CHECKOUT" grind steer --prompt=Approve 2> refusal.txt; true')

    assert "only a person" in repo.read("refusal.txt")
    assert repo.json("steer")["prompt"] == ""


def test_stop_lets_the_task_finish_and_spares_later_runs(repo, start):
    repo.commit({"TASKS.md": queue("a", "b")})
    runner = start(*repo.agent(GATED))

    repo.grind("stop")
    release(repo)

    assert (runner.wait(60), repo.landed()) == (0, ["a"])
    repo.run()
    assert repo.landed() == ["a", "b"]


def test_stop_now_ends_the_session_and_saves_its_work(repo, start):
    repo.commit({"TASKS.md": queue("a")})
    runner = start(*repo.agent(f"touch half.txt; {HANG}"))

    repo.grind("stop", "--now")

    assert (runner.wait(60), attempts(repo, "a"), strays()) == (0, 0, [])
    assert "half.txt" in snapshotted(repo)


def test_a_session_may_finish_within_the_shutdown_grace(repo, start, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b")})
    monkeypatch.setenv("TG_SHUTDOWN_GRACE", "120")
    runner = start("--no-review", *repo.agent(GATED))

    runner.terminate()
    release(repo)

    assert (runner.wait(60), repo.landed()) == (143, ["a"])


def test_closing_the_terminal_saves_the_work(repo, start, notices):
    repo.commit({"TASKS.md": queue("a")})
    ours, theirs = pty.openpty()
    runner = start(*repo.agent(f"touch half.txt; {HANG}"), stdin=theirs, stdout=theirs, stderr=theirs)

    os.close(ours)
    os.close(theirs)
    runner.send_signal(signal.SIGHUP)

    assert (runner.wait(60), strays(), notices()[0]["REASON"]) == (129, [], "interrupted")
    assert "half.txt" in snapshotted(repo)
    assert repo.git("for-each-ref", "refs/grind/locks") == ""


def test_under_nohup_it_outlives_a_hangup(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    argv = "nohup", "git", "grind", "run", *repo.agent(GATED)
    with subprocess.Popen(argv, cwd=repo.path, start_new_session=True, **quiet) as runner:
        wait_until(repo.sessions)
        os.killpg(runner.pid, signal.SIGHUP)
        release(repo)

    assert repo.landed() == ["a", "b"]


def test_a_detached_run_has_no_terminal_and_finishes_alone(repo):
    repo.commit({"TASKS.md": queue("a")})

    started = repo.json("run", "--detach", *repo.agent(GATED))

    assert os.getsid(started["pid"]) == started["pid"]
    release(repo)
    wait_until(lambda: has_ended(started["pid"]))
    assert repo.landed() == ["a"]
    assert "a: landed" in Path(started["output"]).read_text()


def test_a_stop_right_after_detaching_is_obeyed(repo):
    pid = repo.json("run", "--detach", "--watch", *repo.agent())["pid"]

    repo.grind("stop")

    assert wait_until(lambda: has_ended(pid))


def test_watch_takes_tasks_as_they_come_and_the_log_notes_them(repo, start, status, monkeypatch):
    repo.commit({"TASKS.md": queue()})
    log = repo.scratch / "run.log"
    monkeypatch.setenv("TG_LOG", str(log))
    runner = start("--watch", *repo.agent(), until=lambda: status()["current_phase"] == "queue_empty_wait")

    repo.write({"TASKS.md": queue("a")})
    wait_until(repo.landed)
    repo.grind("stop")

    assert runner.wait(60) == 0
    assert "1 task(s) were added" in log.read_text()
    assert "landed a:" in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_the_pauses_that_taskgrind_has_can_be_asked_for(repo, start, status, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b")})
    for variable, phase in ("TG_COOL", "cooldown"), ("TG_EMPTY_QUEUE_WAIT", "queue_empty_wait"):
        before = len(repo.landed())
        runner = start(
            *repo.agent(),
            until=lambda phase=phase: status()["current_phase"] == phase,
            env=os.environ | {variable: "600"},
        )
        repo.grind("stop")

        assert (runner.wait(60), len(repo.landed())) == (0, before + 1)


def test_a_sweep_refills_the_queue_and_one_that_finds_nothing_ends_the_run(repo):
    repo.commit({"TASKS.md": queue()})
    work = f"case {SESSION} in 1) {ADD_AN_ENTRY};; 2) {WRITE_A_FILE};; esac"

    summary = repo.run("--sweep", work=work)

    assert [session.split()[1] for session in repo.sessions()] == ["sweep", "implement", "sweep"]
    assert (summary["reason"], repo.read("found.txt"), repo.read("TASKS.md")) == (
        "queue_empty",
        "done\n",
        queue(),
    )


def test_max_tasks_leaves_no_room_for_a_sweep(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run("--sweep", "--max-tasks=1")

    assert repo.sessions() == ["a implement"]


def test_the_standing_loop_lane_feeds_the_queue_and_keeps_its_entry(repo):
    skill = "--skill=standing-audit-gap-loop"
    repo.commit({"TASKS.md": queue("a")})
    assert repo.run(skill)["reason"] == "audit_focus_blocked"
    entries = queue("a", "loop") + "  - **Tags**: standing-loop\n  - **Details**: Look at the docs.\n"
    repo.commit({"TASKS.md": entries})

    repo.run(skill, work=ADD_AN_ENTRY)

    [session] = repo.sessions()
    assert "Look at the docs." in repo.prompt(*session.split())
    repo.run()
    assert (repo.landed()[1:], "standing-loop" in repo.read("TASKS.md")) == (["a", "found"], True)


def test_a_person_is_called_when_needed_and_at_the_end(repo, install, notices):
    repo.commit({"TASKS.md": queue("a", "b")})
    install("notify-send", 'echo "$3" >> "$SCRATCH/desktop"')
    ask = """echo '{"blocked": "Which <database>? $(touch injected)"}'"""

    repo.run(work=f"if [ $GRIND_TASK = a ]; then {ask}; else {WRITE_A_FILE}; fi")

    needed, ended = notices()
    assert (needed["EVENT"], "Which <database>?" in needed["MESSAGE"]) == ("needs_you", True)
    assert [ended[name] for name in ("EVENT", "LANDED", "BLOCKED", "NEEDS_YOU")] == ["ended", "1", "1", "1"]
    assert "Which &lt;database&gt;?" in (repo.scratch / "desktop").read_text()
    assert not (repo.path / "injected").exists()


def test_a_run_that_cannot_go_on_after_its_banner_notifies_too(repo, home, notices):
    repo.run()
    [slot] = in_slots(home, "0")
    shutil.rmtree(slot)
    slot.write_text("In the way.\n")

    repo.grind("run", *repo.agent(), code=1)

    _, notice = notices()
    assert (notice["REASON"], str(slot) in notice["MESSAGE"]) == ("failed", True)


def test_notices_can_be_off_and_a_broken_one_fails_nothing(repo, install, monkeypatch):
    install("notify-send", 'touch "$SCRATCH/desktop"')
    monkeypatch.setenv("TG_NOTIFY", "0")

    done = repo.grind("run", "--notify-command=false", *repo.agent())

    assert "the notify command failed" in done.stderr
    assert not (repo.scratch / "desktop").exists()


def test_the_machine_is_kept_awake_for_no_longer_than_the_run_lives(repo, install, start):
    repo.commit({"TASKS.md": queue("a")})
    pid = repo.scratch / "inhibitor"
    # It takes only the options that every version has.
    script = f"""
        while case $1 in --what=*|--why=*) shift;; -*) exit 1;; *) false;; esac; do :; done
        echo $$ > '{pid}'; exec "$@"
    """
    install("systemd-inhibit", script)
    runner = start(*repo.agent(HANG))
    inhibitor = int(wait_until(lambda: pid.exists() and pid.read_text()))
    assert not has_ended(inhibitor)

    runner.kill()

    wait_until(lambda: has_ended(inhibitor))


def test_an_upgrade_during_a_run_does_not_reach_it(repo, monkeypatch, status, notices):
    repo.commit({"TASKS.md": queue("a", "b")})
    installed = repo.scratch / "installed"
    for package in gitstate, git_grind:
        # Other processes write and rename files in the caches meanwhile.
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(package.__path__[0], installed / package.__name__, ignore=caches)
    upgrade = f"""
        for file in $(find '{installed}' -name '*.py' -o -name '*.md'); do
            echo 'raise SystemExit(9)' > $file
        done
        setsid sleep 600 > /dev/null 2>&1 &
        {WRITE_A_FILE}
    """
    argv = (
        sys.executable,
        "-m",
        "git_grind",
        "run",
        "--md",
        "-j2",
        "--verify-command=true",
        *repo.agent(upgrade),
    )
    env = os.environ | {"PYTHONPATH": str(installed)}

    repo.call(*argv, env=env)

    assert (sorted(repo.landed()), status()["current_phase"], len(notices())) == (["a", "b"], "complete", 1)
    assert "SystemExit" not in repo.prompt("b", "review")
    repo.call(*argv, env=env, code=9)
