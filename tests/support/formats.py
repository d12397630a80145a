"""The samples of each stored format."""

from pathlib import Path

from tests.support.repo import Repo

STATE = ("refs/grind", "refs/grind-private", "refs/notes")


def sample(version):
    return Path(__file__).parents[1] / f"store/version-{version}.bundle"


def opened(tmp_path, repo, version):
    """A clone with the sample's branch and state."""
    bundle = sample(version)
    repo.git("clone", "-q", "--branch=main", bundle, tmp_path / "old")
    old = Repo(tmp_path / "old")
    old.git("fetch", "-q", bundle, *(f"{name}/*:{name}/*" for name in STATE))
    return old


def reading(old):
    """What a user relies on. A later release may show more."""
    facts = (
        "title",
        "priority",
        "labels",
        "blocked_by",
        "claimed_by",
        "plan",
        "failures",
        "sessions",
        "usage",
    )
    tasks = {}
    for item in old.json("list", "--all", "--limit", "0")["tasks"]:
        task = old.json("get", item["task"]["id"])["task"]
        tasks[task["id"]] = {name: task[name] for name in facts} | {
            "state": item["state"],
            "landed": task["landing"] and task["landing"]["commit"],
            "slices": [[part["id"], part["status"]] for part in task["slices"]],
            "history": [f"{event['kind']} {event['status']}" for event in task["history"]],
        }
    return tasks
