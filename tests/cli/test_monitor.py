from contextlib import contextmanager

from tests.cli.terminal import terminal
from tests.support.repo import Repo, queue, wait_until

HELD = 'until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo done > "$GRIND_TASK.txt"'


@contextmanager
def held_run(repo, *flags):
    """A run whose sessions go on until the block ends."""
    run = repo.start("run", "--no-review", *repo.agent(HELD), *flags)
    try:
        wait_until(repo.sessions)
        yield
    finally:
        (repo.scratch / "go").touch()
        assert run.wait(60) == 0


def test_piped_it_prints_slots_and_queue_once_and_plainly(repo):
    repo.commit({"TASKS.md": queue("a") + "- [ ] Wipe \x1b[2J\x1b]0;title\x07[red]it\n  - **ID**: b\n"})
    with held_run(repo):
        document, text = repo.json("monitor"), repo.grind("monitor").stdout
        markdown = repo.grind("monitor", "--md").stdout
    (slot,) = document["slots"]
    assert (slot["task"]["id"], slot["task"]["phase"], slot["liveness"]) == ("a", "implement", "live")
    assert ([task["id"] for task in document["queue"]], document["ready"]) == (["b"], 1)
    assert "1 of 1 busy" in text and "unknown" in text and "Wipe [red]it" in text
    assert "| a | implement |" in markdown and "\x1b" not in text + markdown


def test_work_that_has_yet_to_land_is_in_the_train(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land", "none")
    document = repo.json("monitor")
    assert [(task["id"], task["is_moving"]) for task in document["train"]] == [("a", False)]
    assert document["slots"] == document["queue"] == []


def test_on_a_terminal_it_follows_a_run_and_gives_the_screen_back(repo):
    repo.commit({"TASKS.md": queue("a")})
    with terminal(repo.path) as window:
        window.type("git grind monitor --interval 1h", "Enter")
        window.wait_for("1 ready")
        with held_run(repo):
            window.wait_for("1 of 1 busy")
        window.wait_for("1 landed")
        window.type("", "C-c")
        assert "1 landed" not in window.wait_for("git grind monitor --interval")


def test_it_shows_another_clones_slot(repo, tmp_path):
    repo.commit({"TASKS.md": queue("a")})
    remote = repo.clone(tmp_path / "remote.git", "--bare")
    worker, watcher = remote.clone(tmp_path / "worker"), remote.clone(tmp_path / "watcher")
    for clone in worker, watcher:
        clone.grind("init", "--remote", "origin", "--no-hooks")
    with held_run(worker):
        assert watcher.json("monitor")["slots"] == []
        (slot,) = watcher.json("monitor", "--fetch")["slots"]
    assert (slot["task"]["id"], slot["task"]["is_local"], slot["liveness"]) == ("a", False, "live")
    remote.path.rename(tmp_path / "gone")
    assert "cannot fetch from origin" in watcher.grind("monitor", "--fetch").stdout


def test_all_repos_names_each_and_gets_past_one_that_is_gone(repo, tmp_path):
    other = Repo.create(tmp_path / "other")
    repo.commit({"TASKS.md": queue("a")})
    for each in repo, other:
        each.grind("init", "--no-hooks")
    other.path.rename(tmp_path / "moved")
    text = repo.grind("monitor", "--all-repos", cwd=tmp_path).stdout
    assert "repo/a" in text and "git grind repo forget other-" in text


def test_a_bad_interval_is_wrong_usage(repo):
    assert "a duration such as" in repo.grind("monitor", "--interval", "0", code=2).stderr
