"""Creating, finding, changing and ending tasks."""

import pytest

from tests.actions.calls import create, perform
from tests.support.repo import queue


def listed(repo, *flags):
    return [item["task"]["title"] for item in repo.json("list", *flags)["tasks"]]


def test_create_prints_the_envelope(repo):
    blocker = create(repo, title="First")

    envelope = repo.json(
        *("create", "--title", "Add rate limiting", "--description", "Per client.", "--ready"),
        *("--label", "area=api", "--label", "query=a=b", "--priority", "P1", "--blocked-by", "first"),
    )

    expected = {
        "title": "Add rate limiting",
        "description": "Per client.",
        "priority": "P1",
        "tags": [],
        "labels": {"area": "api", "query": "a=b"},
        "blocked_by": [blocker],
        "claimed_by": None,
        "slices": [],
    }
    assert {name: envelope["task"][name] for name in expected} == expected
    assert [item["kind"] for item in envelope["task"]["history"]] == ["created"]
    assert (envelope["state"], envelope["instruction"]["action"]) == ("implement", "dispatch")
    assert repo.json("get", "--id", envelope["task"]["id"]) == envelope == repo.json("get", "add-r")


def test_an_exact_id_wins_and_an_ambiguous_prefix_is_refused(repo):
    repo.write({"TASKS.md": queue("api", "api-one", "api-two")})

    assert repo.json("get", "api")["task"]["id"] == "api"
    assert "api-one, api-two" in repo.grind("get", "api-", code=1).stderr
    assert "git grind list" in repo.grind("get", "a%", code=1).stderr


def test_list_filters_and_pages(repo):
    for number in range(53):
        labels = {"parity": str(number % 2), "third": str(number % 3)}
        last = perform(repo, "create", title=str(number), labels=labels, ready=number < 3)["task"]["id"]
    repo.grind("abandoned", last, "--reason=unwanted")

    page = repo.json("list")
    assert (len(page["tasks"]), page["total"], page["limit"], page["offset"]) == (50, 52, 50, 0)
    assert listed(repo, "--offset=50") == ["50", "51"]
    assert listed(repo, "--limit=0", "--all") == [str(number) for number in range(53)]
    assert listed(repo, "--state=implement", "--state=abandoned") == ["0", "1", "2", "52"]
    assert listed(repo, "--label=parity=1", "--label=third=0", "--limit=2", "--offset=1") == ["9", "15"]
    assert "--offset 50" in repo.grind("list").stdout


def test_edit_changes_only_what_is_named(repo):
    id = create(repo, "--description=Stays.", "--label=a=1", "--label=b=2")

    task = repo.json("edit", id, "--title=New", "--priority=P0", "--label=a=", "--label=c=3")["task"]

    assert (task["id"], task["title"], task["description"], task["priority"]) == (id, "New", "Stays.", "P0")
    assert task["labels"] == {"b": "2", "c": "3"}


def test_edit_refuses_a_cycle_and_sends_an_entry_to_its_file(repo):
    repo.write({"TASKS.md": queue("entry")})
    first = create(repo, title="First")
    second = create(repo, f"--blocked-by={first}", title="Second")

    assert "itself" in repo.grind("edit", first, f"--blocked-by={second}", code=1).stderr
    assert "TASKS.md" in repo.grind("edit", "entry", "--title=New", code=1).stderr


def test_a_claim_keeps_runners_and_other_agents_off_until_it_is_released(repo):
    repo.commit({"TASKS.md": queue("a", "b")})

    assert repo.json("next")["task"]["id"] == repo.json("next", "--claim")["task"]["id"] == "a"
    assert "git grind release a" in repo.grind("claim", "a", code=1).stderr
    repo.run()
    assert (repo.landed(), repo.json("next")["task"]) == (["b"], None)
    assert repo.json("release", "a")["task"]["claimed_by"] is None
    repo.run()
    assert repo.landed() == ["b", "a"]


def test_a_dependant_waits_for_an_abandoned_task_and_not_for_a_deleted_one(repo):
    first = create(repo, "--ready", title="First")
    second = create(repo, "--ready", f"--blocked-by={first}", title="Second")

    repo.grind("abandoned", first, "--reason=unwanted")
    assert f"{first} (abandoned)" in repo.json("next")["message"]
    repo.grind("delete", first)
    assert repo.json("next")["task"]["id"] == second


def test_delete_says_that_the_text_stays_in_the_history_and_reopen_undoes_it(repo):
    id = create(repo)

    assert "history" in repo.grind("delete", id).stdout

    assert listed(repo, "--all") == []
    repo.grind("get", id, code=1)
    repo.grind("reopen", id)
    assert listed(repo) == ["A task"]


def test_a_task_that_was_never_planned_reopens_in_specify(repo):
    repo.git("config", "grind.humanSpecReview", "true")
    id = create(repo)
    repo.grind("abandoned", id, "--reason=unwanted")

    assert repo.json("reopen", id)["state"] == "specify"


@pytest.mark.parametrize("ending", [("delete",), ("abandoned", "--reason=unwanted")], ids=lambda x: x[0])
def test_an_ended_entry_that_is_still_in_the_file_is_not_run_and_names_reopen(repo, ending):
    repo.commit({"TASKS.md": queue("a")})
    repo.grind(*ending, "a")

    summary = repo.run()

    assert (summary["sessions"], "git grind reopen --id a" in summary["notices"][0]) == (0, True)
    repo.grind("reopen", "a")
    repo.run()
    assert (repo.landed(), "Do a" in repo.read("TASKS.md")) == (["a"], False)


def test_prune_deletes_completed_tasks_only(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--max-tasks=1")

    assert repo.json("prune", "--dry-run")["ids"] == ["a"]
    assert listed(repo, "--all") == ["Do b", "Do a"]
    repo.grind("prune")
    assert listed(repo, "--all") == ["Do b"]


def test_a_trailer_on_the_target_completes_a_task_and_one_elsewhere_does_not(repo):
    id = create(repo)
    repo.git("checkout", "-qb", "side")
    repo.commit({"file": "text\n"}, f"Do it\n\nGrind-Task: {id}")
    assert repo.state(id) == "specify"

    repo.git("checkout", "-qB", "main")

    assert repo.state(id) == "completed"
