"""Plans for tests."""

import json


def part(id, **fields):
    return {
        "id": id,
        "title": f"Do {id}",
        "goal": f"{id} is done",
        "verification": {"commands": ["true"]},
    } | fields


def plan(*slices, **fields):
    return {"summary": "The approach.", "slices": list(slices)} | fields


def planned(repo, *slices, **fields):
    """The id of a new task that has this plan."""
    id = repo.json("create", "--title", "Big change")["task"]["id"]
    repo.grind("plan", id, "--file", "-", input=json.dumps(plan(*slices, **fields)))
    return id
