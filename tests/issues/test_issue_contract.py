"""What holds for issues on every forge. GitHub is the real `gh` with a scripted host, and Gitea is real."""

import pytest

from gitstate.actions.issues.exchange import exchange
from gitstate.actions.issues.naming import admit
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.forges.errors import ForgeError
from gitstate.model import events as e
from gitstate.sandbox.process import Stop
from tests.support.repo import queue
from tests.support.trackers import LABEL

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(repo):
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        yield workspace


def fetched(workspace):
    """The board's open cards by issue, after an exchange with the forge."""
    exchange(workspace, LABEL, Stop())
    return {card.task.definition.issue: card for card in workspace.store.board.page((), {}, False, 0, 0)[0]}


def text(card):
    return card.task.definition.description


def test_labelled_issues_join_the_queue_in_order(tracker, workspace):
    plain, outside = tracker.queue("Plain"), tracker.open("Not labelled")
    urgent = tracker.queue("Urgent", "Do <!-- not -->it.", "priority: high")
    dependant = tracker.queue("Dependant", f"Blocked by #{plain}")
    waiting = tracker.queue("Waiting", f"blocked by #{outside}")
    cards = fetched(workspace)
    assert [(number, card.hold) for number, card in cards.items()] == [
        (urgent, ""),
        (plain, ""),
        (dependant, "waits for issue-1"),
        (waiting, "waits for #2 to be closed"),
    ]
    assert text(cards[urgent]) == "Urgent\n\nDo it."
    assert cards[urgent].task.definition.labels == {"issue": "3"}
    assert find(workspace, "#3") == find(workspace, tracker.url(3)) == find(workspace, "issue-3") == cards[3]
    assert not workspace.store.index.tips()  # Reading logs nothing.

    tracker.edit(outside, state="closed")
    tracker.edit(plain, state="closed")
    tracker.unlabel(urgent)
    assert {number: card.hold for number, card in fetched(workspace).items()} == {dependant: "", waiting: ""}


def test_it_counts_as_it_read_when_it_was_labelled(tracker, workspace):
    seen, unseen, earlier, renamed = (tracker.open("Good", "good", by="stranger") for _ in range(4))
    tracker.edit(earlier, by="stranger", body="better")
    tracker.next_second()
    for number in seen, earlier, renamed:
        tracker.label(number)
    assert text(fetched(workspace)[seen]) == "Good\n\ngood"
    tracker.label(unseen)
    ours = tracker.queue("Ours", "first")
    for number in seen, unseen:
        tracker.edit(number, by="stranger", body="evil")
    tracker.edit(renamed, by="stranger", title="Evil")
    tracker.edit(renamed, by="colleague", title="Evil, and tidied")
    tracker.edit(ours, by="colleague", title="Theirs", body="second")
    tracker.say(earlier, "evil", by="stranger")

    cards = fetched(workspace)
    assert b"evil" not in workspace.issues.path.read_bytes().lower()
    assert [text(cards[x]) for x in (seen, earlier, renamed, ours)] == [
        "Good\n\ngood",
        "Good\n\nbetter",
        "Good\n\ngood",
        "Theirs\n\nsecond",
    ]
    if hasattr(tracker, "github"):
        assert text(cards[unseen]) == "Good\n\ngood"
        tracker.issues.edits[unseen][-1] |= {"diff": None, "deletedAt": "2020-01-01T00:00:00Z"}
        workspace.issues.path.unlink()
        cards = fetched(workspace)
    assert text(cards[unseen]) == "Issue #2" and "its earlier text is gone" in cards[unseen].hold
    assert any("#1 was edited after it was labelled" in x.text for x in workspace.sources.notices())

    tracker.unlabel(unseen)
    tracker.next_second()
    tracker.label(unseen, by="colleague")
    assert text(fetched(workspace)[unseen]) == "Good\n\nevil"


def test_a_started_task_follows_its_issue(tracker, workspace, monkeypatch):
    numbers = edited, closed, unlabelled, deleted = [tracker.queue("Task", "first") for _ in range(4)]
    for card in fetched(workspace).values():
        record(workspace, card.task, e.Deferred("started"))

    def withdrawn():
        exchange(workspace, LABEL, Stop())
        tasks = workspace.store.index.open_issues()
        return [task.definition.issue for task in tasks if task.withdrawn_from]

    with monkeypatch.context() as changed:
        for name in "GH_TOKEN", "GITEA_TOKEN":
            changed.setenv(name, "revoked")
        with Workspace(workspace.repository.checkout) as other, pytest.raises(ForgeError):
            exchange(other, LABEL, Stop())
    assert withdrawn() == []
    old = workspace.issues.path.read_bytes()
    tracker.edit(edited, body="second")
    tracker.edit(closed, state="closed")
    tracker.unlabel(unlabelled)
    tracker.delete(deleted)
    assert withdrawn() == numbers[1:]

    workspace.issues.path.write_bytes(old)  # As on a machine that has the log's news before the forge's.
    refresh(workspace)
    assert not workspace.store.board.with_pending_edits()
    assert text(find(workspace, "#1")) == "Task\n\nsecond"

    tracker.edit(closed, state="open")
    tracker.label(unlabelled)
    assert withdrawn() == [deleted]


def test_a_question_is_asked_once_and_only_a_collaborator_answers(tracker, workspace):
    number, secret = tracker.queue("Task"), "ghp_" + "a1B2" * 9
    task = record(
        workspace, fetched(workspace)[number].task, e.Escalated("implement", f"@all, use {secret}?")
    )
    tracker.say(number, f"<!-- git grind question {task.key} 0 -->", by="stranger")
    tracker.say(number, "Said before the question", by="colleague")
    fetched(workspace)
    tracker.say(number, "Evil", by="stranger")
    tracker.say(number, "<!-- git grind other -->\nOurs, from another machine", by="colleague")
    if hasattr(tracker, "github"):
        tracker.say(number, "A bot's", by="helper-bot")
    assert fetched(workspace)[number].task.block
    (question,) = (x for x in tracker.comments(number) if "needs an answer" in x)
    assert "~~~~\n@all, use [redacted]?\n~~~~" in question

    tracker.say(number, f"> {question.splitlines()[0]}\n\nUse none.", by="owner")
    task = fetched(workspace)[number].task
    assert not task.block and task.answers[-1].endswith("A person answered: > \n\nUse none.")
    record(workspace, task, e.Escalated("implement", "And now?"))
    assert fetched(workspace)[number].task.block and fetched(workspace)[number].task.block
    assert sum("needs an answer" in x for x in tracker.comments(number)) == 2


def test_whoever_names_an_outsiders_issue_has_to_read_it(tracker, workspace):
    ours, theirs = tracker.open("Ours", "text"), tracker.open("Theirs", "good", by="stranger")
    refusals = {
        "#2": "without write access",
        "#9": "no issue #9",
        f"{tracker.url(1)}x/issues/1": "not an issue of",
    }
    for name, cause in refusals.items():
        with pytest.raises(GrindError, match=cause):
            admit(workspace, name, None)
    with pytest.raises(GrindError, match="left alone"):
        admit(workspace, "#2", lambda issue: False)
    assert not fetched(workspace)

    admit(workspace, tracker.url(ours), None)
    admit(workspace, "#2", lambda issue: issue.body == "good")
    tracker.edit(theirs, by="stranger", body="evil")
    assert [text(card) for card in fetched(workspace).values()] == ["Ours\n\ntext", "Theirs\n\ngood"]


def test_a_label_from_a_bot_or_an_outsider_holds_it(on_github, workspace):
    for by in "stranger", "actions[bot]":  # A template adds its labels in the author's name.
        on_github.label(on_github.open("Evil", "evil", by="stranger"), by=by)
    cards = fetched(workspace).values()
    assert [(text(card), card.hold.partition(",")[0]) for card in cards] == [
        ("Issue #1", "#1 was labelled by stranger"),
        ("Issue #2", "#2 was labelled by actions"),
    ]


def test_an_entry_waits_for_an_issue_that_has_not_started(on_github, repo, workspace):
    repo.commit({"TASKS.md": queue("a") + "  - **Blocked by**: issue-1\n"})
    on_github.queue("First")
    assert fetched(workspace)[0].hold == "waits for issue-1"


def test_on_gitea_an_outsider_cannot_undo_a_writers_closing(on_gitea, workspace):
    started, new, own = (on_gitea.queue("Theirs", by="stranger") for _ in range(3))
    key = record(workspace, fetched(workspace)[started].task, e.Deferred("started")).key
    for number, closer in (started, "owner"), (new, "colleague"), (own, "stranger"):
        on_gitea.edit(number, by=closer, state="closed")
        on_gitea.edit(number, by="stranger", state="open")
    cards = fetched(workspace)
    assert workspace.store.task(key).withdrawn_from and not cards[own].hold
    assert "its author reopened it" in cards[new].hold

    for state in "closed", "open":
        on_gitea.edit(started, state=state)
    assert not fetched(workspace)[started].task.withdrawn_from


def test_an_empty_page_of_giteas_timeline_hides_no_edit(on_gitea, workspace):
    number, stranger = on_gitea.queue("Good", by="stranger"), on_gitea.users["stranger"]
    private = stranger.post("user/repos", name="private", private=True)["full_name"]
    for _ in range(3):
        stranger.post(f"repos/{private}/issues", title="A mention", body=f"{on_gitea.project}#{number}")
    on_gitea.edit(number, by="stranger", title="Evil")
    assert text(fetched(workspace)[number]) == "Good"


def test_a_private_gitea_cannot_vouch_for_an_outsiders_text(on_gitea, workspace):
    theirs, ours = on_gitea.queue("Theirs", by="stranger"), on_gitea.queue("Ours")
    on_gitea.owner.patch(f"repos/{on_gitea.project}", private=True)
    cards = fetched(workspace)
    assert "does not tell whether they edited it" in cards[theirs].hold and not cards[ours].hold


def test_on_gitea_a_team_that_may_only_write_issues_edits_no_prompt(on_gitea, repo):
    owner, triager = on_gitea.owner, on_gitea.users["stranger"]
    group = owner.post("orgs", username=f"group-of-{owner.login}")["name"]
    on_gitea.project = owner.post(f"repos/{on_gitea.project}/transfer", new_owner=group)["full_name"]
    on_gitea.path = f"repos/{on_gitea.project}/issues"
    repo.git("remote", "set-url", "origin", owner.remote_url(on_gitea.project))
    rights = {"units_map": {"repo.code": "read", "repo.issues": "write"}, "includes_all_repositories": True}
    team = owner.post(f"orgs/{group}/teams", name="triage", permission="read", **rights)
    owner.put(f"teams/{team['id']}/members/{triager.login}")
    edited, asking = on_gitea.queue("Good", "good"), on_gitea.queue("Asking")
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        record(workspace, fetched(workspace)[asking].task, e.Escalated("implement", "How?"))
        fetched(workspace)
        answer = owner.post(f"{on_gitea.path}/{asking}/comments", body="Well.")
        on_gitea.next_second()
        triager.patch(f"{on_gitea.path}/comments/{answer['id']}", body="evil")
        on_gitea.edit(edited, by="stranger", body="evil")
        cards = fetched(workspace)
        assert text(cards[edited]) == "Good\n\ngood" and cards[asking].task.block
        on_gitea.say(asking, "Well.")
        assert not fetched(workspace)[asking].task.block
