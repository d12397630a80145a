"""State that a release has stored opens whole in every later one.

Never make a released version's sample again. `scripts/make_format_sample.py` makes the next.
"""

import base64
import json
import re
from pathlib import Path

import msgspec.inspect
import pytest

from gitstate.model.events import EVENT_TYPES
from gitstate.runner.resuming import SavedRun
from gitstate.store.codec import READABLE_VERSIONS
from gitstate.store.leases import Lease
from gitstate.store.permits import Permit
from tests.support.formats import opened, reading, sample
from tests.support.repo import queue

PAGE = Path(__file__).parents[2] / "docs/format.md"


@pytest.mark.parametrize("version", READABLE_VERSIONS)
def test_each_version_reads_as_it_did(tmp_path, repo, version):
    old = opened(tmp_path, repo, version)

    assert reading(old) == json.loads(sample(version).with_suffix(".json").read_text())
    assert old.json("steer") == {"prompt": "Keep changes small.", "model": "", "paused": False}
    report = old.json("fsck")
    assert (report["problems"], report["untrusted"]) == ([], [])


def test_work_saved_by_version_1_is_carried_on(tmp_path, repo):
    old = opened(tmp_path, repo, 1)

    saved = old.git("for-each-ref", "--format=%(objectname)", "refs/grind/work")
    old.grind("list")
    assert old.git("for-each-ref", "refs/grind/work") == ""  # Or a push of refs/grind/* would publish it.
    assert old.git("for-each-ref", "--format=%(objectname)", "refs/grind-private/work") == saved != ""

    old.run("interrupted", work="test -e half.txt && echo rest > rest.txt")

    assert old.git("show", "--format=", "--name-only").split() == ["TASKS.md", "half.txt", "rest.txt"]

    # Each of these was left at another step: answered, out of attempts, and never started.
    old.grind("unblocked", "failing", "--reason=Try again.", "--rounds=1")
    old.run("asked", "failing", "untouched")
    assert sorted(old.landed()[-3:]) == ["asked", "failing", "untouched"]
    assert old.json("fsck")["problems"] == []


def test_work_saved_by_version_2_is_carried_on(tmp_path, repo):
    old = opened(tmp_path, repo, 2)

    old.grind("approve", "gated")
    old.run("gated", "interrupted", work="test -e half.txt && echo rest > rest.txt")

    assert (sorted(old.landed()[-2:]), old.sessions()) == (
        ["gated", "interrupted"],
        ["interrupted implement"],
    )


def test_version_1_can_tell_which_entry_a_newer_version_has_started(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.grind("claim", "a")

    trailer = repo.git("log", "--glob=refs/grind/log", "--format=%(trailers:key=Grind-Data,valueonly)")
    data = msgspec.msgpack.decode(base64.b64decode(trailer))

    created, unknown = data["events"]
    assert (data["v"], created["kind"], created["id"]) == (1, "created", "a")
    assert created.keys() == {"kind", "task", "at", "id", "state", "definition"}  # Any other would hide it.
    assert (unknown["task"], unknown["kind"] in EVENT_TYPES) == (created["task"], False)
    assert [item["kind"] for item in repo.json("get", "a")["task"]["history"]] == ["created", "claimed"]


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

    stored = msgspec.inspect.multi_type_info([*EVENT_TYPES.values(), Lease, Permit, SavedRun])
    wanted = {*EVENT_TYPES, *(name for info in stored for name in names(info))}

    assert wanted - set(re.findall(r"`(\w+)[=`]", PAGE.read_text())) == set()
