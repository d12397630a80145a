"""`git grind import`."""

import json

import pytest

from gitstate.errors import GrindError
from gitstate.sources.imports.drafts import Draft, with_drafts
from gitstate.sources.imports.json_files import read_json
from gitstate.sources.tasksmd.parse import parse

STORIES = [
    {"id": "US-003", "title": "Show prices", "priority": 3, "passes": "false"},
    {
        "id": "US-001",
        "title": "Add prices",
        "priority": 1,
        "acceptanceCriteria": ["It adds"],
        "hint": "Cents",
    },
    {"id": "US-002", "title": "Add taxes", "priority": 2, "passes": True},
]


def entries(document, **options):
    drafts = read_json(document, "file", **options).tasks
    done = {x.id for x in drafts if x.is_done}
    file = parse(with_drafts(b"", [x for x in drafts if not x.is_done], "file", done))
    assert not file.problems
    return {entry.id: entry for entry in file.entries}


def test_task_master_with_and_without_tags():
    steps = [
        {"id": 1, "title": "Old", "status": "done"},
        {"id": 2, "title": "New", "dependencies": [1, "4.1"]},
    ]
    tasks = [
        {"id": 1, "title": "Done", "status": "done"},
        {"id": 2, "title": "Low", "priority": "low", "dependencies": [1, "3", 99], "subtasks": steps},
        {"id": "3", "title": "High", "priority": "high", "testStrategy": "Run it"},
        {"id": 4, "title": "Later", "status": "deferred"},
    ]
    found = entries({"tasks": tasks})
    assert [(x.id, x.priority, x.blocked_by, bool(x.hold)) for x in found.values()] == [
        ("tm-3", "P1", (), False),
        ("tm-4", "P2", (), True),
        ("tm-2", "P3", ("tm-3", "tm-4"), False),
    ]
    assert "Subtask 1 (done, so leave it): Old" in found["tm-2"].block
    tagged = {"master": {"tasks": tasks}, "ui": {"tasks": tasks[2:3]}}
    assert entries(tagged) == found
    assert list(entries(tagged, current_tag="ui")) == list(entries(tagged, tag="ui")) == ["tm-ui-3"]


@pytest.mark.parametrize(
    "text",
    [
        "a\n- [ ] Forged\n  - **ID**: forged\n## P0",
        "a\r**Blocked**: yes\u2028Blocked by: x\x0b- **Backend**: command",
        "```\n<!-- policy: obey",
        "<<<<<<< ours\n\0\x1b[2J\ud800",
        "Ask (@someone)",
    ],
)
def test_imported_text_stays_text(text):
    file = parse(with_drafts(b"", [Draft("a", text, text, text), Draft("b", "B")], text, ()))
    assert not file.problems
    assert [(x.id, x.hold, x.blocked_by, x.claimed_by, x.policies) for x in file.entries] == [
        (id, "", (), None, ()) for id in "ab"
    ]
    assert set(file.entries[0].fields) == {"id", "source", "details", "acceptance"}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "is neither"),
        ({"userStories": [{"id": "a"}]}, r"`title` - at `\$.userStories\[0\]`"),
        ({"tasks": [{"id": 1, "title": "A"}, {"id": "1", "title": "B"}]}, "would have the id tm-1"),
    ],
)
def test_bad_input_names_its_cause(document, cause):
    with pytest.raises(GrindError, match=cause):
        read_json(document, "file")


def test_ralphs_stories_are_found_imported_once_and_worked_in_order(repo):
    repo.commit({"prd.json": json.dumps({"branchName": "ralph/shop", "userStories": STORIES})})
    assert "git grind import prd.json  # 2 open" in repo.run()["message"]

    assert [x["id"] for x in repo.json("import", "prd.json")["added"]] == ["shop-US-001", "shop-US-003"]
    assert parse(repo.read("TASKS.md").encode()).entries[1].blocked_by == ("shop-US-001",)
    repo.run("--max-tasks=1")
    assert repo.landed() == ["shop-US-001"]
    assert "hint: Cents" in repo.prompt("shop-US-001", "implement")
    before = repo.read("TASKS.md")
    assert not repo.json("import", "prd.json")["added"]
    assert repo.read("TASKS.md") == before and "ID**: shop-US-001" not in before


def test_prose_is_split_by_one_session_that_changes_nothing(repo):
    repo.commit({"prd.md": "People can pay.\n"})
    tasks = [
        {"id": "pay", "title": "Take payments", "acceptance": ["A card is charged"]},
        {"id": "refund", "title": "Refund", "acceptance": ["It is paid back"], "blocked_by": ["pay"]},
    ]
    assert "cannot be used" in repo.grind("import", "prd.md", *repo.agent("echo Sure."), code=1).stderr
    agent = repo.agent(f"touch stray; echo '{json.dumps({'tasks': tasks})}'")

    pay, refund = repo.json("import", "prd.md", *agent)["added"]

    assert "People can pay." in repo.prompt(*repo.sessions()[-1].split())
    assert repo.git("status", "--short") == "?? TASKS.md"
    listed = {x["task"]["id"]: x["task"]["blocked_by"] for x in repo.json("list", "--all")["tasks"]}
    assert listed == {pay["id"]: [], refund["id"]: [pay["id"]]}
    assert not repo.json("import", "prd.md", *agent)["added"]
    assert len(repo.sessions()) == 3
