import json
from pathlib import Path

import pytest

from gitstate.sources.tasksmd.parse import MAX_MIB, parse

SAMPLES = sorted((Path(__file__).parent / "files").glob("*.md"))


def read(text):
    return parse(text.encode())


def only(text):
    (entry,) = read(text).entries
    return entry


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_sample_matches_its_model_labelled_expectation(path):
    queue = parse(path.read_bytes())
    assert {
        "open": [
            {
                "title": entry.title,
                "priority": entry.priority,
                "id": entry.id,
                "blocked_by": list(entry.blocked_by),
                "claimed_by": entry.claimed_by,
            }
            for entry in queue.entries
            if entry.status == "open"
        ],
        "done": sum(entry.status == "done" for entry in queue.entries),
    } == json.loads(path.with_suffix(".json").read_bytes())
    assert queue.editable
    assert not any(problem.fatal for problem in queue.problems)


@pytest.mark.parametrize(
    ("headings", "priority"),
    [
        ("P1\n--", "P1"),
        ("## **p2** ##", "P2"),
        ("##P0", "P0"),
        ("## P1\n### P6.6 roof", "P1"),
        ("## P1\n# Later", None),
        ("## P1.5", None),
        ("## P4", None),
        ("## T3.1.P1", None),
        ("## High Priority", None),
    ],
)
def test_priority(headings, priority):
    assert only(f"{headings}\n- [ ] Mow\n").priority == priority


def test_entry_carries_its_place_and_text():
    entry = only("---\r\nowner: me\r\n---\r\n# Farm\r\n## P1\r\n- [ ] Mow\r\n\r\n  twice\r\n\r\n")
    assert (entry.headings, entry.line, entry.last_line) == (("Farm", "P1"), 6, 8)
    assert entry.block == "- [ ] Mow\n\n  twice"


@pytest.mark.parametrize("line", [" - [ ] Mow", "- [ ]Mow", "-\xa0[\xa0]\xa0Mow", "3) [ ] Mow  "])
def test_loosely_typed_task_lines(line):
    entry = only(line)
    assert (entry.status, entry.title) == ("open", "Mow")


@pytest.mark.parametrize("box", ["[~]", "[✓]", "[⚠️]", "[o]"])
def test_other_boxes_are_kept_and_warned_about_once(box):
    queue = read(f"- {box} Mow\n- {box} Rake\n")
    assert [entry.status for entry in queue.entries] == ["other", "other"]
    (problem,) = queue.problems
    assert not problem.fatal
    assert "also on line 2" in problem.message


@pytest.mark.parametrize(
    ("body", "inside"),
    [
        ("wrapped by hand", True),
        ("- **Blocked by**: rake", True),
        (" - **Owner**: me", True),
        ("  ```\n# pasted code\n  ```", True),
        ("**Updated**: today", False),
        ("<!-- about the next one -->", False),
        ("- a plain bullet", False),
        ("\nA paragraph", False),
        ("---", False),
    ],
)
def test_where_a_block_ends(body, inside):
    assert only(f"- [ ] Mow\n{body}\n").block == (f"- [ ] Mow\n{body}" if inside else "- [ ] Mow")


def test_fields():
    entry = only(
        "- [ ] **Bonus**: mow\n"
        "  **Details**:\n"
        "  - **Front**: short\n"
        "    - edges too\n"
        "  **Files**: `lawn.py:10-20` or `beds/` (new), shed.py\n"
        "  **Touches**: Makefile, lawn.py\n"
        "  <!-- **ID**: parked -->\n"
        "  **Seen (2024-05-01)**: moss\n"
        "  **Tags**: garden, `Standing-Loop`\n"
        "  - [ ] Fetch the mower\n"
    )
    assert list(entry.fields) == ["details", "files", "touches", "seen (2024-05-01)", "tags"]
    assert entry.fields["details"] == "- **Front**: short\n  - edges too"
    assert entry.files == ("lawn.py", "beds/", "shed.py", "Makefile")
    assert (entry.tags, entry.standing, entry.hold) == (("garden", "Standing-Loop"), True, "")


def test_standing_loop_by_id():
    assert only("- [ ] Audit\n  - **ID**: standing-audit-gap-loop").standing


@pytest.mark.parametrize(
    ("value", "ids", "hold"),
    [
        ("None — can start today", (), ""),
        ("n/a", (), ""),
        ("none-left", ("none-left",), ""),
        ("\n    - a\n    - `b`", ("a", "b"), ""),
        ("None\n  - **Blocked by**: a", ("a",), ""),
        ("a\n  Blocked by: b", ("a", "b"), ""),
        ("B2 (why)", (), "not a task id"),
        ("T-001\u2013T-011", (), "not a task id"),
        ('"Rake"', (), "not a task id"),
        ("`#rake`", (), "not a task id"),
        ("a, farm::barn#b", ("a",), "another repository"),
    ],
)
def test_blockers(value, ids, hold):
    entry = only(f"- [ ] Mow\n  - **Blocked by**: {value}\n")
    assert entry.blocked_by == ids
    assert hold in entry.hold
    assert bool(entry.hold) == bool(hold)


@pytest.mark.parametrize(
    ("text", "held", "warning"),
    [
        ("Mow\n  - **Blocked**: rain", True, None),
        ("Mow\n  - **Blocked**:", False, None),
        ("Mow (@ann)", False, None),
        ("Explain `(@ann)` marks", False, None),
        ("`mow` (@ann) — the lawn", True, "mid-title"),
        ("Mow\n  - **ID**: a\n  - **ID**: b", True, "two ID lines"),
        ("Mow\n  ```\n  - **Blocked**: rain", True, "not closed"),
        ("Mow\n  - **Depends on**: a", False, "Blocked by"),
        ("Mow\n  - **Status**: blocked", False, "**Blocked**"),
    ],
)
def test_holds_and_warnings(text, held, warning):
    queue = read(f"- [ ] {text}\n- [ ] Rake\n")
    assert [bool(entry.hold) for entry in queue.entries] == [held, False]
    assert [(warning in p.message, p.fatal) for p in queue.problems] == ([(True, False)] if warning else [])


def test_shared_id_is_a_warning():
    (problem,) = read("- [ ] Mow\n  - **ID**: a\n- [ ] Rake\n  - **ID**: a\n").problems
    assert (problem.line, problem.fatal) == (3, False)


def test_policies_of_the_file_then_the_section():
    mow, rake = read(
        "# Tasks\n<!-- Policy: Shut\n  the gate.\n  policy: Wear boots.\n\n  Not a policy. -->\n"
        "## P0\n<!-- policy: Hurry. -->\n### Lawn\n- [ ] Mow\n## P1\n- [ ] Rake\n"
    ).entries
    assert mow.policies == ("Shut the gate.", "Wear boots.", "Hurry.")
    assert rake.policies == ("Shut the gate.", "Wear boots.")


def test_digests_ignore_form_and_follow_content():
    entry = only("- [ ] Mow\n  twice\n")
    assert only("7. [x] Mow (@ann)  \r\n  twice \r\n\r\n").digest == entry.digest
    assert only(" * [ ] Mow\n   twice").digest == entry.digest
    retitled, bodiless = only("- [ ] Rake\n  twice\n"), only("- [ ] Mow\n")
    assert len({entry.digest, retitled.digest, bodiless.digest}) == 3
    assert retitled.body_digest == entry.body_digest != bodiless.body_digest == ""
    assert bodiless.title_digest == entry.title_digest != retitled.title_digest


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Tasks\n\nWhat is left to do on the farm.\n\n## Soon\n\n---\n",
        "# Tasks\n<!-- policy: Shut the gate.\n- [ ] Parked\n-->\n## P0\n\n_None yet._\n",
        "# Tasks\n- how to\n- use this\n```\n- [ ] Template\n```\n## P1\n",
        "# Log\n- [x] Mow\n- a note\n  - [x] Rake\n",
    ],
)
def test_emptied_queue_has_no_problem(text):
    assert read(text).problems == ()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("# Tasks\n- Mow\n- Rake\n", 2, "no checkbox tasks"),
        ("## P1\nMow the lawn.\n", 2, "no checkbox tasks"),
        ("# Tasks\n## Lawn\nMow it.\n", 3, "no checkbox tasks"),
        ("| Task | State |\n|---|---|\n| Mow | todo |\n", 1, "no checkbox tasks"),
        ("```markdown\n- [ ] Mow\n```\n", 2, "no checkbox tasks"),
        ("- [x] Sow\n- Lawn\n  - [ ] Mow\n", 3, "plain bullet"),
        ("- [x] Sow\n- [ ]\n  Mow\n", 2, "no title"),
        ("- [x] Sow\n```\n- [ ] Mow\n", 2, "code fence is not closed"),
        ("- [x] Sow\n<!-- note\n- [ ] Mow\n", 2, "comment is not closed"),
        ("<!-- note\n- [ ] Mow\n<!-- another -->\n- [x] Sow\n", 1, "comment is not closed"),
        ("```\n- [ ] Mow\n  ```sh\n  mow\n  ```\n- [x] Sow\n", 1, "code fence is not closed"),
        ("# Tasks\n    - [ ] Mow\n", 2, "looks like a task"),
    ],
)
def test_hidden_work_is_fatal(text, line, cause):
    (problem,) = read(text).problems
    assert (problem.line, problem.fatal) == (line, True)
    assert cause in problem.message


@pytest.mark.parametrize(
    "start",
    [
        "[ ]",
        "-[ ]",
        "- []",
        "- [  ]",
        "### [ ]",
        "> - [ ]",
        "• [ ]",
        "- ☐",
        "a) [ ]",
        "\x1b[31m- [ ]",
        "| [ ] |",
        "<!-- --> - [ ]",
    ],
)
def test_misshapen_task_is_fatal_and_joins_no_neighbour(start):
    queue = read(f"- [ ] Sow\n{start} Mow\n  - **ID**: mow\n")
    assert [entry.block for entry in queue.entries] == ["- [ ] Sow"]
    assert [(problem.line, problem.fatal) for problem in queue.problems] == [(2, True)]


def test_conflict_markers_hold_every_open_entry():
    queue = read("## P1\n- [ ] Sow\n<<<<<<< HEAD\n=======\n- [ ] Mow\n>>>>>>> other\n")
    assert [(entry.priority, "conflict" in entry.hold) for entry in queue.entries] == [("P1", True)] * 2
    assert [(problem.line, problem.fatal) for problem in queue.problems] == [(3, True)]
    assert not queue.editable


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("title", ["Café", "Æ"])
def test_other_encodings_are_refused(encoding, title):
    queue = parse(f"- [ ] {title}\n".encode(encoding))
    assert (queue.entries, queue.editable) == ((), False)
    assert [("save it as UTF-8" in problem.message, problem.fatal) for problem in queue.problems] == [
        (True, True)
    ]


def test_oversized_file_is_refused():
    queue = parse(b"\n" * (MAX_MIB * 2**20 + 1))
    assert not queue.editable
    assert queue.problems[0].fatal
