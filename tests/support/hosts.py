"""A hosted repository and the people on it, driven alike on the scripted GitHub and on a real Gitea.

The people are `owner`, whose token git grind uses, `colleague` and `ci-bot`, who may write, and `stranger`.
"""

import json

import pytest

from tests.support import github as scripted
from tests.support.gitea import started
from tests.support.repo import Repo, queue, wait_until

_WRITERS = "colleague", "ci-bot"


class Host:
    """What both have. `clone` is a person's own clone, through which the branches are read."""

    def tip(self, branch):
        self.clone.git("fetch", "-qp")
        return self.clone.git("rev-parse", f"origin/{branch}")

    def show(self, branch, path):
        return self.clone.git("show", f"{self.tip(branch)}:{path}")

    def shown(self, branch):
        """The files in the pull request's diff."""
        return self.clone.git("diff", "--name-only", f"origin/main...{self.tip(branch)}").split()

    def push(self, branch, files, start=None):
        """A person's commit."""
        self.clone.git("checkout", "-q", "--detach", self.tip(start or branch))
        commit = self.clone.commit(files)
        self.clone.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def new_clone(self, path):
        """Another machine's."""
        clone = Repo(path)
        self.clone.git("clone", "-q", self.url, str(path))
        clone.git("config", "grind.land", "pull-request")
        return clone

    def _adopt(self, repo):
        repo.git("remote", "add", "origin", self.url)
        repo.git("config", "grind.land", "pull-request")
        repo.git("push", "-q", "origin", "main")
        self.clone = repo
        self.clone = self.new_clone(repo.path.with_name("elsewhere"))


class OnGitHub(Host):
    url, token = f"{scripted.URL}.git", scripted.TOKEN

    def __init__(self, repo, server):
        self.server = server
        server.permissions |= {"colleague": "write", "ci-bot[bot]": "write", "ci-bot": "write"}
        repo.git("init", "-q", "--bare", str(server.bare))
        server.git("config", "receive.denyNonFastForwards", "true")
        repo.git("config", "--global", f"url.{server.bare}.insteadOf", self.url)
        repo.git("config", "--global", "protocol.https.allow", "never")
        self._adopt(repo)

    def login(self, who):
        return f"{who}[bot]" if who.endswith("-bot") else who

    def requests(self):
        return [x | {"branch": x["headRefName"], "state": x["state"].lower()} for x in self.server.requests]

    def comments(self, number):
        return [x["body"] for x in self.server.comments if x["number"] == number]

    def say(self, who, number, body):
        self.server.say(number, body, self.login(who))

    def review(self, who, number, state, body="", threads=()):
        """`state` is APPROVED, CHANGES_REQUESTED, COMMENTED or PENDING. The threads are on a.txt."""
        review = self.server.remark(self.login(who), body, state=state)
        self.server.request(number)["reviews"].append(review)
        for text in threads:
            fields = {"pullRequestReview": review, "state": "PENDING" if state == "PENDING" else "SUBMITTED"}
            self.server.add_thread(number, self.server.remark(self.login(who), text, **fields))

    def report(self, commit, state, name="tests", description=""):
        """A commit status: success, failure or pending."""
        status = {"__typename": "StatusContext", "context": name, "description": description}
        others = [x for x in self.server.checks.get(commit, ()) if x.get("context") != name]
        self.server.checks[commit] = [*others, status | {"state": state.upper()}]

    def squash(self, number):
        self.server.squash(number, "Words of a person's own")

    def set_state(self, number, state):
        self.server.request(number)["state"] = state.upper()

    def fork(self):
        """Makes git grind's user one who may only read, and returns the URL of their fork."""
        url, bare = "https://github.com/forker/project.git", self.server.bare.with_name("fork.git")
        self.clone.git("clone", "-q", "--bare", str(self.server.bare), str(bare))
        self.clone.git("config", "--global", f"url.{bare}.insteadOf", url)
        self.server.forks["forker/project"], self.server.permissions["owner"] = bare, "read"
        return url


class OnGitea(Host):
    def __init__(self, repo, monkeypatch):
        self._monkeypatch = monkeypatch
        self.people = {who: started().user(who) for who in ("owner", "stranger", *_WRITERS)}
        self.owner = self.people["owner"]
        self.project = self.owner.create_project()
        self.path, self.url = f"repos/{self.project}", self.owner.remote_url(self.project)
        for who in _WRITERS:
            self.owner.add_collaborator(self.project, self.people[who])
        self.act_as("owner")
        repo.git("config", "--global", "grind.forge", "gitea")
        self._adopt(repo)
        wait_until(lambda: not self.owner.get(self.path)["empty"])

    def act_as(self, who):
        self.token = self.people[who].token
        self._monkeypatch.setenv("GITEA_TOKEN", self.token)

    def login(self, who):
        return self.people[who].login

    def requests(self):
        return [
            x
            | {
                "url": x["html_url"],
                "branch": x["head"]["label"],
                "state": "merged" if x["merged"] else x["state"],
                "labels": [label["name"] for label in x["labels"]],
                "assignees": [user["login"] for user in x["assignees"] or ()],
            }
            for x in self.owner.every(f"{self.path}/pulls", state="all", sort="oldest")
        ]

    def comments(self, number):
        return [x["body"] for x in self.owner.get(f"{self.path}/issues/{number}/comments")]

    def say(self, who, number, body):
        self.people[who].post(f"{self.path}/issues/{number}/comments", body=body)

    def review(self, who, number, state, body="", threads=()):
        event = {"CHANGES_REQUESTED": "REQUEST_CHANGES", "COMMENTED": "COMMENT"}.get(state, state)
        comments = [{"path": "a.txt", "new_position": n, "body": text} for n, text in enumerate(threads, 1)]
        self.people[who].post(
            f"{self.path}/pulls/{number}/reviews", event=event, body=body, comments=comments
        )

    def report(self, commit, state, name="tests", description=""):
        path = f"{self.path}/statuses/{commit}"
        self.people["ci-bot"].post(path, state=state, context=name, description=description)

    def squash(self, number, style="squash"):
        """It refuses while it is still checking the request."""
        words = {"Do": style, "MergeTitleField": "Words of a person's own", "MergeMessageField": "No more."}
        wait_until(lambda: not self.owner.post(f"{self.path}/pulls/{number}/merge", check=False, **words))

    def set_state(self, number, state):
        self.owner.patch(f"{self.path}/issues/{number}", state=state)

    def fork(self):
        self.act_as("stranger")
        forker = self.people["stranger"]
        return forker.remote_url(forker.post(f"{self.path}/forks")["full_name"])


@pytest.fixture
def on_github(repo, tmp_path, home, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    with scripted.GitHub(tmp_path / "host.git") as server:
        for name, value in server.environment(home).items():
            monkeypatch.setenv(name, value)
        yield OnGitHub(repo, server)


@pytest.fixture
def on_gitea(repo, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    return OnGitea(repo, monkeypatch)


@pytest.fixture(params=["github", "gitea"])
def host(request):
    """Each in turn. The repository has the task `a` in its queue."""
    return request.getfixturevalue(f"on_{request.param}")


def sorter(**kinds):
    """A script for the session that sorts threads: each gets the kind of the first word that it has."""
    program = (
        "import json, sys\n"
        "lines = [json.loads(x) for x in open(sys.argv[1]) if x.startswith('{\"thread_node_id')]\n"
        f"kind = lambda x: next(k for word, k in {json.dumps(kinds)}.items() if word in x['comments'])\n"
        "print(json.dumps({'threads': [x | {'kind': kind(x), 'rationale': 'why'} for x in lines]}))\n"
    )
    return f"python3 - \"$SCRATCH/$GRIND_TASK.review.prompt\" <<'END'\n{program}END"
