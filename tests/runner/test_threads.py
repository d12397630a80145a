"""The run's threads, in this process, so that one can be held or made to fail at an exact point."""

import threading

import pytest
from click.testing import CliRunner

from git_grind.group import grind
from gitstate.actions import checkout
from gitstate.model.apply import Refused
from gitstate.model.decide import Verify
from gitstate.model.run.messages import Changed
from gitstate.runner import steps
from gitstate.runner.coordinator import Coordinator
from gitstate.runner.scheduling.claims import SharedClaims
from gitstate.runner.scheduling.picker import Picker
from tests.support.remotes import Hub, ending, until, write_script
from tests.support.repo import WRITE_A_FILE, queue, wait_until


@pytest.fixture
def run_here(monkeypatch):
    """Runs the queue. `listener` is given the run with each piece of news."""

    def run_here(repo, *flags, work=WRITE_A_FILE, listener=lambda run, update: None):
        begin = Coordinator.work

        def listened_to(coordinator):
            run = coordinator._run
            run.updates.listeners.append(lambda update: listener(run, update))
            begin(coordinator)

        monkeypatch.setattr(Coordinator, "work", listened_to)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.chdir(repo.path)
        arguments = "run", "--no-review", "--verify-command=true", *flags, *repo.agent(work)
        return CliRunner().invoke(grind, arguments, standalone_mode=False)

    return run_here


def test_no_news_is_told_under_the_stores_lock(repo, run_here):
    """The listener that saves the run takes its own lock and then the store's, so that would deadlock."""
    repo.commit({"TASKS.md": queue("a", "b")})
    told = set()

    run_here(repo, "-j2", listener=lambda run, x: told.add((x.kind, run.store._thread_lock._is_owned())))

    assert ("landed", False) in told and not any(is_locked for _, is_locked in told)


def test_a_task_is_not_claimed_again_until_its_release_is_heard(repo, run_here, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    look, looks, claimed_meanwhile = Picker.look, [], []

    def counted(picker, effect):
        looked = look(picker, effect)
        looks.append(looked)
        return looked

    def put_the_entry_back(run, update):
        if update.kind in ("waiting", "needs_you"):
            start = len(looks)
            repo.write({"TASKS.md": queue("a")})
            restored = len(looks)
            wait_until(lambda: looks[restored + 1 :] or any(x.claimed for x in looks[start:]) or wake(run))
            claimed_meanwhile.append(any(x.claimed for x in looks[start:]))

    def wake(run):
        run.control.inbox.put(Changed())

    monkeypatch.setattr(Picker, "look", counted)
    work = f'{WRITE_A_FILE}; echo "# Tasks" > "$CHECKOUT/TASKS.md"'
    run_here(repo, "-j2", work=work, listener=put_the_entry_back)

    assert (claimed_meanwhile, repo.landed()) == ([False], ["a"])


def test_a_step_that_is_always_refused_is_put_off(repo, run_here, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    tries = []

    def refused(slot, job):
        tries.append(job.task.id)
        assert len(tries) < 5
        raise Refused("it does not fit")

    monkeypatch.setitem(steps._STEPS, Verify, refused)
    run_here(repo)

    assert tries == ["a", "a"] and "it does not fit" in repo.grind("get", "a").stdout


def test_sessions_end_when_the_coordinator_fails(repo, run_here):
    repo.commit({"TASKS.md": queue("a", "b")})
    held, finished = repo.scratch / "held", repo.scratch / "finished"
    work = f"""
    if [ $GRIND_TASK = a ]; then touch {held}; {until("/never")}; touch {finished}; fi
    {until(held)}; {WRITE_A_FILE}
    """
    runs = []

    def fail(run, update):
        if update.kind == "idle" and threading.current_thread() is threading.main_thread():
            runs.append(run)
            raise OSError("no space left")

    result = run_here(repo, "-j2", work=work, listener=fail)

    assert "no space left" in str(result.exception)
    assert runs[0].control.stop.is_set() and not finished.exists()


def test_a_landing_outlasts_a_brief_lock_on_the_users_index(repo, run_here, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"TASKS.md": queue("a") + "\nA note.\n", ".git/index.lock": ""})
    merge = checkout._merge_into

    def unlocking_afterwards(*arguments):
        try:
            merge(*arguments)
        finally:
            (repo.path / ".git/index.lock").unlink(missing_ok=True)

    monkeypatch.setattr(checkout, "_merge_into", unlocking_afterwards)
    run_here(repo)

    assert (repo.landed(), repo.git("diff", "--cached")) == (["a"], "")
    assert "A note." in repo.read("TASKS.md")


def test_heartbeats_go_on_after_one_fails(tmp_path, run_here, monkeypatch):
    with Hub(tmp_path, {"TASKS.md": queue("a")}) as hub:
        machine, beat, tries = hub.machine("one"), SharedClaims.heartbeat, []

        def failing_at_first(claims):
            if threading.current_thread().name == "watchdog":
                tries.append(None)
                if not tries[1:]:
                    raise OSError("too many open files")
                (machine.scratch / "beat").touch()
            beat(claims)

        monkeypatch.setattr(SharedClaims, "heartbeat", failing_at_first)
        monkeypatch.setenv("TG_HEARTBEAT", "0.5")
        monkeypatch.setenv("HOME", str(machine.home))
        run_here(machine, work=f"{until(machine.scratch / 'beat')}; {WRITE_A_FILE}")

        assert tries[1:] and machine.landed() == ["a"]


def test_a_new_queue_file_does_not_keep_finished_work_from_being_verified(repo):
    repo.commit({"TASKS.md": queue("a"), "docs/a.md": "A page.\n"})
    check, held = repo.scratch / "check", repo.scratch / "held"
    write_script(check, f"[ -e {held} ] || {{ touch {held}; {until('/never')}; }}")
    with ending(repo.start("run", "--no-review", f"--verify-command={check}", *repo.agent())) as run:
        wait_until(held.exists)
        run.terminate()
        run.wait(60)
    repo.write({"docs/TASKS.md": "# Tasks\n"})

    repo.run(f"--verify-command={check}")

    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement"])
