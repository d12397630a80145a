import json

import pytest

from gitstate.actions import tasks
from gitstate.actions.given_files import json_of
from gitstate.actions.planning import notes, plans, slices
from gitstate.actions.planning.staleness import staleness
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from tests.support.plans import part, plan

TEXT = json.dumps(plan(part("a", goal="Größe")), indent=2, ensure_ascii=False)


@pytest.fixture
def workspace(repo):
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        yield workspace


def submit(workspace, *parts, id=None, **fields):
    id = id or notes.create(workspace, "An idea", ())["task"]["id"]
    return plans.submit_plan(workspace, id, json.dumps(plan(*parts, **fields)).encode())


def listed(document):
    return [f"{item['id']} {item['status']}" for item in document["task"]["slices"]]


@pytest.mark.parametrize("text", [TEXT, f"Here it is:\n\n```json\n{TEXT}\n```\nAnything else?"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, encoding, newline):
    assert json_of(text.replace("\n", newline).encode(encoding), "the plan") == json.loads(TEXT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" ", "is empty"),
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        (b'Here:\n```json\n{"summary": \xe2\x80\x9cx"}\n```', "line 3, column 13; found '“'"),
        (b'{"summary": "x"', "the text ends there"),
        (b'Here: {"summary": "x"}', "nothing around it"),
        (b" " * 6 * 2**20, "larger than the limit"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_says_why(data, cause):
    with pytest.raises(GrindError, match=cause):
        json_of(data, "the plan")


def test_a_plan_promotes_a_note_and_orders_its_slices(workspace):
    document = submit(workspace, part("b", depends_on=["a"]), part("a"))
    assert (document["state"], listed(document)) == ("implement", ["a pending", "b pending"])
    assert "dependency_order" in document["notices"][0]


def test_a_plan_with_an_error_is_refused_whole(workspace, repo):
    id = notes.create(workspace, "An idea", ())["task"]["id"]
    before = repo.git("for-each-ref")
    leaky = part("c", verification={"commands": ["check ghp_" + "a" * 30]})
    with pytest.raises(GrindError, match=r"(?s)verification_credential.*dependency_unknown"):
        submit(workspace, part("a"), part("b", depends_on=["ghost"]), leaky, id=id)
    assert repo.git("for-each-ref") == before


@pytest.mark.parametrize("state", ["idea", "specify", "implement"])
def test_open_questions_block_until_answered_and_then_it_is_planned_again(workspace, state):
    id = tasks.add_task(workspace, tasks.Definition("Store it"), state).id
    document = submit(workspace, part("a"), id=id, open_questions=["Which database?"])
    assert (document["state"], listed(document)) == ("blocked", [])
    assert "Which database?" in document["message"]
    assert tasks.unblocked(workspace, tasks.Unblock(id=id, reason="SQLite"))["state"] == "specify"


def test_a_new_plan_settles_the_questions(workspace):
    id = submit(workspace, open_questions=["Which database?"])["task"]["id"]
    assert submit(workspace, id=id, open_questions=["Which version?"])["state"] == "blocked"
    assert submit(workspace, part("a"), id=id)["state"] == "implement"


def test_edits_respect_dependencies(workspace):
    id = submit(workspace, part("a"), part("b", depends_on=["a"]), part("c"), part("d"))["task"]["id"]
    for action, request, cause in (
        (slices.remove, slices.OnSlice(id=id, slice="a"), "needed by b"),
        (slices.skip, slices.OnSlice(id=id, slice="z"), "no slice z; it has a, b, c, d"),
        (slices.move, slices.Move(id=id, slice="b", before="a"), "b depends on a"),
        (slices.move, slices.Move(id=id, slice="a", after="c"), "b depends on a"),
        (slices.move, slices.Move(id=id, slice="a"), "--before or --after"),
    ):
        with pytest.raises(GrindError, match=cause):
            action(workspace, request)
    slices.move(workspace, slices.Move(id=id, slice="c", after="d"))
    slices.move(workspace, slices.Move(id=id, slice="d", before="a"))
    slices.skip(workspace, slices.OnSlice(id=id, slice="b"))
    document = slices.remove(workspace, slices.OnSlice(id=id, slice="a"))
    assert listed(document) == ["b skipped", "d pending", "c pending"]
    assert plans.validate_task(workspace, id) == {"id": id, "valid": True, "slices": 2, "findings": []}
    with pytest.raises(GrindError, match="is skipped"):
        slices.remove(workspace, slices.OnSlice(id=id, slice="b"))
    blocked = slices.block(workspace, slices.Block(id=id, slice="d", reason="No API key"))
    assert blocked["message"].startswith("Blocked at slice d: No API key")


def test_staleness(workspace, repo):
    repo.commit({"old.txt": "1"})
    id = submit(workspace, part("a", expected_files=["src/"]), part("b", expected_files=["b.txt"]))["task"][
        "id"
    ]
    repo.commit({"other.txt": "1"})
    assert not staleness(workspace, id)["stale"]
    repo.commit({"src/deep/x.py": "1"})
    assert [(x["slice"], x["code"]) for x in staleness(workspace, id)["findings"]] == [
        ("a", "expected_file_changed")
    ]
    repo.git("reset", "--hard", "HEAD~3")
    assert [x["code"] for x in staleness(workspace, id)["findings"]] == ["base_not_ancestor"]
