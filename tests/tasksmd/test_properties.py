from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gitstate.sources.tasksmd.edit import finish, insert
from gitstate.sources.tasksmd.parse import _parse, parse
from gitstate.sources.tasksmd.removal import remove_before_sibling

TASKS = [
    "- [ ] Mow",
    "* [ ] Säen (@ann)",
    "1. [ ] Rake\n   - **ID**: rake",
    "- [~] Weed",
    "- [ ] Dig\n\n  deep",
]
HEADINGS = ["# Farm", "## P0", "## P1", "## P2 later", "### Lawn", "## Ideas"]
OTHER_TEXT = ["", "", "<!-- policy: Shut the gate. -->", "```\n- [ ] Sample\n```", "- note", "\nProse\n"]
ODDITIES = [
    *["- [x] Sow", " - [ ] One in", "  - [ ] Two in", "\t- **Blocked by**: rake", "**ID**: x", "-[ ] Bad"],
    *["```", "  ```", "<!--", "  <!--", "-->", "---", "===", "text", "  ", "- [ ]", "key: value"],
]


@st.composite
def files(draw, parts):
    lines = "\n".join(draw(st.lists(st.sampled_from(parts), max_size=14))).split("\n")
    text = "".join(line + draw(st.sampled_from(["\n", "\r\n"])) for line in lines[:-1]) + lines[-1]
    return (draw(st.sampled_from(["", "\ufeff"])) + text).encode()


tidy_files = files(TASKS + HEADINGS + OTHER_TEXT)
messy_files = files(TASKS + HEADINGS + OTHER_TEXT + ODDITIES)


def readings(entries):
    return [replace(entry, line=0) for entry in entries]


def lines_of(data):
    return data.removeprefix("\ufeff".encode()).splitlines(keepends=True)


@given(st.binary() | st.text("-*[] x\n\r\t`<!>#(@):,|\xa0\x0c\u2028").map(str.encode) | messy_files)
def test_any_bytes_parse_and_blocks_are_the_lines_they_name(data):
    queue = parse(data)
    assert queue.editable or any(problem.fatal for problem in queue.problems)
    for entry in queue.entries:
        span = lines_of(data)[entry.line - 1 : entry.last_line]
        assert b"\n".join(line.rstrip(b"\r\n") for line in span).decode() == entry.block


@given(messy_files)
def test_finish_changes_only_its_own_block(data):
    entries, lines = parse(data).entries, lines_of(data)
    for at, entry in enumerate(entries):
        if entry.status != "open":
            continue
        edited = finish(data, entry)
        if quickly := remove_before_sibling(data, entry):
            assert (quickly, parse(quickly)) == (edited, _parse(edited))
        left = list(parse(edited).entries)
        above, below = lines[: entry.line - 1], lines[entry.last_line :]
        if len(left) == len(entries):
            assert left.pop(at).status == "done"
            allowed = [[*above, lines[entry.line - 1].replace(b"[ ]", b"[x]", 1), *lines[entry.line :]]]
        else:
            allowed = [above + below]
            allowed += [above + below[1:]] if below and below[0].isspace() else []
            allowed += [above[:-1] + below] if above and above[-1].isspace() else []
        assert lines_of(edited) in allowed
        assert readings(left) == readings(entries[:at] + entries[at + 1 :])


@given(tidy_files, tidy_files)
def test_insert_keeps_every_byte_and_reading(data, other_version):
    new = parse(other_version.replace(b"] ", b"] New ")).entries
    edited = insert(data, new)
    remaining = iter(edited)
    assert all(byte in remaining for byte in data)

    entries = parse(edited).entries
    added = [entry for entry in entries if entry.title.startswith("New ")]
    kept = [entry for entry in entries if entry not in added]
    assert Counter((e.digest, e.priority) for e in added) == Counter((e.digest, e.priority) for e in new)
    assert [(e.block, e.priority, e.headings) for e in kept] == [
        (e.block, e.priority, e.headings) for e in parse(data).entries
    ]
