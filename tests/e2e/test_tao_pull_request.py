"""tao's variable for pull requests, with the real gh against a scripted GitHub."""

import pytest

pytestmark = pytest.mark.slow


def test_tao_pull_request_opens_a_request_and_leaves_the_target_alone(repo, on_github, monkeypatch):
    repo.git("config", "--unset", "grind.land")
    monkeypatch.setenv("TAO_PULL_REQUEST", "true")
    start = repo.git("rev-parse", "main")

    repo.run()

    [request] = on_github.requests()
    assert on_github.shown(request["branch"]) == ["a.txt"]
    assert on_github.tip("main") == repo.git("rev-parse", "main") == start
