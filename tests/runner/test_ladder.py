"""`--ladder`: a task that would be blocked for failures gets a clean attempt on the next rung."""

import os

from tests.support.repo import queue

LADDER = "--ladder", "command:small,command:big"
WORK = """
    echo "$GRIND_TASK $GRIND_ROLE $GRIND_MODEL $GRIND_EFFORT" >> "$SCRATCH/models"
    case "$GRIND_TASK $GRIND_MODEL" in
        "broken small") echo "$GRIND_ROLE" >> junk.txt; echo no > bad.txt ;;
        "idle small" | hopeless*) ;;
        asks*) echo '{"blocked": "which one?"}' ;;
        *) echo "$GRIND_MODEL" > "$GRIND_TASK.txt" ;;
    esac
"""
CHECK = "--verify-command", "if test -e bad.txt; then echo the flux is wrong; exit 1; fi"


def test_tasks_climb_only_for_failures_and_start_clean(repo):
    repo.commit({"TASKS.md": queue("broken", "easy", "idle", "asks", "hopeless")})
    caps = "--max-attempts", "1", "--max-fix-attempts", "1"
    repo.run(*LADDER, *CHECK, *caps, "--effort", "low", work=WORK, code=3)

    assert (repo.scratch / "models").read_text().splitlines() == [
        f"{line} low"
        for line in (
            *("broken implement small", "broken fix small", "broken implement big", "easy implement small"),
            *("idle implement small", "idle implement big", "asks implement small"),
            *("hopeless implement small", "hopeless implement big"),
        )
    ]
    assert repo.landed() == ["broken", "easy", "idle"]
    assert not (repo.path / "junk.txt").exists()
    prompt = repo.prompt("broken", "implement")
    assert "the flux is wrong" in prompt and "interrupted" not in prompt
    assert [repo.state(id) for id in ("asks", "hopeless")] == ["blocked", "blocked"]
    rungs = [(x["agent"], x["started"], x["landed"], x["sessions"]) for x in repo.json("insights")["rungs"]]
    assert rungs == [("command:small", 5, 1, 6), ("command:big", 3, 2, 3)]
    assert "By rung" in repo.grind("insights").stdout


def test_a_rejected_change_climbs_and_is_kept_and_a_bad_ladder_is_refused(repo):
    repo.commit({"TASKS.md": queue("a")})
    for flags in ("--ladder", ":big"), ("--ladder", "command,nonesuch"), ("--effort", "lots"):
        repo.grind("run", *repo.agent(), *flags, code=2)
    assert repo.sessions() == []

    review = """
        if grep -q big a.txt; then echo '{"verdict": "approve", "summary": "fine"}'
        else echo '{"verdict": "changes_requested", "findings": [{"message": "far too small"}]}'; fi
    """
    repo.run(*LADDER, "--max-rework-attempts", "0", "--land", "none", "-j", "2", work=WORK, review=review)
    assert repo.sessions() == ["a implement", "a review"] * 2
    assert "far too small" in repo.prompt("a", "implement")
    assert repo.state("a") == "merge"
    assert "+small" in repo.git("log", "-p", "--glob=refs/grind-private/work")


def test_a_climb_drops_what_was_said_of_unfinished_work_and_never_a_persons_edits(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    work = """
        case "$GRIND_TASK $GRIND_MODEL" in
            "a small") echo '{"summary": "All done.", "concerns": ["It is slow."]}' ;;
            "a big") touch a.txt ;;
            *) echo '{"blocked": "which one?"}' ;;
        esac
    """
    flags = *LADDER, *CHECK, "--max-attempts", "1", "--max-fix-attempts", "0"
    repo.run(*flags, work=work)
    assert "All done." not in repo.prompt("a", "implement")
    assert "It is slow." not in repo.git("notes", "--ref=grind", "show", "main")

    repo.grind("open", "b", input="touch mine.txt bad.txt\n", env=os.environ | {"SHELL": "/bin/sh"})
    repo.grind("answer", "b", "this one")
    repo.run(*flags, work="touch theirs.txt", code=3)
    assert (repo.state("b"), repo.landed()) == ("blocked", ["a"])
