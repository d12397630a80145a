"""Log entries that are damaged, signed by an unknown key, or from a newer version."""

import pytest

from tests.actions.calls import create, log_tips
from tests.store.logs import creation, delete_index, receive, write_entry


def unsigned(repo, parent):
    return repo.git("commit-tree", "-m", "rubbish", "-p", parent, f"{parent}^{{tree}}")


def tampered(repo, parent):
    raw = repo.git("cat-file", "commit", write_entry(repo, 2, [{"kind": "deleted", "task": "a"}], [parent]))
    return repo.git(
        "hash-object", "-tcommit", "-w", "--stdin", input=raw.replace("an entry", "edited") + "\n"
    )


def ids(repo):
    return sorted(item["task"]["id"] for item in repo.json("list")["tasks"])


@pytest.fixture
def first(repo):
    """Another clone of ours has created the task `a`."""
    commit = write_entry(repo, 1, [creation("a")])
    receive(repo, commit)
    return commit


@pytest.mark.parametrize(
    "damage",
    [
        unsigned,
        tampered,
        lambda repo, parent: write_entry(repo, 2, "no list", [parent]),
        lambda repo, parent: write_entry(repo, 2**63, [], [parent]),
        lambda repo, parent: write_entry(repo, 2, [creation("../heads/main")], [parent]),
    ],
    ids=["unsigned", "tampered", "no events", "huge clock", "path as key"],
)
def test_a_damaged_commit_is_reported_and_spoils_nothing_else(repo, first, damage):
    bad = damage(repo, first)
    receive(repo, write_entry(repo, 3, [creation("b")], [bad]))

    assert bad[:12] in repo.grind("list").stderr
    repo.run("a")

    assert (repo.state("a"), ids(repo)) == ("completed", ["b"])
    assert bad not in repo.git("rev-list", "--glob=refs/grind/log")


def test_a_task_that_was_logged_after_a_damaged_commit_can_be_worked(repo, first):
    receive(repo, write_entry(repo, 9, [creation("b")], [unsigned(repo, first)]))

    assert repo.json("abandoned", "b", "--reason=unwanted")["state"] == "abandoned"


def test_a_log_ref_that_names_no_commit_is_reported(repo, first):
    receive(repo, repo.git("rev-parse", "HEAD:README.md"), "odd")

    assert "is not a commit" in repo.grind("list").stderr
    assert sorted(["a", create(repo)]) == ids(repo)


def test_a_commit_that_was_missing_counts_once_it_is_back(repo, first):
    receive(repo, write_entry(repo, 2, [creation("b")], [first]))
    file = repo.path / ".git/objects" / first[:2] / first[2:]
    away = file.rename(repo.scratch / "object")
    assert (ids(repo), "is missing" in repo.grind("list").stderr) == (["b"], True)

    away.rename(file)

    assert ids(repo) == ["a", "b"]


@pytest.mark.parametrize(
    ("event", "version"),
    [
        ({"kind": "teleported", "to": "mars"}, 1),
        ({"kind": "edited", "title": "New", "colour": "red"}, 1),
        ({"kind": "deleted"}, 3),
    ],
    ids=["kind", "field", "format"],
)
def test_a_task_that_a_newer_version_touched_is_left_alone(repo, first, event, version):
    receive(repo, write_entry(repo, 2, [event | {"task": "a"}], [first], v=version))
    other = create(repo, "--ready")

    task, tips = repo.json("get", "a"), log_tips(repo)
    assert ("newer" in task["message"], task["commands"]) == (True, [])
    assert event.items() <= task["task"]["history"][-1].items()
    for command in (("claim",), ("delete",), ("abandoned", "--reason=unwanted")):
        assert "newer" in repo.grind(*command, "a", code=1).stderr
    assert log_tips(repo) == tips
    repo.run()
    assert repo.landed() == [other]


def test_a_task_that_a_newer_version_created_is_not_passed_over_in_silence(repo):
    receive(repo, write_entry(repo, 1, [creation("a", colour="red")]))

    result = repo.grind("list")

    assert "newer" in result.stdout + result.stderr


def test_an_unknown_keys_task_is_listed_and_not_run(repo, first):
    events = [creation("theirs"), {"kind": "deleted", "task": "a"}]
    receive(repo, write_entry(repo, 2, events, [first], stranger=True))

    summary = repo.run()

    assert repo.sessions() == ["a implement"]
    assert "git grind trust add SHA256:" in summary["waiting"][0]["reason"]
    statuses = {item["kind"]: item["status"] for item in repo.json("get", "a")["task"]["history"]}
    assert statuses["deleted"] == "pending"


def test_a_person_can_claim_a_task_from_a_strangers_long_log(repo):
    receive(repo, write_entry(repo, 500, [creation("theirs")], stranger=True))

    repo.grind("claim", "theirs")
    delete_index(repo)

    assert repo.json("get", "theirs")["task"]["claimed_by"] == "Test"
