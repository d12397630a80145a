"""People at work on a repository's issues, in the same words for GitHub and for Gitea.

The owner and the colleague may write. The stranger may not.
"""

import os
import time

import pytest

from tests.support import github as scripted
from tests.support.github_issues import GitHubIssues
from tests.support.repo import wait_until

LABEL = "grind"


class Tracker:
    def queue(self, title, body="", *labels, by="owner"):
        """An issue that the owner has labelled."""
        number = self.open(title, body, by=by)
        for label in (LABEL, *labels):
            self.label(number, label)
        return number

    def next_second(self):
        """Waits until what happens next is later than what came before, by the forge's clock."""


class OnGitHub(Tracker):
    def __init__(self, github):
        self.github, self.issues = github, GitHubIssues(github)
        github.permissions |= {"colleague": "write", "helper-bot": "write"}

    def open(self, title, body="", by="owner"):
        return self.issues.open(by, title, body)

    def label(self, number, name=LABEL, by="owner"):
        self.issues.label(by, number, name)

    def unlabel(self, number, name=LABEL):
        self.issues.unlabel("owner", number, name)

    def edit(self, number, by="owner", **changes):
        self.issues.edit(by, number, **changes)

    def delete(self, number):
        del self.issues.issues[number]

    def say(self, number, text, by="owner"):
        self.github.say(number, text, by)

    def comments(self, number):
        return [x["body"] for x in self.github.comments if x["number"] == number]

    def state(self, number):
        return self.issues.issues[number]["state"]

    def url(self, number):
        return f"{scripted.URL}/issues/{number}"


class OnGitea(Tracker):
    def __init__(self, gitea):
        self.gitea = gitea
        self.users = {name: gitea.user(name) for name in ("owner", "colleague", "stranger")}
        self.owner = self.users["owner"]
        self.project = self.owner.create_project()
        self.owner.add_collaborator(self.project, self.users["colleague"])
        self.path = f"repos/{self.project}/issues"
        self._labels = {}

    def open(self, title, body="", by="owner"):
        return self.users[by].post(self.path, title=title, body=body)["number"]

    def label(self, number, name=LABEL, by="owner"):
        if name not in self._labels:
            made = self.owner.post(f"repos/{self.project}/labels", name=name, color="#ededed")
            self._labels[name] = made["id"]
        self.users[by].post(f"{self.path}/{number}/labels", labels=[self._labels[name]])

    def unlabel(self, number, name=LABEL):
        self.owner.delete(f"{self.path}/{number}/labels/{self._labels[name]}")

    def edit(self, number, by="owner", **changes):
        self.users[by].patch(f"{self.path}/{number}", **changes)

    def delete(self, number):
        self.owner.delete(f"{self.path}/{number}")

    def say(self, number, text, by="owner"):
        self.users[by].post(f"{self.path}/{number}/comments", body=text)

    def comments(self, number):
        return [x["body"] for x in self.owner.every(f"{self.path}/{number}/comments")]

    def state(self, number):
        return self.owner.get(f"{self.path}/{number}")["state"]

    def url(self, number):
        return f"{self.gitea.url}/{self.project}/issues/{number}"

    def next_second(self):
        now = int(time.time())
        wait_until(lambda: int(time.time()) > now)


@pytest.fixture
def on_gitea(gitea, repo, monkeypatch):
    tracker = OnGitea(gitea)
    repo.git("remote", "add", "origin", tracker.owner.remote_url(tracker.project))
    repo.git("config", "--global", "grind.forge", "gitea")
    monkeypatch.setenv("GITEA_TOKEN", tracker.owner.token)
    return tracker


@pytest.fixture
def on_github(repo, monkeypatch):
    bare = repo.scratch / "hosted.git"
    repo.git("init", "-q", "--bare", bare)
    repo.git("remote", "add", "origin", bare)
    with scripted.GitHub(bare) as github:
        for name, value in (github.environment(repo.scratch) | {"GH_REPO": scripted.PROJECT}).items():
            monkeypatch.setitem(os.environ, name, value)
        yield OnGitHub(github)


@pytest.fixture(params=["on_github", "on_gitea"])
def tracker(request):
    return request.getfixturevalue(request.param)
