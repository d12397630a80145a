"""A plan is worked slice by slice, and lands as one change."""

import json
import signal

import pytest

from tests.support.plans import part, planned
from tests.support.repo import APPROVE

LOG = 'echo "$GRIND_SLICE $GRIND_ROLE" >> "$SCRATCH/slices"'
WORK = f'{LOG}; echo "$GRIND_SLICE" >> work.txt'
PROPOSAL = {"type": "feat", "scope": "all", "summary": "do it all", "what": "Everything.", "why": "Asked."}
GATE = {"required": True, "reason": "It changes the interface."}
MOMENTS = ("session", "post-commit", "check", "next session", "verification")


def checked_by(*commands):
    return {"commands": list(commands)}


def answer(**fields):
    return f"echo '{json.dumps(fields)}'"


def worked(repo):
    log = repo.scratch / "slices"
    return log.read_text().splitlines() if log.exists() else []


def subjects(repo):
    return repo.git("log", "--reverse", "--format=%s").splitlines()[1:]


def rejecting_once(*files):
    findings = [{"file": file, "message": f"{file} is wrong"} for file in files]
    reject = answer(verdict="changes_requested", findings=findings)
    return f'if mkdir "$SCRATCH/rejected"; then {reject}; else {APPROVE}; fi'


def test_slices_run_in_dependency_order_and_each_is_told_what_came_before(repo):
    id = planned(repo, part("last", depends_on=["first"], context="Mind the gap."), part("first"))
    told = answer(commit=PROPOSAL | {"what": "Laid the ground."})
    verify = f"--verify-command=cat work.txt >> '{repo.scratch}/verified'"

    repo.run(verify, work=f'test -z "$(git status --porcelain)" && {{ {WORK}; {told}; }}', review=APPROVE)

    assert worked(repo) == ["first implement", "last implement"]
    prompt = repo.prompt(id, "implement")
    assert "Mind the gap." in prompt and "first: Do first. Laid the ground." in prompt
    assert (repo.scratch / "verified").read_text() == "first\nlast\n"
    assert "+first\n+last" in repo.prompt(id, "review") and repo.sessions().count(f"{id} review") == 1
    assert repo.git("log", "--format=%B", "HEAD^..") == f"Big change\n\nGrind-Task: {id}"


def test_no_squash_keeps_a_commit_for_each_slice_and_only_the_last_names_the_task(repo):
    id = planned(repo, part("one"), part("two"))
    repo.run("--no-squash", work=WORK)
    assert (subjects(repo), repo.landed()) == (["Do one", "Do two"], [id])
    assert "Grind-Slice: one" in repo.git("log", "-1", "--format=%B", "HEAD^")


def test_a_slice_that_fails_its_own_checks_is_fixed_before_the_next_begins(repo):
    check = "test -e fixed || { echo it is not fixed; false; }"
    id = planned(repo, part("one", verification=checked_by("true", check)), part("two"))

    repo.run("--no-squash", work=f'if [ "$GRIND_ROLE" = fix ]; then {LOG}; touch fixed; else {WORK}; fi')

    assert worked(repo) == ["one implement", "one fix", "two implement"]
    assert "it is not fixed\nExit code 1" in repo.prompt(id, "fix")
    assert (subjects(repo), repo.read("work.txt")) == (["Do one", "Do two"], "one\ntwo\n")


def test_each_slice_has_its_own_cap_and_a_block_keeps_the_finished_ones(repo):
    def needs(id, count):
        return part(id, verification=checked_by(f"test $(grep -c {id} work.txt) = {count}"))

    id = planned(repo, needs("one", 2), needs("two", 3))

    repo.run("--max-fix-attempts=1", work=WORK, code=3)

    assert worked(repo) == ["one implement", "one fix", "two implement", "two fix"]
    assert (repo.state(id), subjects(repo)) == ("blocked", [])
    repo.grind("unblocked", id, "--reason", "once more", "--rounds", "1")
    repo.run("--max-fix-attempts=1", work=WORK)
    assert repo.read("work.txt").split() == ["one"] * 2 + ["two"] * 3


def test_a_slice_may_need_no_change_but_has_to_say_so(repo):
    id = planned(repo, part("one"), part("idle"), part("three"))
    idle = f'{LOG}; mkdir "$SCRATCH/silent" || {answer(no_change="one did it")}'

    repo.run("--no-squash", work=f'if [ "$GRIND_SLICE" = idle ]; then {idle}; else {WORK}; fi')

    assert worked(repo).count("idle implement") == 2
    assert (subjects(repo), repo.landed()) == (["Do one", "Do three"], [id])


def test_a_slice_whose_input_is_missing_blocks_before_any_session(repo):
    input = {"path": "schema.sql", "kind": "file", "reason": "It is applied."}
    id = planned(
        repo,
        part("one", expected_files=["schema.sql"]),
        part("two", depends_on=["one"], required_inputs=[input]),
    )
    assert "schema.sql" in repo.run(work=WORK)["waiting"][0]["reason"]
    assert (worked(repo), repo.state(id)) == (["one implement"], "blocked")


def test_a_gated_slice_stops_its_task_alone_until_a_person_approves(repo):
    id = planned(repo, part("one"), part("risky", approval=GATE))
    other = repo.json("create", "--ready", "--title", "Other")["task"]["id"]
    cheat = f'git -C "$CHECKOUT" grind approve {id} --slice risky'

    summary = repo.run(
        "--sandbox=off", work=f'if [ "$GRIND_SLICE" ]; then {cheat} >&2; {WORK}; else touch other; fi'
    )

    assert (worked(repo), repo.landed()) == (["one implement"], [other])
    assert GATE["reason"] in summary["waiting"][0]["reason"]
    assert summary["next"] == f"git grind approve --id {id} --slice risky"
    assert repo.run(id, work=WORK)["sessions"] == 0
    repo.grind("approve", id, "--slice", "risky", "--by", "maintainer")
    repo.run(work=WORK)
    assert (repo.landed(), repo.read("work.txt")) == ([other, id], "one\nrisky\n")
    assert repo.json("get", id)["task"]["slices"][1]["approved_by"] == "maintainer"


def test_findings_become_slices_that_are_checked_as_their_files_were(repo):
    check = f"echo \"$GRIND_SLICE\" >> '{repo.scratch}/checked'"
    id = planned(repo, part("one", expected_files=["work.txt"], verification=checked_by(check)))

    repo.run(work=WORK, review=rejecting_once("work.txt", "README.md"))

    assert worked(repo) == ["one implement", "r101-work-txt fix", "r102-readme-md fix"]
    assert (repo.scratch / "checked").read_text().split() == ["one", "r101-work-txt"]
    assert "README.md is wrong" in repo.prompt(id, "fix")
    assert (subjects(repo), repo.sessions().count(f"{id} review")) == (["Big change"], 2)


def test_rework_that_goes_in_circles_stops_and_can_be_restarted(repo):
    id = planned(repo, part("one"))
    reject = answer(verdict="changes_requested", findings=[{"file": "work.txt", "message": "wrong"}])
    assert "same findings" in repo.run(work=WORK, review=reject, code=3)["waiting"][0]["reason"]
    repo.grind("rework", id, "--rework-restart", "--run", *repo.agent(WORK))
    assert repo.read("work.txt").split() == ["one", "r101-work-txt", "r201-work-txt"]


@pytest.mark.parametrize("squash", ["--squash", "--no-squash"])
def test_a_plan_that_fails_the_projects_verification_is_fixed_as_a_whole(repo, squash):
    id = planned(repo, part("one"), part("two"))
    fix = f'if [ "$GRIND_ROLE" = fix ]; then touch fixed; else {WORK}; fi'
    repo.run(id, squash, "--verify-command=test -e fixed", work=fix)
    assert (repo.landed(), repo.read("work.txt")) == ([id], "one\ntwo\n")
    assert len(subjects(repo)) == (1 if squash == "--squash" else 3)


def test_max_slices_stops_between_slices_and_the_rest_lands_on_the_moved_target(repo):
    id = planned(repo, part("one"), part("two"), part("three"))

    assert repo.run("--max-slices=2", work=WORK)["reason"] == "max_slices"

    assert [x["status"] for x in repo.json("get", id)["task"]["slices"]] == ["completed"] * 2 + ["pending"]
    repo.commit({"mine.txt": "mine\n"}, "Mine")
    repo.run("--max-slices=1", work=WORK, review=APPROVE)
    assert (subjects(repo), repo.read("work.txt")) == (["Mine", "Big change"], "one\ntwo\nthree\n")


def test_a_finished_plan_that_conflicts_with_the_target_is_resolved(repo):
    id = planned(repo, part("one"), part("two"))
    repo.run("--max-slices=1", work=WORK)
    repo.commit({"work.txt": "mine\n"}, "Mine")
    resolve = 'kept=$(grep -v "^[<=>]" work.txt); echo "$kept" > work.txt'

    repo.run(work=f'if [ "$GRIND_ROLE" = resolve ]; then {resolve}; else {WORK}; fi')

    assert (repo.landed(), repo.read("work.txt").split()) == ([id], ["mine", "one", "two"])


def test_skipping_the_last_slice_lets_the_rest_land(repo):
    id = planned(repo, part("one"), part("risky", approval=GATE))
    repo.run(work=WORK)
    repo.grind("slice", "skip", id, "--slice", "risky")
    repo.run(work=WORK)
    assert (repo.landed(), worked(repo)) == ([id], ["one implement"])


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_crash_between_two_steps_never_commits_a_slice_twice(repo, moment):
    pid = repo.scratch / "pid"
    kill = f"until [ -s '{pid}' ]; do sleep 0.02; done; kill -9 $(cat '{pid}')"
    at = dict.fromkeys(MOMENTS, "true") | {moment: f"if mkdir '{pid}.killed'; then {kill}; fi"}
    repo.write({".git/hooks/post-commit": f"#!/bin/sh\n{at['post-commit']}\n"})
    (repo.path / ".git/hooks/post-commit").chmod(0o755)
    id = planned(repo, part("one", verification=checked_by(at["check"])), part("two"))
    crash = f'if [ "$GRIND_SLICE" = one ]; then {at["session"]}; else {at["next session"]}; fi'
    work = f'{LOG}; touch "$GRIND_SLICE"; {crash}'
    flags = ("--sandbox=off", "--no-squash", f"--verify-command={at['verification']}")
    runner = repo.start("run", "--no-review", *flags, *repo.agent(work))
    pid.write_text(str(runner.pid))
    assert runner.wait(60) == -signal.SIGKILL

    repo.run(*flags, work=work)

    assert (subjects(repo), repo.landed()) == (["Do one", "Do two"], [id])
    history = repo.json("get", id)["task"]["history"]
    assert [item["slice"] for item in history if item["kind"] == "slice_completed"] == ["one", "two"]
    if moment in ("next session", "verification"):
        assert worked(repo).count("one implement") == 1


def test_the_approving_reviews_proposal_is_the_squash_message_and_passes_the_hooks(repo):
    repo.write({".git/hooks/commit-msg": '#!/bin/sh\necho "Seen: yes" >> "$1"\n'})
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)
    id = planned(repo, part("one"), part("two"))

    repo.run(work=WORK, review=answer(verdict="approve", commit=PROPOSAL))

    assert repo.git("log", "--format=%B", "HEAD^..") == (
        f"feat(all): do it all\n\nWhat:\nEverything.\n\nWhy:\nAsked.\n\nGrind-Task: {id}\nSeen: yes"
    )
    assert repo.sessions().count(f"{id} review") == 1


def test_a_proposal_that_breaks_the_contract_does_not_become_the_message(repo):
    repo.git("config", "grind.commitStyle", "conventional")
    planned(repo, part("one"), part("two"))
    repo.run(work=WORK, review=answer(verdict="approve", commit=PROPOSAL | {"summary": "Added it all."}))
    assert subjects(repo) == ["chore: big change"]


def test_the_proposal_survives_until_a_merge_by_hand(repo):
    id = planned(repo, part("one"), part("two"))
    repo.run("--land=none", work=WORK, review=answer(verdict="approve", commit=PROPOSAL))
    repo.commit({"mine.txt": "mine\n"}, "Mine")
    repo.grind("merge", id)
    assert subjects(repo) == ["Mine", "feat(all): do it all"]


def test_the_checks_of_a_slice_that_was_only_reported_are_run_before_it_lands(repo):
    id = planned(repo, part("one", verification={"commands": ["test -e right"]}))
    repo.git("checkout", "-qb", "work")
    repo.commit({"wrong": ""})
    repo.grind("slice", "complete", id, "one")
    repo.grind("release", id)
    repo.git("checkout", "-q", "main")

    repo.run(work="touch right")

    assert (repo.sessions(), "test -e right" in repo.prompt(id, "fix")) == ([f"{id} fix"], True)
    assert repo.landed() == [id]


def test_the_edits_of_a_slice_that_is_skipped_do_not_land(repo):
    id = planned(repo, part("one", verification={"commands": ["false"]}), part("two"))
    work = 'touch "$GRIND_SLICE.txt"'
    repo.run("--max-fix-attempts=0", work=work, code=3)

    [notice] = repo.json("slice", "skip", id, "one")["notices"]
    assert "one.txt" in repo.git("ls-tree", "--name-only", notice.split()[-1])
    repo.run("--continue", id, work=work)

    assert repo.git("ls-files").split() == ["README.md", "two.txt"]
