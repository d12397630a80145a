"""State that a release has stored opens whole in every later one.

Never make the sample again: add another.
"""

import json
import re
from pathlib import Path

import msgspec.inspect

from gitstate.model.events import EVENT_TYPES
from gitstate.runner.resuming import SavedRun
from gitstate.store.leases import Lease
from tests.support.repo import Repo

SAMPLE = Path(__file__).with_name("version-1.bundle")
PAGE = Path(__file__).parents[2] / "docs/format.md"


def opened(tmp_path, repo):
    repo.git("clone", "-q", "--branch=main", SAMPLE, tmp_path / "old")
    old = Repo(tmp_path / "old")
    old.git("fetch", "-q", SAMPLE, "refs/grind/*:refs/grind/*", "refs/notes/*:refs/notes/*")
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


def test_version_1_reads_as_it_did(tmp_path, repo):
    old = opened(tmp_path, repo)

    assert reading(old) == json.loads(SAMPLE.with_suffix(".json").read_text())
    assert old.json("steer") == {"prompt": "Keep changes small.", "model": "", "paused": False}
    report = old.json("fsck")
    assert (report["problems"], report["untrusted"]) == ([], [])


def test_work_saved_by_version_1_is_carried_on(tmp_path, repo):
    old = opened(tmp_path, repo)

    saved = old.git("for-each-ref", "--format=%(objectname)", "refs/grind/work")
    old.grind("list")
    assert old.git("for-each-ref", "refs/grind/work") == ""  # Or a push of refs/grind/* would publish it.
    assert old.git("for-each-ref", "--format=%(objectname)", "refs/grind-private/work") == saved != ""

    old.run("interrupted", work="test -e half.txt && echo rest > rest.txt")

    assert old.git("show", "--format=", "--name-only").split() == ["TASKS.md", "half.txt", "rest.txt"]


def test_the_page_names_every_stored_kind_and_field():
    def names(info):
        if isinstance(info, msgspec.inspect.StructType):
            for field in info.fields:
                yield field.name
                yield from names(field.type)
        for attribute in ("types", "item_type", "value_type"):
            inner = getattr(info, attribute, ())
            for part in inner if isinstance(inner, tuple) else (inner,):
                yield from names(part)

    stored = msgspec.inspect.multi_type_info([*EVENT_TYPES.values(), Lease, SavedRun])
    wanted = {*EVENT_TYPES, *(name for info in stored for name in names(info))}

    assert wanted - set(re.findall(r"`(\w+)[=`]", PAGE.read_text())) == set()
