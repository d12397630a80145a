import json

import pytest

from tests.support.plans import part, plan


@pytest.mark.parametrize(
    ("arguments", "text", "tags"),
    [
        (["--tag", "cli", "add", "a", "--tag", "flag", "-h", "--json"], "add a --tag flag -h", ["cli"]),
        (["add a  <b>flag</b>", "--json", "--tag=cli"], "add a  <b>flag</b>", ["cli"]),
        (["--json", "--", "--tag", "needs", "--md"], "--tag needs --md", []),
        (["--json"], "From stdin\n\n  indented", []),
    ],
)
def test_text_is_taken_as_typed(repo, arguments, text, tags):
    document = json.loads(repo.grind("note", "c", *arguments, input=f"{text}\n").stdout)
    assert (document["state"], document["task"]["description"], document["task"]["tags"]) == (
        "idea",
        text,
        tags,
    )


def test_the_life_of_a_note(repo):
    def listed(*flags):
        return [
            (item["task"]["title"], item["status"]) for item in repo.json("note", "list", *flags)["tasks"]
        ]

    first, second = (repo.json("note", "create", text)["task"]["id"] for text in ("first", "second"))
    repo.grind("note", "edit", first, "--tag", "ui", "first", "--again")
    assert listed() == [("second", "open"), ("first --again", "open")]
    repo.grind("note", "archive", "--reason", "Not now", first)
    assert "note reopen" in repo.grind("note", "plan", first, code=1).stderr
    assert repo.json("note", "plan", second)["state"] == "specify"
    assert sorted(listed("--all")) == [("first --again", "archived"), ("second", "promoted")]
    assert repo.json("note", "reopen", first)["state"] == "idea"
    assert listed("--all", "--tag", "ui") == [("first --again", "open")]
    assert "has become a task" in repo.grind("note", "edit", second, "x", code=1).stderr
    assert "a note takes" in repo.grind("note", "create", code=2).stderr


def test_a_note_is_planned_and_run_with_the_flags_of_run(repo):
    id = repo.json("note", "create", "Add a greeting")["task"]["id"]
    work = (
        f"""if [ $GRIND_ROLE = plan ]; then echo '{json.dumps(plan(part("a")))}'; else echo hi > hi.txt; fi"""
    )
    repo.grind("note", "run", id, "--dry-run", *repo.agent(work))
    assert repo.state(id) == "idea"
    repo.json("note", "run", id, "--no-review", *repo.agent(work))
    assert (repo.landed(), repo.sessions()) == ([id], [f"{id} plan", f"{id} implement"])


def test_a_note_goes_to_another_repository(repo, tmp_path):
    repo.grind("init", "--no-hooks")
    id = repo.json("note", "create", "--repo", "repo", "From afar", cwd=tmp_path)["task"]["id"]
    assert "From afar" in repo.grind("note", "show", id).stdout


def test_a_bad_flag_leaves_the_note_a_note(repo):
    id = repo.json("note", "create", "An idea")["task"]["id"]

    repo.grind("note", "run", id, "--budget=x", code=2)

    assert repo.state(id) == "idea"
