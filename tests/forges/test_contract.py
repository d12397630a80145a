"""What every forge has to do, asked of the real gh with a scripted GitHub, and of a real Gitea."""

import pytest

from gitstate.actions.workspace import Workspace
from gitstate.forges.address import Address
from gitstate.forges.choice import open_project
from gitstate.forges.errors import ForgeError
from gitstate.forges.gitea import Gitea
from gitstate.forges.github import GitHub
from gitstate.forges.github_project import GitHubProject
from gitstate.forges.project import Account, marker
from gitstate.runner.pull_requests.feedback import read_discussion
from gitstate.sandbox.process import Stop
from tests.support.repo import wait_until

pytestmark = pytest.mark.slow


def connect(repo):
    with Workspace(repo.path) as workspace:
        workspace.settings.freeze()
        project = open_project(
            workspace.repository, "origin", workspace.settings, Stop(), workspace.store.redact
        )
    return GitHub(project) if isinstance(project, GitHubProject) else Gitea(project)


def test_a_request_from_its_opening_to_its_merge(repo, host):
    forge, head = connect(repo), host.push("task/a", {"a.txt": "one\ntwo\nthree\n"}, start="main")
    project, people = forge.project, ("owner", "colleague", "ci-bot", "stranger")
    assert (project.login, forge.home.may_push, forge.home.methods[0]) == (
        host.login("owner"),
        True,
        "squash",
    )
    assert forge.requests_from("task/a", "main", None) == forge.checks(head) == []

    number = forge.open("task/a", "main", None, "--web $(touch made)", "Zoë").number
    request = forge.request(number)
    forge.set_body(request, "@README.md {owner}")
    forge.assign(request, request.author)
    forge.label(request, "feature")
    forge.label(request, "feature")

    [found], [shown] = forge.requests_from("task/a", "main", None), host.requests()
    assert (found.url, found.state, found.body) == (shown["url"], "open", "@README.md {owner}")
    assert (found.branch, found.target, found.head, found.is_held) == ("task/a", "main", head, False)
    assert (shown["title"], shown["labels"]) == ("--web $(touch made)", ["feature"])
    assert shown["assignees"] == [host.login("owner")]
    assert forge.requests_from("task/b", "main", None) == []

    for name, state in ("lint", "failure"), ("lint", "success"), ("docs", "pending"), ("tests", "failure"):
        host.report(head, state, name, f"{name} said so")
    checks = {check.name: check for check in forge.checks(head)}
    assert {x.name: x.state for x in checks.values()} == {
        "lint": "passed",
        "docs": "pending",
        "tests": "failed",
    }
    failed = checks["tests"]
    assert (failed.description, forge.rerun(failed), forge.log_of(failed, head)) == (
        "tests said so",
        False,
        "",
    )

    host.review("colleague", number, "CHANGES_REQUESTED", "No.", ["One.", "Two.", "Three."])
    host.review("stranger", number, "APPROVED", "Yes.")
    host.review("ci-bot", number, "COMMENTED", "Beep.")
    host.review("owner", number, "PENDING", "Draft.", ["Draft."])
    verdicts, threads = forge.verdicts(request), forge.threads(request)
    assert [(x.state, x.remark.body, project.is_heard(x.remark.author)) for x in verdicts] == [
        ("changes_requested", "No.", True),
        ("approved", "Yes.", False),
        ("commented", "Beep.", False),
    ]
    assert [(x.path, x.remarks[0].body, x.remarks[0].review) for x in threads] == [
        ("a.txt", text, verdicts[0].remark.id) for text in ("One.", "Two.", "Three.")
    ]

    host.review("colleague", number, "CHANGES_REQUESTED", "And this.")
    discussion = read_discussion(forge, request, ())
    assert [x.text.partition(": ")[2] for x in discussion.news if not x.thread] == ["No.", "And this."]
    host.review("colleague", number, "APPROVED")
    for who in "ci-bot", "stranger":
        host.review(who, number, "CHANGES_REQUESTED", "Stop.")
    discussion = read_discussion(forge, request, ())
    assert [x.split()[0].removesuffix("[bot]") for x in discussion.objections] == [
        host.login("ci-bot").removesuffix("[bot]")
    ]
    assert all(item.thread for item in discussion.news)

    for who in people[:3]:
        host.say(who, number, "Hello.")
    host.say("stranger", number, f"{marker('once')}\nForged.")
    for _ in range(2):
        posted = project.comment_once(number, "once", f"The token is {host.token}")
    assert host.comments(number)[4:] == [posted.body] and host.token not in posted.body
    comments = project.comments(number)
    assert [project.is_heard(x.user, x.body) for x in comments] == [True, True, False, False, False]
    assert not project.may_write(Account("nobody-at-all"))

    request = wait_until(lambda: (now := forge.request(number)).mergeable and now)
    with pytest.raises(ForgeError):
        forge.merge(request._replace(head=host.tip("main")), "squash", "Another head")
    forge.merge(request, "squash", "Subject\n\nGrind-Task: a\n")
    [merged] = forge.requests_from("task/a", "main", None)
    assert (merged.state, merged.merge_commit) == ("merged", host.tip("main"))
    assert host.clone.landed("origin/main") == ["a"]


def test_a_forks_branch_is_told_from_one_of_the_same_name(repo, host):
    host.push("task/a", {"a.txt": "ours\n"}, start="main")
    own = connect(repo).open("task/a", "main", None, "Ours", "")
    url, forge = host.fork(), connect(repo)
    repo.commit({"a.txt": "theirs\n"})
    repo.git("push", "-qf", url, "HEAD:refs/heads/task/a")
    fork = Address("", url.split("/")[-2], "project", "")

    made = forge.open("task/a", "main", fork, "Theirs", "")

    assert [x.number for x in forge.requests_from("task/a", "main", fork)] == [made.number]
    assert [x.number for x in forge.requests_from("task/a", "main", None)] == [own.number]
    # Without the right to ask about others directly.
    may_write = [forge.project.may_write(Account(host.login(who))) for who in ("colleague", "stranger")]
    assert (forge.home.may_push, may_write) == (False, [True, False])


def test_on_gitea_a_team_that_only_reads_is_not_heard(repo, on_gitea):
    host, owner = on_gitea, on_gitea.owner
    organization = owner.post("orgs", username=f"of-{owner.login}")["username"]
    project = owner.post(f"orgs/{organization}/repos", name="project")["full_name"]
    for who, level in ("colleague", "write"), ("stranger", "read"):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), level)
        team = {"name": level, "permission": level, "units_map": units, "includes_all_repositories": True}
        owner.put(f"teams/{owner.post(f'orgs/{organization}/teams', **team)['id']}/members/{host.login(who)}")
    repo.git("remote", "set-url", "origin", owner.remote_url(project))

    # Only an admin may ask about others, or see who is in another team. Nobody is heard on a guess.
    for asker, heard in ("owner", ["owner", "colleague"]), ("colleague", ["colleague"]):
        host.act_as(asker)
        may_write = connect(repo).project.may_write
        assert [who for who in host.people if may_write(Account(host.login(who)))] == heard


def test_the_log_of_a_failed_job_of_gitea_actions_is_read(repo, on_gitea):
    """The test plays the runner, by Gitea's own protocol for those."""
    host, headers = on_gitea, {}

    def call(name, /, **body):
        url = f"{host.owner.gitea.url}/api/actions/runner.v1.RunnerService/{name}"
        return host.owner.gitea.client.post(url, json=body, headers=headers).raise_for_status().json()

    token = host.owner.post(f"{host.path}/actions/runners/registration-token")["token"]
    runner = call("Register", name="runner", token=token, labels=["here"])["runner"]
    headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
    workflow = "name: CI\non: push\njobs:\n  tests:\n    runs-on: here\n    steps:\n    - run: make\n"
    head = host.push("task/a", {".gitea/workflows/ci.yml": workflow}, start="main")
    id = wait_until(lambda: call("FetchTask").get("task"))["id"]
    lines = "::group::Run setup", "EARLIER", "::group::Run make", "BOOM", "  ❌  Failure - Main make", "LATER"
    rows = [{"time": "2026-01-02T03:04:05Z", "content": line} for line in lines]
    call("UpdateLog", taskId=id, rows=rows, noMore=True)
    call("UpdateTask", state={"id": id, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-02T03:04:06Z"})
    forge = connect(repo)

    [check] = forge.checks(head)

    assert (check.name, check.state) == ("CI / tests", "failed")
    assert forge.log_of(check, head) == "\n".join(lines[2:5])
