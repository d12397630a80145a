"""An outside agent or a person goes on with a task, led by its output."""

import shlex

from tests.support.repo import Repo, queue

REJECT = (
    """echo '{"verdict": "changes_requested", "findings": [{"file": "a.txt", "message": "Say fixed."}]}'"""
)


def follow(repo, command):
    return repo.json(*shlex.split(command)[2:])


def test_a_fix_to_a_runners_work_is_made_on_that_work(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--no-auto-rework", review=REJECT)
    repo.grind("rework", "a")

    claimed = repo.json("next", "--claim")

    assert claimed["commands"] == ["git grind workspace prepare --id a"]
    assert "workspace prepare" in repo.grind("verified", "a", code=1).stderr
    prepared = follow(repo, claimed["commands"][0])
    worktree = Repo(prepared["task"]["worktree"])
    assert (worktree.read("a.txt"), str(worktree.path) in prepared["message"]) == ("done\n", True)
    worktree.commit({"a.txt": "fixed\n"})
    reviewing = follow(repo, prepared["commands"][0])
    follow(repo, reviewing["commands"][0])
    repo.grind("merge", "a")
    assert repo.read("a.txt") == "fixed\n"


def test_an_interrupted_sessions_edits_are_offered(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("a", work="""echo half > half.txt; echo '{"blocked": "which way?"}'""")
    repo.grind("unblocked", "a", "--reason=That way.")

    claimed = repo.json("claim", "a")

    worktree = follow(repo, claimed["commands"][0])["task"]["worktree"]
    assert Repo(worktree).read("half.txt") == "half\n"
    assert "workspace" not in repo.json("claim", "b")["message"]


def test_cleared_work_on_the_target_itself_is_not_voided_by_the_next_commit(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.grind("claim", "a")
    own = repo.commit({"a.txt": "done\n"})
    repo.grind("implemented", "a", "--agent-review")

    approved = repo.json("implementation", "review", "agent", "approved", "a")
    repo.commit({"other.txt": "unrelated\n"})

    assert approved["message"] == "It is on main already. Report that."
    landing = repo.json("get", "a")["task"]["landing"]
    assert (landing["commit"], landing.get("bypassed", [])) == (own, [])
