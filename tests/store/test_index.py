"""The index is only a cache: deleting it changes no answer."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.views.overview import overview
from tests.actions.calls import create, perform
from tests.store.logs import FETCH_LOGS, creation, delete_index, index_files, receive, write_entry
from tests.support.repo import Repo, queue


def answers(repo):
    listing = perform(repo, "list", all=True, limit=0)
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        board, index = workspace.store.board, workspace.store.index
        cards = board.page((), {}, True, 0, 0)[0]
        histories = [index.history(card.task.key) for card in cards]
        return listing, cards, histories, list(board.ready()), index.heads(), overview(workspace)


def assert_a_rebuilt_index_agrees(repo):
    incremental = answers(repo)
    delete_index(repo)
    assert answers(repo) == incremental


KEYS = st.sampled_from("abc")
BLOCKERS = st.lists(KEYS, max_size=2, unique=True)
CHANGES = st.sampled_from(
    [
        {"kind": "edited", "priority": "P0"},
        {"kind": "edited", "blocked_by": ["a"]},
        {"kind": "edited", "blocked_by": []},
        {"kind": "claimed", "claim": {"holder": "a person"}, "target": "main", "base": ""},
        {"kind": "session_ended", "role": "fix", "backend": "b", "seconds": 1, "slot": 0},
        {"kind": "escalated", "stage": "here", "reason": "stuck"},
        {"kind": "merged", "commit": "c0ffee", "target": "main"},
        {"kind": "abandoned", "reason": "unwanted"},
        {"kind": "reopened", "since": ""},
        {"kind": "deleted"},
        {"kind": "from_the_future"},
    ]
)
EVENTS = st.builds(creation, KEYS, blocked_by=BLOCKERS) | st.builds(dict, CHANGES, task=KEYS)


@settings(max_examples=20)
@given(
    entries=st.lists(
        st.tuples(st.sampled_from(["one", "two", "stranger"]), st.lists(EVENTS, min_size=1, max_size=4)),
        min_size=4,
        max_size=8,
    ),
    shuffler=st.randoms(),
)
def test_logs_that_arrive_in_any_order_give_the_index_that_a_rebuild_gives(
    tmp_path_factory, entries, shuffler
):
    repo = Repo.create(tmp_path_factory.mktemp("index") / "repo")
    logs = {}
    for writer, events in entries:
        log = logs.setdefault(writer, [])
        log.append(write_entry(repo, len(log) + 1, events, log[-1:], stranger=writer == "stranger"))
    arrivals = [writer for writer, _ in entries]
    shuffler.shuffle(arrivals)

    for writer in arrivals:
        receive(repo, logs[writer].pop(0), writer)
        perform(repo, "list")

    assert_a_rebuilt_index_agrees(repo)


BLOCKS = (
    "- [ ] Do a\n  - **ID**: a\n",
    "- [ ] Do b\n  - **ID**: b\n  - **Blocked by**: a\n",
    "- [ ] Do c\n  - **ID**: c\n  - **Blocked by**: b\n",
    "- [ ] Tidy\n",
    "- [ ] Tidy\n",
    "- [ ] Tidy up\n",
    "## P0\n",
)
COMMANDS = {
    "claim": {},
    "release": {},
    "escalated": {"stage": "here", "reason": "stuck"},
    "abandoned": {"reason": "unwanted"},
    "reopen": {},
    "delete": {},
}
STEPS = st.tuples(
    st.integers(0, 1),
    st.sampled_from([*COMMANDS, "claim", "create", "rewrite", "rewrite", "land", "fetch", "fetch"]),
    st.integers(0, 20),
    st.permutations(BLOCKS),
)


@settings(max_examples=15)
@given(steps=st.lists(STEPS, min_size=8, max_size=14))
@pytest.mark.slow
def test_commands_queue_edits_and_fetches_give_the_index_that_a_rebuild_gives(tmp_path_factory, steps):
    first = Repo.create(tmp_path_factory.mktemp("index") / "first")
    first.commit({"TASKS.md": "".join(BLOCKS)})
    clones = first, first.clone(first.path.with_name("second"))

    for which, step, number, blocks in steps:
        repo = clones[which]
        ids = [item["task"]["id"] for item in perform(repo, "list", all=True)["tasks"]] or ["a"]
        id = ids[number % len(ids)]
        with suppress(GrindError):
            if step == "create":
                perform(repo, "create", title="Made", ready=True, blocked_by=[id])
            elif step == "rewrite":
                repo.write({"TASKS.md": "".join(blocks[number % 3 :])})
            elif step == "land":
                repo.git("commit", "--allow-empty", "-qm", f"Work\n\nGrind-Task: {id}")
            elif step == "fetch":
                repo.git("fetch", "-q", clones[1 - which].path, FETCH_LOGS)
            else:
                perform(repo, step, id=id, **COMMANDS[step])

    for repo in clones:
        assert_a_rebuilt_index_agrees(repo)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * (len(data) - 8192),
    ],
    ids=["empty", "garbage", "truncated", "overwritten pages"],
)
def test_a_corrupt_index_is_rebuilt(repo, damage):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--max-tasks=1")
    before = repo.json("list", "--all")
    (file,) = index_files(repo)

    file.write_bytes(damage(file.read_bytes()))
    assert repo.json("list", "--all") == before
    file.write_bytes(damage(file.read_bytes()))
    repo.run()

    assert repo.landed() == ["a", "b"]


def test_a_run_survives_the_loss_of_its_index(repo):
    repo.commit({"TASKS.md": queue("a", "b")})

    repo.run(work='rm -f "$CHECKOUT"/.git/grind/index*; touch "$GRIND_TASK.txt"')

    assert [item["state"] for item in repo.json("list", "--all")["tasks"]] == ["completed"] * 2


def test_refs_moved_by_plain_git_show_at_once(repo):
    first = create(repo)
    create(repo)
    log = repo.git("for-each-ref", "--format=%(refname)", "refs/grind/log")

    repo.git("update-ref", log, f"{log}~")
    assert [item["task"]["id"] for item in repo.json("list")["tasks"]] == [first]
    repo.git("update-ref", "-d", log)
    assert repo.json("list")["total"] == 0


def test_reading_a_queue_writes_no_ref_and_no_object(repo):
    repo.commit({"TASKS.md": queue("a")})
    before = repo.git("for-each-ref"), repo.git("count-objects")

    for command in (("list",), ("get", "a"), ("next",), ("status",), ("config",)):
        repo.grind(*command)

    assert (repo.git("for-each-ref"), repo.git("count-objects")) == before
