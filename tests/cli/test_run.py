"""`run`: its flags, what it prints and how it exits."""

import os
import pty
from contextlib import suppress

import pytest

from tests.support.repo import WRITE_A_FILE, queue

ONLY_A_WORKS = f'[ "$GRIND_TASK" = a ] || {{ echo out of ideas >&2; exit 1; }}; {WRITE_A_FILE}'


def test_the_summary_says_what_landed_what_is_blocked_what_it_took_and_what_is_next(repo, tmp_path):
    repo.commit({"TASKS.md": queue("a", "b")})
    clone = repo.clone(tmp_path / "clone")

    result = clone.grind("run", *clone.agent(ONLY_A_WORKS), code=3)

    expected = (
        f"{clone.git('rev-parse', 'main')[:7]} Do a",
        "Blocked: 1",
        "out of ideas",
        "5 sessions; tokens unknown; cost unknown",
        "Unpushed: 1 commit",
        "Next: git grind answer --id b 'Try again.'",
    )
    assert [text for text in expected if text not in result.stdout] == []
    assert "a: landed" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr
    assert repo.landed() == []


def run_on_a_terminal(repo, *flags, **variables):
    repo.commit({"TASKS.md": queue("a")})
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | variables
    shown = b""

    with repo.start("run", *repo.agent(), *flags, stdout=terminal, stderr=terminal, env=env) as run:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):
            while chunk := reader.read(4096):
                shown += chunk

    assert (run.returncode, repo.landed()) == (0, ["a"])
    return shown


def test_no_run_header_gives_plain_lines_on_a_terminal(repo):
    shown = run_on_a_terminal(repo, "--no-run-header")

    assert (b"a: implementing" in shown, b"\x1b[?25l" in shown) == (True, False)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_on_a_terminal_progress_is_live_and_no_color_counts(repo, no_colour):
    shown = run_on_a_terminal(repo, NO_COLOR=no_colour)

    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l") > 0, "the cursor is hidden, then shown"
    assert (b"\x1b[32m" in shown) == (not no_colour)


def test_a_dry_run_shows_the_settings_and_the_order_and_changes_nothing(repo, home):
    repo.commit({"TASKS.md": queue("a", "b", "c") + "  - **Blocked by**: b\n", "Makefile": "test:\n"})
    before = repo.git("for-each-ref"), repo.git("count-objects"), repo.git("worktree", "list")

    preview = repo.run("--dry-run", "--target=new")

    assert [item["id"] for item in preview["ready"]] == ["b", "a"]
    assert [(item["id"], item["reason"]) for item in preview["waiting"]] == [("c", "waits for b")]
    assert (preview["settings"]["verify"], preview["settings"]["target"]) == ("make test", "new")
    assert (repo.git("for-each-ref"), repo.git("count-objects"), repo.git("worktree", "list")) == before
    assert repo.sessions() == []


def test_a_target_is_made_if_absent_and_the_checkout_is_left_alone(repo):
    tip = repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked by**: a\n"})

    repo.run("--target=grind/night")

    assert (repo.landed("grind/night"), repo.git("rev-parse", "HEAD")) == (["a", "b"], tip)
    assert repo.git("status", "--porcelain") == ""
    assert repo.run()["sessions"] == 0


def test_max_tasks_and_names_choose_what_is_worked(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c", "d")})

    assert repo.run("c")["remaining"] == 3
    summary = repo.run("--max-tasks=2")

    assert (repo.landed(), summary["reason"]) == (["c", "a", "b"], "max_tasks")
    assert summary["next"].endswith(" --no-review --max-tasks=2")


def test_sessions_and_checks_get_the_protocols_variables_in_a_worktree_outside_the_repository(repo):
    repo.commit({"TASKS.md": queue("a")})
    show = 'echo "$GRIND_TASK|$GRIND_TITLE|${GRIND_SLICE-unset}|${GRIND_ROLE-}|$GRIND_SLOT|$GRIND_MODEL"'

    repo.run(
        *("--model=small", "--prompt=Mind the gap.", f"--verify-command={show} > '{repo.scratch}/check'"),
        work=f"{show} > a.txt; pwd > place",
    )

    assert repo.read("a.txt") == "a|Do a||implement|0|small\n"
    assert (repo.scratch / "check").read_text() == "a|Do a|||0|small\n"
    assert not repo.read("place").startswith(str(repo.path))
    assert "Mind the gap." in repo.prompt("a", "implement")


def test_with_no_queue_file_it_says_how_to_start(repo):
    assert "TASKS.md" in repo.grind("run", *repo.agent()).stdout


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ((), "--agent-command"),
        (("--backend=claude-code",), "npm install"),
        (("--agent-command=nope",), "nope"),
    ],
)
def test_a_missing_agent_stops_the_run_and_charges_no_task(repo, flags, advice):
    repo.commit({"TASKS.md": queue("a")})

    result = repo.grind("run", *flags, code=1)

    assert advice in result.stdout + result.stderr
    assert repo.json("get", "a")["task"]["attempts"] == 0


def test_a_detached_head_needs_a_target(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("checkout", "-q", "--detach")

    assert "--target" in repo.grind("run", *repo.agent(), code=1).stderr
    repo.run("--target=main")
    assert repo.landed() == ["a"]


@pytest.mark.parametrize(
    ("cap", "work"),
    [
        ("--max-attempts=1", "false"),
        ("--max-fix-attempts=0", "touch broken"),
        ("--max-attempts=3", """echo '{"blocked": "no database"}'"""),
    ],
)
def test_continue_unblocks_the_named_tasks(repo, cap, work):
    repo.commit({"TASKS.md": queue("a")})
    flags = cap, "--verify-command=! test -e broken"
    repo.run(*flags, work=work, code=None)
    assert repo.state("a") == "blocked"
    assert "run --continue ID" in repo.grind("run", "--continue", code=2).stderr

    repo.run("--continue", "a", *flags, work="rm -f broken; touch mended")

    assert repo.landed() == ["a"]
