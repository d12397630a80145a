"""The task lists of spec-kit, Kiro and OpenSpec."""

import pytest

from gitstate.sources.specs.spec_file import name_of, read_spec
from gitstate.sources.tasksmd import merge
from tests.support.remotes import Hub, kill, until
from tests.support.repo import WRITE_A_FILE, queue, wait_until

KIT, KIRO = "specs/001-shop/tasks.md", ".kiro/specs/cart/tasks.md"
SPEC_KIT = """# Tasks: Shop

## Phase 1: Setup
- [X] T001 Create the project
- [ ] T002 [P] Configure linting in tools/lint.toml
- [ ] **T003** [P] Configure CI

**Checkpoint**: ready

## Phase 2: Story
### Tests
- [ ] T004 [P] [US1]: Test prices
### Code
- [ ] T005 [P] [US1] Add prices
- [ ] T006 [P] [US1] Add taxes
- [ ] T007 [P] [US1] Add totals (depends on T005\u2013T006)
- [ ] T008 [P] Add refunds, which work after T010
- [ ] T009 Write the guide (depends on T001 (setup), T010)
- [ ] T010 Retry after 2 seconds

## Dependencies
- T005 blocks T008
- Task T003 (CI): Depends on T002

```
- [ ] T099 An example
```
## Validation
- [ ] Every contract has a test
"""
PLAN = """# Implementation Plan

- [-] 1. Build the cart
  - [x] 1.1 Add the model
  - [ ] 1.2 Add the store


    - [ ] Save it
    - _Requirements: 1.1_
  - [ ]* 1.3 Write property tests
- [ ] 2. Add a cache
  - Keep 100 carts
- [ ] 2.1 Test the cache
- [-] 3. Wire it up
- [ ] 4. Checkpoint
"""


def order(path, text):
    def short(id):
        return id.removeprefix(f"{name_of(path)}-")

    entries = read_spec(path, text.encode()).queue.entries
    return {short(x.id): " ".join(map(short, x.blocked_by)) for x in entries if x.status == "open"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_spec_kit_goes_by_phases_parallel_marks_and_named_blockers(line_end):
    text = SPEC_KIT.replace("\n", line_end)
    assert order(KIT, text) == {
        "T002": "T001",
        "T003": "T001 T002",
        "T004": "T002 T003",
        "T005": "T004",
        "T006": "T004",
        "T007": "T004 T005 T006",
        "T008": "T004 T005",
        "T010": "T005 T006 T007 T008",
        "T009": "T010 T001",
    }
    spec = read_spec(KIT, text.encode())
    assert [x.title for x in spec.queue.entries[2:4]] == ["Configure CI", "Test prices"]
    assert spec.queue.entries[1].files == ("tools/lint.toml",)
    assert [(x.line, x.fatal) for x in spec.queue.problems] == [(29, False)]
    assert spec.ticked(["001-shop-T003"]) == text.replace("[ ] **T003", "[x] **T003").encode()


def test_kiro_has_parents_optional_tasks_and_tasks_in_progress():
    assert order(KIRO, PLAN) == {"1.2": "1.1", "2": "1.2", "2.1": "2", "3": "2.1", "4": "3"}
    spec = read_spec(KIRO, PLAN.encode())
    assert [x.id for x in spec.queue.entries if x.hold] == ["kiro-cart-3"]
    ticked = PLAN.replace("[-] 1.", "[x] 1.").replace("[ ] 1.2", "[x] 1.2").replace("[ ] Save", "[x] Save")
    assert spec.ticked(["kiro-cart-1.2"]) == ticked.encode()


def test_a_task_that_was_done_out_of_turn_lets_none_overtake():
    text = "- [ ] 1.1 One\n- [x] 1.2 Two\n## 2. B\n- [ ] 2.1 Three\n- [ ] 2.1 Again\n- [ ] 100 users fit\n"
    *numbered, (last, blocker) = order("openspec/changes/x/tasks.md", text).items()
    assert numbered == [("1.1", ""), ("2.1", "1.2 1.1"), ("2.1-2", "2.1")]
    assert last.startswith("100-users-fit-") and blocker == "2.1-2"


@pytest.mark.parametrize(
    "data",
    [
        b"Only prose.\n",
        b"\xff\xfe-\0",
        b"```\n- [ ] T001 A\n",
        b"[ ] T001 A\n",
        b"## T001: A\n- [ ] It works\n",
    ],
)
def test_a_list_that_cannot_be_read_is_not_called_finished(data):
    file = read_spec(KIT, data).queue
    assert not file.entries and file.problems[0].fatal


def test_a_users_copy_gains_ticks_and_nothing_else_is_merged():
    base = b"- [ ] T001 One\n- [ ] T002 Two\n"
    theirs, mine = base.replace(b"[ ] T001", b"[x] T001"), base + b"A note.\n"
    assert merge.follow(base, theirs, mine, KIT) == theirs + b"A note.\n"
    assert not merge.edited_by_both(KIT, base, theirs, mine)
    assert merge.edited_by_both(KIT, base, theirs + b"- [ ] T003 Three\n", mine)


def test_two_specs_are_found_worked_in_place_and_finished_without_the_flag(repo):
    text, other = "# Tasks\r\n\r\n- [ ] T001 Start\r\n- [ ] T002 Go on\r\n", "specs/002-blog/tasks.md"
    repo.commit({KIT: text, other: text, "specs/001-shop/plan.md": "A plan.\n"})
    assert f"git grind run --queue {other}  # 2 open" in repo.run()["message"]
    assert "has no such file" in repo.grind("run", "--queue", "absent.md", *repo.agent(), code=2).stderr

    ticks_all = f"""
        sed 's/\\[ ]/[X]/' {KIT} > ticked; mv ticked {KIT}
        case $GRIND_TASK in 002*) echo '- [ ] T003 More' >> {other};; esac
        echo done > $GRIND_TASK.txt
    """
    flags = ("--queue", "001-shop", "--queue", "002-blog/tasks.md", "--human-review", "--stack=0")
    repo.run(*flags, work=ticks_all, cwd=repo.path / "specs")
    assert "specs/001-shop/plan.md" in repo.prompt("001-shop-T001", "implement")
    assert repo.json("list", "--state=implement")["total"] == 2
    assert repo.json("list", "--state=idea")["tasks"][0]["task"]["title"] == "More"

    repo.write({KIT: f"{text}\r\nMy note.\r\n"})
    repo.grind("approve", "001-shop-T001")
    repo.grind("merge", "001-shop-T001")
    assert repo.read(KIT) == text.replace("[ ] T001", "[x] T001") + "\r\nMy note.\r\n"

    # Once the specs are no longer named, what has started still finishes, and nothing else starts.
    repo.grind("approve", "002-blog-T001")
    assert not repo.run("--queue", "TASKS.md")["remaining"]
    assert repo.landed() == ["001-shop-T001", "002-blog-T001"]

    repo.run("--queue", other, "--land=none")
    repo.run()
    assert repo.read(other) == text.replace("[ ]", "[x]")
    assert repo.git("status", "--short") == f"M {KIT}"


def test_a_spec_is_shared_by_two_clones_through_a_kill_and_only_runs_that_name_it_start_tasks(tmp_path):
    text = "- [ ] T001 One\n- [ ] T002 Two\n- [ ] T003 Three\n"
    flags = "--land=push", "--heartbeat=0.5"
    with Hub(tmp_path, {KIT: text}) as hub:
        first, second = hub.team(2)
        work = f'{WRITE_A_FILE}; case $GRIND_TASK in *2) touch "$SCRATCH/held"; {until("/never")};; esac'
        run = first.start_run("--queue", KIT, *flags, work=work)
        wait_until((first.scratch / "held").exists)
        kill(run)

        second.run("--queue", KIT, "001-shop-T002", *flags)
        assert f"add --queue {KIT}" in first.grind("run", *flags, *first.agent()).stdout

        assert hub.landed() == ["001-shop-T001", "001-shop-T002"] and len(hub.sessions()) == 3
        assert first.read(KIT) == second.read(KIT) == text.replace("[ ]", "[x]", 2)


def test_a_blocker_that_no_task_ever_had_holds_where_history_can_tell(repo, tmp_path):
    repo.commit({"TASKS.md": queue("old")})
    repo.commit(
        {"TASKS.md": queue("a") + "  - **Blocked by**: old\n" + queue("b") + "  - Blocked by: ghost\n"}
    )
    preview = repo.json("run", "--dry-run", *repo.agent())
    assert [item["id"] for item in preview["ready"]] == ["a"]
    assert "ghost, which no task ever had" in preview["waiting"][0]["reason"]

    preview = repo.clone(tmp_path / "shallow", "--depth=1").json("run", "--dry-run", *repo.agent())
    assert len(preview["ready"]) == 2
    assert "b is blocked by ghost, which no task has, so it does not wait." in preview["notices"]
