"""Dependants that start on work which has not landed."""

from pathlib import Path

import pytest

from tests.support.browser import Board, get
from tests.support.remotes import Hub, ending, kill, until, write_script
from tests.support.repo import APPROVE, WRITE_A_FILE, in_slots, wait_until

pytestmark = pytest.mark.slow

CHECK = "--verify-command=test -e README.md"
NOTE_WHAT_IT_SEES = """
cat *.txt > "$SCRATCH/$GRIND_TASK.saw" 2>/dev/null
git diff --name-only main HEAD > "$SCRATCH/$GRIND_TASK.ahead"
if [ $GRIND_ROLE = fix ]; then echo fixed > $GRIND_TASK.txt; else echo $GRIND_TASK > $GRIND_TASK.txt; fi
"""
REFUSE_A_ALONE = 'while read _ id _; do git cat-file -e "$id:b.txt" || exit 1; done'


def graph(gated="", **blockers):
    """A TASKS.md. Each id is a letter, with those of its blockers."""
    lines = ["# Tasks", ""]
    for id, others in blockers.items():
        lines += [f"- [ ] Do {id}", f"  - **ID**: {id}"]
        lines += [f"  - **Blocked by**: {', '.join(others)}"] if others else []
        lines += ["  - **Tags**: human-review"] if id in gated else []
    return "\n".join(lines) + "\n"


def saw(repo, id):
    return (repo.scratch / f"{id}.saw").read_text().split()


def stacked(repo):
    """Each task's footing, with a star if that has changed since."""
    return {
        task["id"]: "".join(x["id"] + ("*" if x["is_outdated"] else "") for x in task["stands_on"])
        for task in repo.json("status")["stacked"]
    }


def files_by_commit(repo, count, branch="main"):
    commits = repo.git("rev-list", "--reverse", f"-{count}", branch).split()
    return [repo.git("show", "--format=", "--name-only", x, "--", "*.txt").split() for x in commits]


def test_a_chain_advances_behind_a_person_and_lands_in_order_with_no_further_session(repo):
    repo.commit({"TASKS.md": graph("a", a="", b="a", c="ab", d="c")})

    summary = repo.run(CHECK, "--stack=2", work=NOTE_WHAT_IT_SEES, review=APPROVE)

    assert repo.sessions() == [f"{id} {role}" for id in "abc" for role in ("implement", "review")]
    assert (repo.landed(), saw(repo, "c"), stacked(repo)) == ([], ["a", "b"], {"b": "a", "c": "b"})
    assert (repo.scratch / "c.ahead").read_text() == ""
    assert "c.txt" in repo.prompt("c", "review") and "b.txt" not in repo.prompt("c", "review")
    assert summary["time"]["advice"]["setting"] == "--stack 3"
    for command, words in (
        (["status"], "c  stands on b"),
        (["get", "c"], "stands on  b"),
        (["list"], "(waits for a; stands on a)"),
    ):
        assert words in repo.grind(*command).stdout
    assert "waits for a" in repo.grind("merge", "b", code=1).stderr

    repo.commit({"other.md": "The target moves.\n"})
    repo.grind("approve", "a")
    repo.run("-j2", CHECK, work=NOTE_WHAT_IT_SEES, review=APPROVE)

    assert (repo.landed(), repo.sessions()[6:]) == (list("abcd"), ["d implement", "d review"])
    assert files_by_commit(repo, 4) == [[f"{id}.txt"] for id in "abcd"]
    assert "**ID**" not in repo.read("TASKS.md")


def test_merge_takes_a_whole_stack_and_a_task_on_two_branches_waits(repo):
    repo.commit({"TASKS.md": graph(z="", y="z", x="y", o="", w="zo")})

    repo.run("-j2", CHECK, "--land=none", work=NOTE_WHAT_IT_SEES)

    assert (repo.landed(), stacked(repo)) == ([], {"y": "z", "x": "y"})
    assert repo.json("get", "w")["task"]["hold"] == "waits for o, z"
    assert [task["id"] for task in repo.json("merge", "--all", "--dry-run")["order"]] == list("ozyx")

    repo.grind("merge", "o", "--no-review")
    waiting = {x["id"]: x["reason"] for x in repo.run(CHECK, "--land=none")["waiting"]}
    assert waiting["w"] == "waits for z"  # No commit has the work of both.

    repo.grind("merge", "--all", *repo.agent("false", "false"))
    assert (repo.landed(), len(repo.sessions())) == (list("ozyx"), 4)


def test_dependants_follow_a_blocker_that_is_rejected_and_rewritten(repo):
    repo.commit({"TASKS.md": graph("a", a="", b="a", c="b", d="c")})
    repo.run(CHECK, "--stack=2", work=NOTE_WHAT_IT_SEES, review=APPROVE)

    repo.grind("implementation", "review", "human", "rejected", "a", "--reason=Say fixed.")
    repo.run("a", CHECK, work=NOTE_WHAT_IT_SEES, review=APPROVE)
    assert stacked(repo) == {"b": "a*", "c": "b*"}
    with Board(repo.path) as board:
        assert "stands on an earlier version of a" in get(board.url).text

    repo.run("-j2", CHECK, work=NOTE_WHAT_IT_SEES, review=APPROVE)
    assert (stacked(repo), saw(repo, "d")) == ({"b": "a", "c": "b", "d": "c"}, ["fixed", "b", "c"])

    repo.grind("approve", "a")
    repo.grind("merge", "--all")
    assert (repo.landed(), repo.read("a.txt")) == (list("abcd"), "fixed\n")
    assert repo.sessions()[6:] == ["a fix", "a review", "d implement", "d review"]


def test_a_session_is_told_when_its_side_of_a_conflict_has_a_dropped_blockers_lines(repo):
    repo.commit({"TASKS.md": graph(a="", b="a"), "all.txt": "start\n"})
    repo.run("--land=none", work="echo $GRIND_TASK >> all.txt")
    commit = repo.git("log", "--all", "-1", "--format=%H", "--grep=^Grind-Task: a$")
    repo.grind("abandoned", "a", "--reason=Not wanted.")
    repo.commit({"TASKS.md": graph(b="")})

    repo.run(work="git show HEAD:all.txt > all.txt; echo b >> all.txt")

    assert f"`git show {commit}` shows that work" in repo.prompt("b", "resolve")
    assert repo.landed() == [] and "all.txt may hold edits of a" in str(repo.json("get", "b"))

    repo.grind("unblock", "b", "--reason=I have read it.")
    repo.run(work="false")
    assert repo.read("all.txt") == "start\nb\n"


def test_a_review_is_void_if_the_work_shares_a_file_with_lost_work_at_any_depth(repo):
    repo.commit({"TASKS.md": graph(a="", b="a", c="b"), "all.txt": "1\n2\n3\n4\n5\n"})
    work = "case $GRIND_TASK in a) sed -i 1ia all.txt;; b) touch b.txt;; c) echo a >> all.txt;; esac"
    repo.run("--land=none", work=work, review=APPROVE)
    repo.grind("abandoned", "a", "--reason=Not wanted.")
    repo.commit({"TASKS.md": graph(b="", c="b")})

    repo.run(work="false", review=APPROVE)

    assert (repo.landed(), repo.sessions()[6:]) == (["b", "c"], ["c review"])
    assert "all.txt may hold edits of a" in repo.prompt("c", "review")


def test_nothing_of_an_abandoned_blocker_lands_through_its_dependants(repo):
    """One is finished, one is taken up by hand, and one is killed midway and then taken up by hand."""
    repo.commit({"TASKS.md": graph("a", a="", b="a", c="a", d="a", e="a")})
    work = f'{WRITE_A_FILE}; if [ $GRIND_TASK = d ]; then touch "$SCRATCH/held"; {until("/never")}; fi'
    with ending(repo.start("run", CHECK, "--no-review", *repo.agent(work))) as run:
        wait_until((repo.scratch / "held").exists)
        assert stacked(repo) == {"b": "a", "c": "a", "d": "a"}
        kill(run)
    repo.grind("abandoned", "a", "--reason=Not wanted.")
    assert repo.run(CHECK)["landed"] == []

    for id in "cd":
        repo.grind("workspace", "prepare", id)
        repo.grind("release", id)
    repo.commit({"TASKS.md": graph(b="", c="", d="", e="")})
    repo.run(CHECK)

    assert sorted(files_by_commit(repo, 4)) == [[f"{id}.txt"] for id in "bcde"]
    assert not (repo.path / "a.txt").exists()


def test_a_killed_run_resumes_on_the_same_footing(repo):
    repo.commit({"TASKS.md": graph("a", a="", b="a")})
    work = f"""
    if [ $GRIND_TASK = b ] && mkdir "$SCRATCH/held"; then echo half > half.txt; {until("/never")}; fi
    {NOTE_WHAT_IT_SEES}
    """
    with ending(repo.start("run", "-j2", CHECK, "--no-review", *repo.agent(work))) as run:
        wait_until(lambda: in_slots(Path.home(), "*/work/half.txt"))
        kill(run)
    repo.json("run", "--resume", *repo.agent(work))
    assert (saw(repo, "b"), stacked(repo)) == (["a", "half"], {"b": "a"})

    repo.grind("approve", "a")
    repo.run(CHECK, work="false")
    assert files_by_commit(repo, 2) == [["a.txt"], ["b.txt", "half.txt"]]


def test_a_dependants_saved_work_carries_no_blocker_to_the_remote(tmp_path):
    with Hub(tmp_path, {"TASKS.md": graph("a", a="", b="a")}) as hub:
        machine = hub.machine("one")
        # The blocker's own snapshot is refused, so only its dependant's could publish it.
        write_script(machine.path / ".git/hooks/pre-push", REFUSE_A_ALONE)
        machine.run("--land=push", CHECK, work=NOTE_WHAT_IT_SEES)

        assert (stacked(machine), hub.refs("refs/grind/work")) == ({"b": "a"}, [])
        assert "a.txt" not in hub.git("rev-list", "--all", "--objects")

        (machine.path / ".git/hooks/pre-push").unlink()
        machine.grind("approve", "a")
        machine.run("--land=push", CHECK, work="false")
        assert files_by_commit(hub, 2) == [["a.txt"], ["b.txt"]]
