from tests.support.repo import queue


def groups(repo):
    return {name: [row["id"] for row in rows] for name, rows in repo.json("queue", "status").items() if rows}


def test_a_stopped_task_is_not_run_until_it_is_added_again(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.grind("queue", "stop", "b", "nothing", code=1)
    repo.grind("queue", "stop", "a")
    repo.run()
    assert groups(repo) == {"stopped": ["a"], "finished": ["b"]}
    repo.grind("queue", "add", "a")
    assert groups(repo) == {"queued": ["a"], "finished": ["b"]}


def test_an_idea_is_queued_only_if_asked(repo):
    id = repo.json("note", "create", "An idea")["task"]["id"]
    assert "--ready" in repo.grind("queue", "add", id, code=1).stderr
    assert repo.json("queue", "add", id, "--ready")["state"] == "implement"
