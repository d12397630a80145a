"""Reports on work that is done outside a run."""

import shlex

import pytest

from tests.actions.calls import create, log_tips
from tests.support.repo import Repo, queue

AGENT_YES = "implementation", "review", "agent", "approved"
AGENT_NO = "implementation", "review", "agent", "rejected", "--finding=a.txt:3=wrong"
HUMAN_NO = "implementation", "review", "human", "rejected", "--reason=Not like that."


@pytest.fixture
def work(repo, tmp_path):
    """A worktree on the branch `work`, for the task `a`."""
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.git("worktree", "add", "-qb", "work", tmp_path / "work")
    return Repo(tmp_path / "work")


def report(repo, *words):
    return repo.json(*words, "--id=a")["state"]


def implemented(work, *flags):
    work.commit({"a.txt": "one\n"})
    return work.json("implemented", "a", *flags)


def refusal(repo, *words, code=1):
    before = log_tips(repo)
    result = repo.grind(*words, code=code)
    assert (result.stdout, log_tips(repo)) == ("", before)
    return result.stderr


def test_with_no_gates_the_path_is_specify_implement_commit_merge(repo):
    id = create(repo)
    states = [repo.state(id), repo.json("specified", id, "--plan=Just do it")["state"]]
    repo.git("checkout", "-qb", "work")
    repo.write({"file": "text\n"})
    states.append(repo.json("implemented", id)["state"])
    repo.commit({"file": "text\n"})
    states.append(repo.json("committed", id)["state"])
    repo.git("checkout", "-qB", "main")
    states.append(repo.json("merged", id, "--target=main")["state"])

    assert states == ["specify", "implement", "commit", "merge", "completed"]


@pytest.mark.parametrize(
    "words",
    [("specified", "--plan=p"), ("verified",), AGENT_YES, ("committed",), ("merged",)],
    ids=lambda words: words[0],
)
def test_a_report_in_the_wrong_state_is_refused_with_the_commands_accepted_and_stores_nothing(work, words):
    (offered,) = work.json("get", "a")["commands"]

    assert offered in refusal(work, *words, "a")


def test_an_approval_in_the_wrong_state_is_refused_in_a_persons_words_and_stores_nothing(work):
    assert "nothing to approve. Next: git grind get --id a" in refusal(work, "approve", "a")


def test_every_gate_flag_is_kept(work):
    suffixes = "auto-fix", "auto-fix-max-rounds=2", "auto-fix-use-subagent"
    flags = [f"--{gate}-{suffix}" for gate in ("agent-review", "human-review") for suffix in suffixes]
    flags += "--agent-review", "--agent-review-use-subagent", "--human-review"
    checks = "unit", "integration", "end-to-end", "linters"
    gate = {"max_rounds": 2, "fix_in_subagent": True}

    plan = work.json("specified", "--id", create(work), "--plan=p", *flags)
    change = implemented(
        work,
        *(f"--worktree={work.path}", "--branch=work", *flags),
        *(f"--{check}" for check in checks),
        *(f"--verification-{suffix}" for suffix in suffixes),
    )

    assert plan["task"]["gates"] == {
        "agent_spec_review": gate | {"use_subagent": True},
        "human_spec_review": gate,
    }
    assert ("subagent" in plan["message"], plan["instruction"]["action"]) == (True, "dispatch")
    assert change["task"]["gates"] == {
        "verification": gate | {"checks": list(checks)},
        "agent_review": gate | {"use_subagent": True},
        "human_review": gate,
    }
    assert report(work, "verified", *(f"--{check}=ok" for check in checks)) == "automated_review"


@pytest.mark.parametrize(
    "flag", ["--agent-review-auto-fix", "--human-review-auto-fix-max-rounds=2", "--verification-auto-fix"]
)
def test_options_for_a_gate_that_is_off_are_refused(work, flag):
    assert "need" in refusal(work, "implemented", "a", flag)


def test_a_place_that_is_not_there_is_refused(work, tmp_path):
    other = Repo.create(tmp_path / "other")

    assert "not a worktree" in refusal(work, "implemented", "a", f"--worktree={other.path}")
    assert "no branch" in refusal(work, "implemented", "a", "--branch=absent")


@pytest.mark.parametrize("results", [(), ("--unit=ok",), ("--unit=ok", "--linters=ok", "--integration=ok")])
def test_verified_reports_exactly_the_declared_checks(work, results):
    implemented(work, "--unit", "--linters")

    assert "--unit ok|error --linters ok|error" in refusal(work, "verified", "a", *results)


def test_a_person_cannot_approve_a_plan_before_the_agent_and_a_new_plan_keeps_the_gates(repo):
    id = create(repo)
    repo.grind("specified", id, "--plan=first", "--agent-review", "--human-review")

    assert "agent approved" in refusal(repo, "specification", "review", "human", "approved", id)
    repo.grind("specification", "review", "agent", "approved", id, "--comment=fine")
    repo.grind("specification", "review", "human", "rejected", id, "--reason=too vague")

    assert "specification review agent approved" in repo.json("specified", id, "--plan=second")["commands"][0]


def test_the_cap_on_a_plans_reviews_is_enforced(repo):
    id = create(repo)
    repo.grind("specified", id, "--plan=p", "--agent-review", "--agent-review-auto-fix-max-rounds=0")

    rejected = repo.json("specification", "review", "agent", "rejected", id, "--finding=plan=vague")

    assert rejected["state"] == "blocked"
    assert repo.json("unblocked", id, "--reason=again", "--rounds=1")["state"] == "specify"


def test_unblocking_a_review_budget_needs_rounds_and_dispatches_a_fix(work):
    flags = "--agent-review", "--agent-review-auto-fix", "--agent-review-auto-fix-max-rounds=0"
    implemented(work, "--unit", *flags)
    report(work, "verified", "--unit=ok")

    assert report(work, *AGENT_NO) == "blocked"
    assert "--rounds" in refusal(work, "unblocked", "a", "--reason=again")
    task = work.json("unblocked", "a", "--reason=again", "--rounds=1")

    assert task["instruction"] == {"state": "fix_automated_review_findings", "action": "dispatch"}
    assert "a.txt:3: wrong" in task["message"]


def test_an_escalation_is_no_budget_block_whatever_its_stage_is_called(work):
    implemented(work, "--unit")

    assert report(work, "escalated", "--stage=verification", "--reason=no network") == "blocked"

    assert "--rounds" in refusal(work, "unblocked", "a", "--reason=back", "--rounds=1")
    assert report(work, "unblocked", "--reason=back") == "verify"


def test_with_auto_fix_off_a_task_waits_for_a_persons_word_and_the_loop_still_ends(work):
    implemented(work, "--unit")

    waiting = work.json("verified", "a", "--unit=error")

    assert waiting["instruction"] == {"state": "fix_verification_failure", "action": "wait"}
    assert work.json("rework", "a")["instruction"]["action"] == "dispatch"
    assert [report(work, "verified", "--unit=error") for _ in range(3)][-1] == "blocked"


def test_a_fix_after_a_persons_rejection_is_reviewed_by_the_agent_again(work):
    implemented(work, "--unit", "--agent-review", "--human-review")
    for words in (("verified", "--unit=ok"), AGENT_YES, HUMAN_NO):
        report(work, *words)

    work.commit({"a.txt": "two\n"})

    assert report(work, "verified", "--unit=ok") == "automated_review"


def test_a_review_gate_with_no_checks_can_be_fixed_and_reviewed_again(work):
    implemented(work, "--agent-review", "--agent-review-auto-fix")
    (offered,) = work.json(*AGENT_NO, "a")["commands"]

    work.commit({"a.txt": "two\n"})

    assert work.json(*shlex.split(offered)[2:])["state"] == "automated_review"


def test_committed_is_refused_until_all_of_the_work_is_committed(work):
    work.write({"a.txt": "one\n", "b.txt": "two\n"})
    assert report(work, "implemented") == "commit"
    assert "not committed" in refusal(work, "committed", "a")
    work.commit({"a.txt": "one\n"})
    assert "not committed" in refusal(work, "committed", "a")

    work.commit({"b.txt": "two\n"})

    assert report(work, "committed") == "merge"


def test_committing_something_other_than_what_was_verified_voids_the_evidence(work):
    work.write({"a.txt": "one\n"})
    report(work, "implemented", "--unit")
    assert report(work, "verified", "--unit=ok") == "commit"

    work.commit({"a.txt": "two\n"})

    work.grind("committed", "a", code=1)
    assert work.state("a") == "verify"


def test_a_clean_rebase_keeps_the_approvals_and_an_amend_voids_them(repo, work):
    implemented(work, "--agent-review", "--human-review")
    report(work, *AGENT_YES)
    report(work, "approve")

    repo.commit({"other": "text\n"})
    work.git("rebase", "-q", "main")
    assert work.state("a") == "merge"
    work.write({"a.txt": "one \n"})
    work.git("commit", "-qa", "--amend", "--no-edit")
    assert work.state("a") == "automated_review"


def test_merged_is_refused_until_git_shows_it(repo, work):
    implemented(work)

    assert "not on main" in refusal(repo, "merged", "a", "--target=main")
    assert "own branch" in refusal(repo, "merged", "a", "--target=work")
    assert "no branch" in refusal(repo, "merged", "a", "--target=absent")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "work")
    assert report(repo, "merged", "--target=main") == "completed"


def test_a_branch_with_no_commits_is_not_completed_although_it_is_an_ancestor(repo, work):
    report(work, "implemented")

    repo.commit({"other": "text\n"})
    assert repo.state("a") == "commit"
    work.git("merge", "-q", "main")

    assert repo.state("a") == "commit"
    repo.grind("merged", "a", code=1)


@pytest.mark.parametrize("how", ["merge --squash", "cherry-pick"])
def test_a_branch_merged_from_a_clone_without_grind_and_then_deleted_reads_as_completed(repo, work, how):
    work.commit({"first.txt": "text\n"})
    implemented(work)
    other = repo.clone(repo.path.with_name("other"))
    other.commit({"unrelated": "text\n"})
    other.git(*how.split(), "origin/work" if how == "merge --squash" else "main..origin/work")
    other.git("commit", "--allow-empty", "-qm", "Merge the pull request")

    repo.git("pull", "-q", "--ff-only", other.path, "main")
    repo.git("worktree", "remove", work.path)
    repo.git("branch", "-D", "work")

    assert repo.state("a") == "completed"


def test_a_merge_past_a_closed_gate_completes_the_task_and_says_so(repo, work):
    implemented(work, "--unit", "--human-review")

    repo.git("merge", "-q", "work")

    assert repo.json("get", "a")["task"]["landing"]["bypassed"] == ["verification", "human_review"]
    assert "Bypassed: verification, human_review" in repo.git("notes", "--ref=grind", "show")


def test_runners_keep_off_reported_work_and_never_rely_on_a_reported_pass(repo, work):
    implemented(work, "--unit")
    assert report(work, "verified", "--unit=ok") == "merge"
    flags = "--verify-command=! test -e a.txt", "--max-fix-attempts=0"

    repo.run(*flags)
    assert (repo.landed(), repo.state("a")) == (["b"], "merge")
    repo.grind("release", "a")
    repo.run(*flags, code=None)

    assert (repo.landed(), repo.json("get", "a")["task"]["verification"]["passed"]) == (["b"], False)


def test_released_work_is_landed_by_a_runner_with_its_uncommitted_edits(repo, work):
    implemented(work)
    work.write({"more.txt": "not committed\n"})

    repo.grind("release", "a")
    repo.run("a")

    assert (repo.landed(), repo.sessions(), repo.read("more.txt")) == (["a"], [], "not committed\n")
    assert work.git("status", "--porcelain") == "?? more.txt"
