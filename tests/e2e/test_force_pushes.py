"""What a person drops does not come back through a pull request."""

import pytest

pytestmark = pytest.mark.slow


def force(host, branch, commit):
    host.clone.git("push", "-q", "origin", f"{commit}:refs/heads/spare-{commit}")
    host.server.git("update-ref", f"refs/heads/{branch}", commit)


def test_a_commit_dropped_from_the_target_is_not_merged_with_the_request(repo, on_github):
    host, start = on_github, on_github.tip("main")
    host.push("main", {"secret.txt": "secret\n"})
    repo.run()
    host.report(tip := host.tip("task/a"), "success")
    force(host, "main", start)

    assert "was dropped from main" in repo.run("--auto-merge", code=1)["message"]
    assert (host.tip("main"), host.tip("task/a")) == (start, tip)
