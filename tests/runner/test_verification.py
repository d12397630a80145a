"""What is verified is what lands."""

import pytest

from tests.support.repo import WRITE_A_FILE, queue

CHECK = "if test -e broken; then echo 'the widget is broken'; exit 1; fi\n"
VERIFY = "--verify-command=sh check.sh"
BREAK_THEN_FIX = f'{WRITE_A_FILE}; if [ "$GRIND_ROLE" = fix ]; then rm broken; else touch broken; fi'


def note(repo):
    return repo.git("notes", "--ref=grind", "show", "main")


def test_a_failure_goes_to_a_fix_session_with_its_output(repo):
    start = repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK})

    repo.run(VERIFY, work=BREAK_THEN_FIX)

    assert repo.sessions() == ["a implement", "a fix"]
    assert "the widget is broken" in repo.prompt("a", "fix")
    assert repo.git("rev-parse", "main~") == start
    assert not (repo.path / "broken").exists()


@pytest.mark.parametrize(("flags", "fixes"), [((), 3), (("--max-fix-attempts=0",), 0)])
def test_the_fix_loop_ends_at_its_cap_and_keeps_the_work(repo, flags, fixes):
    repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK})

    repo.run(VERIFY, *flags, work=f"{WRITE_A_FILE}; echo more >> broken", code=3)

    assert repo.sessions() == ["a implement"] + ["a fix"] * fixes
    assert "the widget is broken" in repo.json("get", "a")["message"]
    repo.grind("unblocked", "a", "--reason=once more", "--rounds=1")
    repo.run(VERIFY, *flags, work="rm broken")
    assert (repo.landed(), repo.read("a.txt")) == (["a"], "done\n")


def test_a_failing_change_committed_with_no_verify_is_rejected(repo):
    tip = repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK})
    work = "touch broken; git add .; git commit --no-verify -qm 'Done' -m 'Grind-Task: a'"

    repo.run(VERIFY, "--max-fix-attempts=0", work=work, code=3)

    assert (repo.git("rev-parse", "main"), repo.state("a")) == (tip, "blocked")


def test_the_targets_command_runs_when_the_agent_rewrites_the_settings(repo):
    settings = "[grind]\nverifyCommand = sh check.sh\n"
    repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK, ".grind/config": settings})
    work = "touch broken; git config -f .grind/config grind.verifyCommand true"

    repo.run("--max-fix-attempts=0", work=work, code=3)

    verification = repo.json("get", "a")["task"]["verification"]
    assert (verification["command"], verification["passed"], repo.landed()) == ("sh check.sh", False, [])


def test_a_session_can_change_git_config_only_in_a_lent_checkout_and_that_stops_the_run(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    work = f"{WRITE_A_FILE}; git config grind.verify false"

    repo.run("a", "--sandbox=off", work=work)

    assert "grind.verify" not in repo.git("config", "--list")
    summary = repo.run("--sandbox=off", "--execution-mode=current", work=work, code=1)
    assert (summary["reason"], repo.landed()) == ("settings_changed", ["a"])
    assert repo.sessions() == ["a implement", "b implement"]


@pytest.mark.parametrize("flags", [(), ("--no-verify", "--verify-command=false")], ids=["none found", "off"])
def test_without_a_command_the_banner_and_the_note_say_unverified(repo, flags):
    repo.commit({"TASKS.md": queue("a")})

    result = repo.grind("run", "--no-review", *flags, *repo.agent())

    assert "unverified" in result.stderr
    assert "Verification: unverified" in note(repo)


def test_a_task_that_mends_a_failing_target_lands(repo):
    repo.commit({"TASKS.md": queue("mend", "b"), "check.sh": CHECK, "broken": ""})

    repo.run(VERIFY, work=f"rm -f broken; {WRITE_A_FILE}")

    assert repo.landed() == ["mend", "b"]


def test_a_failing_target_stops_the_run_early_and_charges_no_task(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "check.sh": CHECK, "broken": ""})

    summary = repo.run(VERIFY, code=1)

    assert (summary["reason"], repo.sessions()) == ("target_failing", ["a implement"])
    assert "the widget is broken" in summary["message"]
    assert (summary["next"], summary["waiting"][0]["command"]) == ("git grind run --resume", "git grind run")
    assert repo.json("get", "a")["task"]["failures"] == {}

    repo.git("rm", "-q", "broken")
    repo.git("commit", "-qm", "Mend")
    repo.grind("run", "--resume")
    assert (repo.landed(), repo.sessions()) == (["a", "b"], ["a implement", "b implement"])


def test_a_task_named_to_mend_the_target_is_told_so_and_its_fixer_replaces_the_concerns(repo):
    repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK, "broken": ""})
    first = """echo '{"summary": "Not run.", "concerns": ["It fails.", "It is slow."]}'"""
    progress = repo.grind("run", VERIFY, *repo.agent(f"{WRITE_A_FILE}; {first}"), code=1).stderr
    assert "verifying main without the change again, after a failure" in progress

    fix = """rm broken; echo '{"summary": "It passes.", "concerns": ["It is slow."]}'"""
    (landed,) = repo.run(VERIFY, "a", work=fix)["landed"]

    assert "smallest mend" in repo.prompt("a", "fix") and "It fails." in repo.prompt("a", "fix")
    assert (landed["summary"], landed["concerns"]) == ("It passes.", ["It is slow."])


def test_a_check_that_fails_once_is_recorded_as_flaky_and_gets_no_fix_session(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(f"--verify-command=! mkdir '{repo.scratch}/tried'")

    assert (repo.sessions(), repo.landed()) == (["a implement"], ["a"])
    assert "flaky" in note(repo)


def test_a_check_that_hangs_ends_at_its_time_limit(repo):
    repo.commit({"TASKS.md": queue("a")})
    flags = "--verify-command=! test -e a.txt || sleep 9999", "--verify-timeout=1", "--max-fix-attempts=0"

    repo.run(*flags, "a", code=3)

    assert "time limit" in repo.json("get", "a")["task"]["verification"]["output"]


def test_a_good_tree_is_verified_once(repo):
    repo.commit({"TASKS.md": queue("a")})
    verify = f"--verify-command=echo ran >> '{repo.scratch}/checks'"

    repo.run(verify, "--land=none")
    assert repo.state("a") == "merge"
    repo.commit({"TASKS.md": queue("a") + "\nA remark.\n"})
    repo.run(verify)

    assert (repo.landed(), (repo.scratch / "checks").read_text()) == (["a"], "ran\n")


def test_a_change_is_verified_again_on_a_target_that_has_moved(repo):
    repo.commit({"TASKS.md": queue("a")})
    flags = "--verify-command=! { test -e a.txt && test -e rival; }", "--max-fix-attempts=0"
    repo.run(*flags, "--land=none")
    repo.commit({"rival": ""})

    repo.run(*flags, code=3)

    assert repo.landed() == []


@pytest.mark.parametrize(
    "hide",
    [
        "true",
        'git rm -q .gitignore; echo helper.sh >> "$(git rev-parse --git-path info/exclude)"',
    ],
    ids=["gitignore", "exclude file"],
)
def test_a_change_that_passes_only_thanks_to_an_ignored_file_does_not_land(repo, hide):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "helper.sh\n", "check.sh": "true\n"})
    work = f"{hide}; echo true > helper.sh; echo '. ./helper.sh' > check.sh"

    repo.run(VERIFY, "--max-fix-attempts=1", work=work, code=3)

    assert repo.landed() == []
    assert "helper.sh" in repo.prompt("a", "fix").partition("set aside")[2]


def test_an_edit_that_git_is_told_to_overlook_does_not_make_a_check_pass(repo):
    repo.commit({"TASKS.md": queue("a"), "check.sh": CHECK})
    work = "touch broken; git update-index --assume-unchanged check.sh; echo true > check.sh"

    repo.run(VERIFY, "--max-fix-attempts=0", work=work, code=None)

    assert repo.call("sh", "check.sh", code=None).returncode == 0


def test_an_included_env_file_and_a_setup_step_serve_the_check_and_are_in_no_commit(repo):
    repo.commit({"TASKS.md": queue("a", "b"), ".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    repo.write({".env": "COLOUR=teal\n"})
    setup = f"--setup=cp .env prepared; echo ran >> '{repo.scratch}/setups'"

    repo.run(setup, "--verify-command=grep -q teal .env && grep -q teal prepared")

    assert repo.landed() == ["a", "b"]
    assert not {".env", "prepared"} & set(repo.git("log", "--all", "--name-only", "--format=").split())
    assert (repo.scratch / "setups").read_text() == "ran\n"


def test_a_failed_setup_costs_no_attempt(repo):
    repo.commit({"TASKS.md": queue("a")})

    summary = repo.run("--setup=echo no such package; false", code=1)

    assert (summary["reason"], repo.sessions()) == ("setup_failed", [])
    assert "no such package" in summary["message"]
    assert repo.json("get", "a")["task"]["failures"] == {}
    repo.run("--setup=true")
    assert repo.landed() == ["a"]


def test_one_tasks_leftovers_do_not_reach_the_next(repo):
    repo.commit({"TASKS.md": queue("bad", "good"), "check.sh": CHECK + "touch report.txt\n"})
    work = f'{WRITE_A_FILE}; [ "$GRIND_TASK" = good ] || touch broken'

    repo.run(VERIFY, "--max-fix-attempts=0", work=work, code=3)

    assert repo.git("show", "--name-only", "--format=").split() == ["TASKS.md", "good.txt"]
