"""What a person drops or reverts does not come back through a pull request."""

import pytest

pytestmark = pytest.mark.slow


def force(host, branch, commit):
    host.clone.git("push", "-q", "origin", f"{commit}:refs/heads/spare-{commit}")
    host.server.git("update-ref", f"refs/heads/{branch}", commit)


def test_a_commit_dropped_from_the_target_is_not_merged_with_the_request(repo, on_github):
    host, start = on_github, on_github.tip("main")
    dropped = host.push("main", {"secret.txt": "secret\n"})
    repo.run()
    host.report(tip := host.tip("task/a"), "success")
    force(host, "main", start)

    assert "was dropped from main" in repo.run("--auto-merge", code=1)["message"]
    assert (host.tip("main"), host.tip("task/a")) == (start, tip)

    host.clone.git("rebase", "-q", "--onto", start, dropped, tip)
    force(host, "task/a", host.clone.git("rev-parse", "HEAD"))
    repo.run(work="false")
    assert host.shown("task/a") == ["a.txt"]


def test_a_commit_that_was_reverted_and_then_dropped_is_not_pushed_again(repo, on_github):
    host = on_github
    repo.run("--no-squash")
    first = host.tip("task/a")
    host.push("task/a", {"a.txt": "secret\n"})
    repo.run("--no-squash")
    host.push("task/a", {"a.txt": "done\n"})
    repo.run("--no-squash")
    force(host, "task/a", first)
    host.say("colleague", 1, "/grind Say fixed.")

    repo.run("--no-squash", work="echo fixed >> a.txt")

    assert host.show("task/a", "a.txt") == "done\nfixed"
    assert "secret" not in host.clone.git("log", "-p", "origin/task/a")


def test_updating_the_branch_does_not_undo_a_revert_on_the_target(repo, on_github):
    host = on_github
    repo.run()
    mistake = host.push("main", {"README.md": "A mistake.\n"})
    host.push("main", {"README.md": "A project.\n", "a.txt": "a conflict\n"})
    host.clone.git("checkout", "-q", "--detach", host.tip("task/a"))
    host.clone.git("merge", "-q", "--no-edit", mistake)
    theirs = host.clone.commit({"theirs.txt": "theirs\n"})
    host.clone.git("push", "-q", "origin", "HEAD:refs/heads/spare")

    # Their push arrives while a session brings the work up to date.
    push = f"git --git-dir='{host.server.bare}' update-ref refs/heads/task/a {theirs}"
    repo.run("--sandbox=off", work=f"echo both > a.txt; {push}")

    assert host.shown("task/a") == ["a.txt", "theirs.txt"]
