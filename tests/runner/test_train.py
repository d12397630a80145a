"""Finished tasks land in batches, and the target only ever holds a verified tip."""

import signal

import pytest

from tests.support.remotes import ending, until
from tests.support.repo import APPROVE, WRITE_A_FILE, queue, wait_until

NOT_BOTH = "! { test -e b.txt && test -e d.txt; }"


def verifying(repo, check="true"):
    """The flag for a check that notes each commit it passes."""
    return f"--verify-command={check} && git rev-parse HEAD >> '{repo.scratch}/passed'"


def passed(repo):
    return (repo.scratch / "passed").read_text().split()


def tips(repo):
    """Those that runs put on the target, oldest first."""
    entries = (line.split(" ", 1) for line in repo.git("reflog", "--format=%H %gs", "main").splitlines())
    return [commit for commit, how in entries if how.startswith("git grind")][::-1]


def content(repo, commit):
    return [line for line in repo.git("ls-tree", "-r", commit).splitlines() if "TASKS.md" not in line]


def assert_every_tip_was_verified(repo):
    verified = [content(repo, commit) for commit in passed(repo)]
    assert tips(repo) and all(content(repo, tip) in verified for tip in tips(repo))


def together(count):
    """Shell that holds a session until so many have begun, so that all start from one base."""
    return f'until [ $(wc -l < "$SCRATCH/sessions") -ge {count} ]; do sleep 0.05; done'


def test_slots_go_on_while_the_train_verifies_and_their_work_lands_as_one_batch(repo):
    """The batch has a dependant too, which keeps its claim and lands just after its blocker."""
    entries = queue(*"abcdef").replace("\n\n", "\n\n## P0\n").replace("- [ ] Do c", "## P1\n- [ ] Do c")
    repo.commit({"TASKS.md": f"{entries}  - **Blocked by**: e\n"})
    held, go = repo.scratch / "held", repo.scratch / "go"
    # Only the train checks a tree that has both.
    check = f"{{ {NOT_BOTH.replace('d.txt', 'a.txt')} || {{ touch '{held}'; {until(go)}; }}; }}"
    work = f"{together(2)}; case $GRIND_TASK in a|b) ;; *) {until(held)};; esac; {WRITE_A_FILE}"

    with ending(repo.start("run", "-j2", "--no-review", verifying(repo, check), *repo.agent(work))) as run:
        wait_until(lambda: {repo.state(id) for id in "cdef"} == {"merge"}, 300)
        go.touch()
        assert run.wait(300) == 0

    assert sorted(repo.landed()) == list("abcdef") and len(tips(repo)) <= 4
    assert repo.landed().index("e") < repo.landed().index("f")
    assert "waits for" not in (repo.scratch / "output").read_text()
    assert repo.git("rev-list", "--count", "main") == "8"
    assert_every_tip_was_verified(repo)


def test_of_two_tasks_that_pass_alone_and_fail_together_the_later_is_fixed(repo):
    repo.commit({"TASKS.md": queue("b", "d")})
    work = f"{together(2)}; if [ $GRIND_ROLE = fix ]; then mv $GRIND_TASK.txt fixed; else {WRITE_A_FILE}; fi"

    repo.run("-j2", verifying(repo, NOT_BOTH), work=work)

    assert sorted(repo.landed()) == ["b", "d"]
    assert repo.sessions()[2:] == [f"{repo.landed()[1]} fix"]
    assert_every_tip_was_verified(repo)


def test_a_failing_batch_is_split_and_all_but_the_culprit_land(repo):
    repo.commit({"TASKS.md": queue(*"abcdef")})
    repo.run("--land=none")

    repo.grind("merge", "--all", "--no-review", verifying(repo, NOT_BOTH), *repo.agent("false"), code=3)

    assert repo.landed() == list("abcef")
    assert repo.json("get", "d")["task"]["failures"]["verification"] == 1
    assert_every_tip_was_verified(repo)


def test_a_conflict_is_resolved_and_then_verified_and_reviewed_again(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "shared.txt": "start\n"})
    work = f"""
        {together(2)}
        if [ $GRIND_ROLE = resolve ]; then echo both > shared.txt; else echo $GRIND_TASK > shared.txt; fi
    """

    repo.run("-j2", verifying(repo), work=work, review=APPROVE)

    later = repo.landed()[1]
    roles = [session.split()[1] for session in repo.sessions() if session.startswith(later)]
    assert roles == ["implement", "review", "resolve", "review"]
    assert repo.read("shared.txt") == "both\n"
    assert_every_tip_was_verified(repo)


@pytest.mark.parametrize("resolution", ["true", "false"])
def test_a_conflict_that_is_never_resolved_blocks_at_the_cap(repo, resolution):
    repo.commit({"TASKS.md": queue("a", "b"), "shared.txt": "start\n"})
    work = f"""
        {together(2)}
        if [ $GRIND_ROLE = resolve ]; then {resolution}; else echo $GRIND_TASK > shared.txt; fi
    """

    repo.run("-j2", "--max-attempts=2", work=work, code=3)

    (landed,) = repo.landed()
    assert repo.read("shared.txt") == f"{landed}\n"
    assert sum(session.endswith("resolve") for session in repo.sessions()) == 2


def test_a_run_that_waits_for_another_runs_train_can_be_stopped(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--land=none")
    repo.commit({"moved.txt": "x\n"})
    held = repo.scratch / "held"
    # The target moves during the slot's check, so the train has to check again.
    move = f"echo y > '{repo.path}/moved.txt'; git -C '{repo.path}' commit -qam y"
    check = f"if [ $(cat moved.txt) = x ]; then {move}; else touch '{held}'; sleep 300; fi"

    with ending(repo.start("merge", "a", f"--verify-command={check}")):
        wait_until(held.exists)
        with ending(repo.start("merge", "b", "--verify-command=true")) as second:
            wait_until(lambda: repo.json("get", "b")["task"]["verification"])
            second.send_signal(signal.SIGTERM)
            assert second.wait(60) == 143

    assert repo.landed() == []


def test_rivals_are_mended_on_top_of_each_other_and_land_together(repo):
    repo.commit({"TASKS.md": queue(*"abc"), "all.txt": "start\n"})
    work = """if [ $GRIND_ROLE = implement ]; then echo $GRIND_TASK >> all.txt; else
        git diff "$GRIND_BASE" > "$SCRATCH/$GRIND_TASK.diff"; sed -i '/^[<=>]/d' all.txt
    fi"""
    repo.run("--land=none", verifying(repo), work=work)

    repo.grind("merge", "--all", "--no-review", verifying(repo), *repo.agent(work))

    assert (repo.landed(), repo.sessions()[3:]) == (list("abc"), ["b resolve", "c resolve"])
    assert (repo.read("all.txt").split(), len(tips(repo))) == (["start", "a", "b", "c"], 2)
    assert "+b" not in (repo.scratch / "c.diff").read_text().split()
    assert_every_tip_was_verified(repo)


@pytest.mark.parametrize("ending_of_session", ["true", "exit 1", "git checkout -q HEAD all.txt; touch c.txt"])
def test_nothing_of_a_dropped_rival_lands_through_a_task_that_was_mended_on_it(repo, ending_of_session):
    """The session that meets the rival keeps both words, fails after doing so, or leaves its own out."""
    repo.commit({"TASKS.md": queue(*"abc"), "all.txt": "start\n"})
    held, go = repo.scratch / "held", repo.scratch / "go"
    work = f"""if [ $GRIND_ROLE = implement ]; then echo $GRIND_TASK > all.txt; exit; fi
        words=$(grep -v '^[<=>]' all.txt | tr ' ' '\\n' | sort -u); echo $words > all.txt
        if [ $GRIND_TASK = c ] && ! test -e '{go}'; then touch '{held}'; {until(go)}; {ending_of_session}; fi
    """
    repo.run("--land=none", work=work)

    with ending(repo.start("merge", "--all", "--no-review", *repo.agent(work))) as merge:
        wait_until(held.exists)
        repo.grind("abandoned", "b", "--reason=Not wanted.")
        go.touch()
        merge.wait(300)

    assert (repo.landed(), repo.read("all.txt")) == (["a", "c"], "a c\n")
