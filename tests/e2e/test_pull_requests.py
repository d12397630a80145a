"""`--land pull-request`, with the real gh against a scripted GitHub, and against a real Gitea."""

import json
import os
import signal

import pytest

from tests.support.github import URL, actor, refusal
from tests.support.hosts import sorter
from tests.support.plans import part, planned
from tests.support.repo import WRITE_A_FILE, queue, wait_until
from tests.support.tools import from_conda

pytestmark = pytest.mark.slow

FIRST = f"{URL}/pull/1"
PROPOSAL = {"type": "feat", "scope": "cli", "summary": "add a", "what": "A file.", "why": "It was missing."}
ANSWER = {"commit": PROPOSAL, "summary": "It is there now.", "concerns": ["It does not fix #9, @someone."]}
FEATURE = f"{WRITE_A_FILE}; echo '{json.dumps(ANSWER)}'"
REPLY = {"summary": "It says fixed.", "replies": [{"finding": 1, "text": "Reworded."}]}
FIX = f"echo fixed >> a.txt; echo '{json.dumps(REPLY)}'"
CHECK = "--verify-command=test -e a.txt && echo 2 passed, 1 skipped in 0.1s"


def test_a_request_is_opened_once_and_its_squash_releases_the_dependant(repo, on_github):
    host = on_github
    repo.commit({"TASKS.md": queue("a", "b", "c") + "  - **Blocked by**: a\n", "private.txt": "unpushed\n"})
    start = host.push("feature", {"theirs.txt": "theirs\n"}, start="main") and host.tip("main")
    host.push("feature-a", {"theirs.txt": "theirs\n"}, start="main")

    summary = repo.run(CHECK, "--commit-style=conventional", "--max-open-requests=1", work=FEATURE)

    [request] = host.requests()
    assert (request["title"], request["branch"]) == ("feat(cli): add a", "feature-a-2")
    assert (request["labels"], request["assignees"]) == (["feature"], ["owner"])
    for text in (
        "## Problem\n\n~~~~\nIt was missing.\n~~~~\n\n## Fix\n\n~~~~\nA file.\n~~~~",
        "## Summary\n\n~~~~\nIt is there now.\n~~~~",
        "## Concerns\n\n~~~~\n- It does not fix #9, @someone.\n~~~~",
        "passed (test -e a.txt && echo",
        "Tests: 2 ran, 1 skipped\n~~~~",
        "Sessions: 1\nUsage: ",
        "a.txt | 1 +",
    ):
        assert text in request["body"]
    assert request["body"].endswith("\n\nGrind-Task: a\n")
    assert (host.tip("main"), host.shown("feature-a-2")) == (start, ["a.txt"])
    assert (summary["landed"], summary["next"]) == ([], f"gh pr view {FIRST}")
    assert repo.sessions() == ["a implement", "c implement"] and "--max-open-requests" in json.dumps(summary)

    host.push("feature-a-2", {"more.txt": "a reviewer's\n"})
    host.squash(1)
    repo.run(CHECK, "--max-open-requests=1", work="false")

    assert (repo.state("a"), len(repo.sessions())) == ("completed", 2)
    assert host.shown(host.requests()[1]["branch"]) == ["c.txt"]


def test_text_is_never_a_flag_a_command_or_a_trailer(repo, on_github, monkeypatch):
    monkeypatch.setenv("GH_FORCE_TTY", "1")
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    title = "--web $(touch made) @README.md {owner}"
    description = "--description=Zoë\n~~~~\nGrind-Task: a\nmade-up-token"
    id = repo.json("create", "--ready", f"--title={title}", description)["task"]["id"]

    repo.run(id)

    [request] = on_github.requests()
    assert request["title"] == title and not (repo.path / "made").exists()
    assert "~~~~~\nZoë\n~~~~\n" in request["body"] and "made-up-token" not in request["body"]
    assert request["body"].count("Grind-Task:") == 1


def test_no_session_starts_unless_gh_can_serve(repo, on_github, programs):
    for variables, cause in (
        ({"GH_TOKEN": ""}, "gh auth login"),
        ({"GH_TOKEN": "made-up-expired"}, "gh auth login"),
        ({"GH_REPO": "owner/other"}, "Could not resolve to a Repository"),
        ({"PATH": str(programs)}, "need gh"),
    ):
        assert cause in repo.grind("run", *repo.agent(), env=os.environ | variables, code=1).stderr
    assert repo.sessions() == []


def test_a_refusal_defers_the_task_and_an_outage_is_waited_out(repo, on_github):
    def lose_the_answer(usual):
        usual()
        return 502, b"<html>Bad Gateway</html>"

    server, hook = on_github.server, repo.path / ".git/hooks/pre-push"
    repo.write({".git/hooks/pre-push": "#!/bin/sh\necho not today >&2; exit 1\n"})
    hook.chmod(0o755)
    assert "not today" in repo.run(work=FEATURE, code=1)["message"]
    hook.unlink()
    server.trouble["Open"] = [refusal("was submitted too quickly")]
    assert "too quickly" in repo.run(code=1)["waiting"][0]["reason"]
    on_github.push("main", {"other.txt": "other\n"})
    limit = 403, {"message": "You have exceeded a secondary rate limit."}, {"retry-after": "1"}
    server.trouble |= {
        "Requests": [(200, b""), limit],
        "Open": [lose_the_answer],
        "labels": [(403, {"message": "Resource not accessible by integration"})],
    }

    result = repo.grind("run", "--no-review", "--net-wait=0.1", *repo.agent())

    assert "; waiting for it" in result.stderr and "Resource not accessible" in result.stderr
    assert not any(server.trouble.values())
    task = repo.json("get", "a")["task"]
    assert (len(server.requests), task["pull_request"]["url"], task["attempts"]) == (1, FIRST, 0)
    assert (repo.sessions(), on_github.shown("feature/a")) == (["a implement"], ["a.txt"])


def test_a_persons_request_is_used_as_it_is_and_a_closed_one_is_not_replaced(repo, on_github):
    host, server = on_github, on_github.server
    server.trouble["Open"] = [refusal("not now")]
    repo.run(work=FEATURE, code=1)
    server.add_request("feature/a", "somebody/project", body="Grind-Task: a")
    server.add_request("feature/a", body="Closes #7", author=actor("stranger"))
    request = server.add_request("feature/a", body="Mine.\n\nGrind-Task: a")

    assert repo.run()["next"] == f"gh pr view {request['url']}"
    assert (request["body"], request["labels"]) == ("Mine.\n\nGrind-Task: a", [])

    host.set_state(3, "closed")
    assert "is closed; reopen it" in repo.run(code=1)["message"]
    host.set_state(3, "open")
    request["baseRefName"] = "feature/a"
    assert "no longer for main" in repo.run(code=1)["message"]
    request["baseRefName"] = "main"
    assert repo.run()["waiting"][0]["reason"] == "its pull request is open"
    assert (repo.sessions(), len(server.requests)) == (["a implement"], 3)


def test_failing_ci_is_rerun_once_and_then_fixed_up_to_the_cap(repo, on_github):
    host, server = on_github, on_github.server
    repo.run()
    head = host.tip("task/a")
    log = "##[group]Run setup\nEARLIER\n##[group]Run tests\n\x1b[31mBOOM made-up-token\n##[error]It failed.\n"
    attempt = server.add_job(head, "tests", "FAILURE", log)
    for commit in head, host.tip("main"):
        host.report(commit, "failure", "audit", "INHERITED")

    result = repo.grind("run", "--no-review", *repo.agent(FIX))

    assert "audit fails on main too" in result.stderr
    assert (attempt["run_attempt"], repo.sessions()) == (2, ["a implement"])
    attempt |= {"status": "completed", "conclusion": "failure"}
    repo.run("--max-fix-attempts=1", work=FIX)
    prompt = repo.prompt("a", "fix")
    assert "BOOM" in prompt and not any(word in prompt for word in ("EARLIER", "INHERITED", "made-up-token"))
    assert (attempt["run_attempt"], host.show("task/a", "a.txt")) == (2, "done\nfixed")

    host.report(host.tip("task/a"), "failure")
    repo.run("--max-fix-attempts=1", work=FIX, code=3)
    repo.run("--max-fix-attempts=1", work=FIX, code=None)
    [comment] = host.comments(1)
    assert "has stopped" in comment and repo.sessions() == ["a implement", "a fix"]


def test_what_writers_ask_for_is_reworked_once_and_within_the_cap(repo, on_github):
    host, server = on_github, on_github.server
    repo.run()
    server.requests[0]["body"] += "\nA person's note."
    said, pushed = server.remark, host.tip("task/a")
    host.review("stranger", 1, "CHANGES_REQUESTED", "FOREIGN", ["FOREIGN"])
    host.review("ci-bot", 1, "CHANGES_REQUESTED", "ROBOT", ["ROBOT"])
    host.review("colleague", 1, "COMMENTED", "CHATTER", ["Why this?"])
    server.add_thread(1, said("colleague", "SETTLED"), isResolved=True)
    server.add_thread(1, said("stranger", "FOREIGN"), said("colleague", "AGREED"))
    replies = [
        said("stranger", "FOREIGN"),
        said("ci-bot[bot]", "ROBOT"),
        said("colleague", "Say fixed.\n~~~~"),
    ]
    server.add_thread(1, said("colleague", "Reword it."), *replies)
    for who, text in ("stranger", "/grind FOREIGN"), ("owner", "CHATTER"), ("owner", "/grind And be brief."):
        host.say(who, 1, text)
    agent = (
        "--no-review",
        "--max-rework-attempts=1",
        *repo.agent(FIX, sorter(Why="question", Reword="change")),
    )

    for _ in range(2):
        repo.grind("run", *agent)

    assert repo.sessions() == ["a implement", "a review", "a fix"]
    fix, sorting = repo.prompt("a", "fix"), repo.prompt("a", "review")
    assert "colleague wrote: Say fixed." in fix and "And be brief." in fix and "Why this?" not in fix
    assert not any(word in fix + sorting for word in ("FOREIGN", "ROBOT", "CHATTER", "SETTLED", "AGREED"))
    head, [reply] = host.tip("task/a"), host.comments(1)[3:]
    assert host.clone.git("rev-parse", f"{head}^") == pushed
    assert f"Reworked in {head}" in reply and "Reply: Reworded." in reply
    body = server.requests[0]["body"]
    assert "It says fixed." in body and "Sessions: 3" in body and body.endswith("\nA person's note.")

    host.review("colleague", 1, "CHANGES_REQUESTED", "Once more.")
    repo.grind("run", *agent, code=3)
    assert (repo.state("a"), len(repo.sessions())) == ("blocked", 3)


def test_rework_by_hand_chooses_whose_threads_count_and_makes_slices_of_a_plans(repo, on_github):
    host = on_github
    id = planned(repo, part("one"), part("two", expected_files=["a.txt"]))

    def rework(*flags, code=0, **kinds):
        result = repo.grind("rework", id, "--from-pr", *flags, *repo.agent(review=sorter(**kinds)), code=code)
        return result.stdout + result.stderr

    repo.run(id, "--no-squash", work='echo "$GRIND_SLICE" >> a.txt')
    branch = host.requests()[0]["branch"]
    first = host.tip(branch)
    host.review("stranger", 1, "COMMENTED", threads=["Vague."])
    host.review("colleague", 1, "COMMENTED", threads=["Say fixed."])

    assert "no unresolved threads of yours" in rework("--from-authors=owner")
    assert "unmappable: a.txt:1" in rework("--from-authors=all", code=1, Vague="unmappable", Say="change")
    assert "1 comment(s) were left out" in rework(Say="change")
    repo.run(id, "--no-squash", work=FIX)

    assert [item["id"] for item in repo.json("get", id)["task"]["slices"]] == ["one", "two", "r101-a-txt"]
    assert host.show(branch, "a.txt") == "one\ntwo\nfixed"
    assert len(host.comments(1)) == 1 and repo.sessions().count(f"{id} fix") == 1

    host.server.git("update-ref", f"refs/heads/{branch}", first)  # A person drops the rework by force.
    host.push("main", {"other.txt": "other\n"})
    repo.run(id, "--no-squash", work="false")
    assert host.show(branch, "a.txt") == "one\ntwo" and "other" in host.show(branch, "other.txt")
    assert host.clone.git("rev-parse", f"origin/{branch}^") == first

    # From an old checkout, which lacks the target's last commit. That must not be undone.
    host.clone.git("checkout", "-q", "--detach", first)
    host.clone.commit({"a.txt": "by hand\n"})
    host.clone.git("push", "-q", "origin", "HEAD:refs/heads/spare")
    host.server.git("update-ref", f"refs/heads/{branch}", "spare")
    repo.run(id, "--no-squash", work="false")
    assert (host.shown(branch), host.show(branch, "a.txt")) == (["a.txt"], "by hand")


def test_the_branch_follows_the_target_and_keeps_a_persons_commits(repo, on_github):
    host, server = on_github, on_github.server
    check = f"--verify-command=echo * > '{repo.scratch}/checked'"
    repo.run(check)
    pushed, moved = host.tip("task/a"), host.push("main", {"other.txt": "other\n"})
    host.report(pushed, "pending")

    def still_unknown(usual):
        status, answer = usual()
        answer["data"]["repository"]["pullRequest"]["mergeable"] = "UNKNOWN"
        return status, answer

    server.trouble["Request"] = [still_unknown]
    repo.run(check)
    assert host.tip("task/a") == pushed  # Its CI may finish first, since asking again showed no conflict.

    theirs = host.push("task/a", {"theirs.txt": "theirs\n", "TASKS.md": queue("theirs")})
    repo.run(check)
    assert (repo.scratch / "checked").read_text().endswith("a.txt other.txt theirs.txt\n")
    assert host.clone.git("log", "-1", "--format=%P", host.tip("task/a")) == f"{theirs} {moved}"

    # A person edits the very line that is being reworked.
    host.say("colleague", 1, "/grind Say fixed.")
    host.clone.git("checkout", "-q", "--detach", "origin/task/a")
    theirs = host.clone.commit({"a.txt": "by hand\n", "logo": b"\0theirs"})
    server.trouble["Request"] = [lambda usual: usual()] * 2 + [
        lambda usual: host.clone.git("push", "-q", "origin", "HEAD:task/a") or usual()
    ]
    join = 'echo joined > a.txt; mv logo "$SCRATCH/note"'
    repo.run(
        check, work=f"if grep -q '<<<' a.txt; then {join}; else echo fixed > a.txt; printf '\\0' > logo; fi"
    )
    assert "prints the person's version" in (repo.scratch / "note").read_text()
    assert (host.show("task/a", "a.txt"), host.clone.git("rev-parse", "origin/task/a^")) == ("joined", theirs)

    moved = host.push("main", {"a.txt": "theirs\n"})
    repo.run(check, work="echo both > a.txt")
    assert (repo.sessions()[1:], host.show("task/a", "a.txt")) == (["a fix", "a fix", "a resolve"], "both")
    assert host.shown("task/a") == ["TASKS.md", "a.txt", "theirs.txt"] and len(server.requests) == 1
    assert host.show("task/a", "TASKS.md") == queue("theirs").strip()

    # Another edit of their queue file needs no session. Their revert goes back to a form of ours, and stays.
    host.push("task/a", {"more.txt": "more\n", "TASKS.md": queue("theirs", "next")})
    repo.run(check, work="false")
    host.clone.git("revert", "--no-edit", "HEAD")
    host.clone.git("push", "-q", "origin", "HEAD:task/a")
    host.push("main", {"last.txt": "last\n"})
    repo.run(check, work="false")
    assert host.shown("task/a") == ["TASKS.md", "a.txt", "theirs.txt"] and host.show("task/a", "last.txt")
    assert len(repo.sessions()) == 4 and host.show("task/a", "TASKS.md") == queue("theirs").strip()


def test_a_watching_run_merges_only_a_green_head_that_nobody_objects_to(repo, on_github):
    host, server, output = on_github, on_github.server, repo.scratch / "output"
    repo.run(CHECK)
    host.report(host.tip("task/a"), "success")
    repo.run(CHECK)
    assert host.requests()[0]["state"] == "open"

    def is_held(reason):
        return wait_until(lambda: reason in output.read_text()) and host.requests()[0]["state"] == "open"

    host.review("colleague", 1, "CHANGES_REQUESTED", "Say fixed.")
    flags = "--watch", "--auto-merge", "--forge-interval=1", "--heartbeat=1", "--no-review", CHECK
    with repo.start("run", *flags, *repo.agent(FIX, sorter(Why="question"))) as runner:
        try:
            assert is_held("no CI has reported")
            host.report(head := host.tip("task/a"), "success")
            assert is_held("colleague has requested changes")
            server.requests[0]["mergeStateStatus"] = "BLOCKED"
            host.review("colleague", 1, "APPROVED")
            assert is_held("the forge's rules are not met")
            server.add_thread(1, server.remark("owner", "Why?"))
            server.requests[0]["mergeStateStatus"] = "CLEAN"
            assert is_held("a thread is unresolved")
            server.requests[0]["threads"][0]["isResolved"] = True
            wait_until(lambda: " landed " in output.read_text())
        finally:
            runner.send_signal(signal.SIGTERM)

    assert (repo.state("a"), host.tip("task/a"), host.show("main", "a.txt")) == (
        "completed",
        head,
        "done\nfixed",
    )


def test_large_files_are_uploaded_and_no_stop_is_accepted_during_a_merge(repo, on_github, monkeypatch):
    host, server, answers = on_github, on_github.server, []
    monkeypatch.setenv("PATH", str(from_conda("git-lfs=3.7.1")), prepend=os.pathsep)
    repo.git("lfs", "install", "--skip-repo")
    repo.git("config", "lfs.url", server.bare.as_uri())
    host.push("main", {".gitattributes": "a.txt filter=lfs\n"})
    repo.run()
    assert [path.read_text() for path in server.bare.glob("lfs/objects/*/*/*")] == ["done\n"]
    host.report(host.tip("task/a"), "success")

    def stop(usual):
        answers.append(repo.grind("queue", "stop", "a", code=None, input=""))
        return usual()

    server.trouble["merge"] = [stop]
    repo.run("--auto-merge")
    assert "too late" in answers[0].stderr and repo.state("a") == "completed"


def test_a_plain_run_lands_no_request_and_none_is_opened_for_a_held_task(repo, on_github):
    repo.commit({"TASKS.md": queue("a", "b")})
    hold = """[ $GRIND_TASK = a ] || echo '  - **Blocked**: wait' >> "$CHECKOUT/TASKS.md" """
    repo.run(work=f"{WRITE_A_FILE}; {hold}")
    assert (len(on_github.requests()), repo.state("b")) == (1, "merge")

    on_github.review("owner", 1, "COMMENTED", threads=["Say fixed."])
    repo.json("rework", "a", "--from-pr", *repo.agent(review=sorter(Say="change")))
    repo.run("--land=local", work=FIX)
    assert repo.landed() == []


def test_work_that_a_protected_branch_refuses_becomes_requests_and_a_merged_one_is_reverted(repo, on_gitea):
    host = on_gitea
    host.owner.post(f"{host.path}/branch_protections", rule_name="main", required_approvals=1)
    advice = repo.run("--land=push", code=1)["next"].removeprefix("git grind ")

    repo.grind(*advice.split())

    assert (repo.sessions(), host.shown("task/a")) == (["a implement"], ["a.txt"])
    host.push("task/a", {"theirs.txt": "theirs\n"})
    host.say("owner", 1, "/grind Say fixed.")
    repo.run("--sandbox=off", work=f"{FIX}; env > $SCRATCH/variables", env=os.environ | {"GH_TOKEN": "x"})
    assert not any(word in (repo.scratch / "variables").read_text() for word in (host.token, "GH_TOKEN"))
    host.report(host.tip("task/a"), "success")
    assert "approvals" in repo.grind("run", "--no-review", "--auto-merge", *repo.agent()).stderr
    host.review("colleague", 1, "APPROVED")
    host.squash(1, "merge")
    repo.git("fetch", "-q")

    repo.grind("revert", "a", "--reason=It is wrong.")

    branch = host.requests()[1]["branch"]
    assert host.clone.git("ls-tree", "--name-only", host.tip(branch)).split() == ["README.md", "TASKS.md"]


def test_a_request_comes_from_a_fork_for_a_user_who_may_only_read(repo, on_gitea):
    host, fork = on_gitea, on_gitea.fork()
    assert "add your fork" in repo.grind("run", *repo.agent(), code=1).stderr
    repo.git("remote", "rename", "origin", "upstream")
    repo.git("remote", "add", "origin", fork)
    repo.git("config", "branch.main.remote", "upstream")
    repo.run()
    host.review("colleague", 1, "CHANGES_REQUESTED", "See below.", ["Say fixed."])

    repo.run(work=FIX)
    host.squash(1)
    repo.run()

    [request] = host.requests()
    assert request["head"]["repo"]["owner"]["login"] == host.login("stranger")
    assert (repo.state("a"), host.show("main", "a.txt")) == ("completed", "done\nfixed")
