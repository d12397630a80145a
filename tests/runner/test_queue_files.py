"""Entries keep their identity, and queue files their bytes, while people and agents edit them."""

import pytest

from tests.support.repo import APPROVE, WRITE_A_FILE, queue


def once(command):
    """Shell for something that happens during the first session only."""
    return f'if mkdir "$SCRATCH/once" 2>/dev/null; then {command}; fi'


def user_writes(repo, text):
    (repo.scratch / "edited.md").write_text(text)
    return once('cp "$SCRATCH/edited.md" "$CHECKOUT/TASKS.md"')


def subjects(repo):
    return repo.git("log", "--reverse", "--grep=^Grind-Task:", "--format=%s").splitlines()


@pytest.mark.parametrize("damage", [": > TASKS.md", "git rm -q TASKS.md", "echo '- [x] Do b' > TASKS.md"])
def test_only_its_own_block_goes_whatever_the_agent_does_to_the_file(repo, damage):
    repo.commit({"TASKS.md": queue("a", "b", "c")})

    repo.run("--max-tasks=1", work=f"{WRITE_A_FILE}; {damage}")

    assert (repo.landed(), repo.read("TASKS.md")) == (["a"], queue("b", "c"))


def test_a_task_that_the_user_adds_during_a_run_survives_and_is_worked(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(work=f"{WRITE_A_FILE}; {user_writes(repo, queue('a', 'late'))}")

    assert repo.landed() == ["a", "late"]
    assert "- [ ]" not in repo.read("TASKS.md")


@pytest.mark.parametrize("tracked", [True, False])
def test_a_task_that_the_agent_adds_is_kept_and_worked(repo, tracked):
    (repo.commit if tracked else repo.write)({"TASKS.md": queue("a", "b")})

    repo.run("--follow-ups=run", work=f"{WRITE_A_FILE}; " + once("echo '- [ ] Follow up' >> TASKS.md"))

    assert subjects(repo) == ["Do a", "Do b", "Follow up"]
    assert "- [ ]" not in repo.read("TASKS.md")


def test_an_untracked_queue_is_worked_and_stays_untracked(repo):
    repo.write({"TASKS.md": queue("a", "b")})

    repo.run("--max-tasks=1")

    assert (repo.landed(), repo.read("TASKS.md")) == (["a"], queue("b"))
    assert repo.git("status", "--porcelain") == "?? TASKS.md"


def test_staged_and_unstaged_edits_to_the_queue_both_survive(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.write({"TASKS.md": queue("a", "b", "staged")})
    repo.git("add", "TASKS.md")
    repo.write({"TASKS.md": queue("a", "b", "staged", "unstaged")})

    repo.run("--max-tasks=1")

    assert repo.git("show", "HEAD:TASKS.md") == queue("b").strip()
    assert repo.git("show", ":TASKS.md") == queue("b", "staged").strip()
    assert repo.read("TASKS.md") == queue("b", "staged", "unstaged")


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_windows_line_endings_are_kept(repo, autocrlf):
    def windows(*ids):
        return "\ufeff" + queue(*ids).replace("\n", "\r\n")

    repo.git("config", "core.autocrlf", autocrlf)
    repo.commit({"TASKS.md": windows("a", "b", "c")})

    repo.run("--max-tasks=2")

    assert (repo.landed(), repo.read("TASKS.md")) == (["a", "b"], windows("c"))
    assert repo.git("status", "--porcelain") == ""


def test_a_file_that_keeps_finished_items_gets_a_tick(repo):
    repo.commit({"TASKS.md": "- [x] Old\n- [ ] New\n\nNotes  \n"})

    repo.run()

    assert repo.read("TASKS.md") == "- [x] Old\n- [x] New\n\nNotes  \n"


def test_nested_files_are_worked_and_other_peoples_packages_are_not(repo):
    same = "- [ ] Add tests\n"
    waits = "- [ ] Release\n  - **Blocked by**: deep\n"
    repo.commit({"TASKS.md": waits + same, "a/b/TASKS.md": same + queue("deep"), "vendor/x/TASKS.md": same})

    repo.run(cwd=repo.path / "a")

    order = subjects(repo)
    assert sorted(order) == ["Add tests", "Add tests", "Do deep", "Release"]
    assert order.index("Do deep") < order.index("Release")
    assert repo.git("grep", "-lF", "[ ]") == "vendor/x/TASKS.md"


@pytest.mark.parametrize("tracked", [True, False])
def test_identical_twins_each_run_once(repo, tracked):
    (repo.commit if tracked else repo.write)({"TASKS.md": "- [ ] Tidy\n" * 3})

    repo.run("--max-tasks=1")
    assert repo.read("TASKS.md") == "- [ ] Tidy\n" * 2
    repo.run()

    assert (len(set(repo.landed())), len(repo.sessions()), repo.read("TASKS.md")) == (3, 3, "")


def test_a_finished_title_with_new_details_is_a_new_task(repo):
    repo.commit({"TASKS.md": "- [ ] Update dependencies\n  - **Details**: for May\n"})
    repo.run()
    repo.commit({"TASKS.md": "- [ ] Update dependencies\n  - **Details**: for June\n"})

    repo.run()

    first, second = repo.landed()
    assert first != second
    assert "for June" in repo.prompt(second, "implement")
    assert repo.read("TASKS.md") == ""


def test_a_finished_id_with_new_details_is_not_completed_by_the_old_commit(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    repo.commit({"TASKS.md": queue("a") + "  - **Details**: once more\n"})

    assert repo.state("a") == "implement"
    repo.run(work="echo again > a.txt")

    assert (repo.landed(), repo.read("a.txt")) == (["a", "a"], "again\n")


@pytest.mark.parametrize("body", ["", "  - **Details**: it drops the last line\n"], ids=["bare", "details"])
def test_a_task_renamed_while_it_runs_lands_once(repo, body):
    repo.commit({"TASKS.md": f"- [ ] Fix the parser\n{body}- [ ] Write docs\n"})
    renamed = f"- [ ] Fix the CSV parser\n{body}- [ ] Write docs\n"

    repo.run(work=f"{WRITE_A_FILE}; {user_writes(repo, renamed)}")

    assert [id.split("-")[0] for id in repo.landed()] == ["fix", "write"]
    assert repo.read("TASKS.md") == repo.git("show", "HEAD:TASKS.md") == ""


def test_a_block_replaced_by_another_task_while_it_runs_is_not_confused_with_it(repo):
    repo.commit({"TASKS.md": "- [ ] Fix the parser\n"})

    repo.run(work=f"{WRITE_A_FILE}; " + user_writes(repo, "- [ ] Paint a logo\n"))

    assert subjects(repo)[-1] == "Paint a logo"


def test_editing_a_blocked_task_keeps_its_identity_and_its_count(repo):
    repo.commit({"TASKS.md": "- [ ] Hard one\n  - **Details**: first try\n"})
    (blocked,) = repo.run("--max-attempts=1", work="false", code=3)["waiting"]

    repo.commit({"TASKS.md": "- [ ] New\n\n## P0\n- [ ] Hard one\n  - **Details**: clearer\n"})

    task = repo.json("get", blocked["id"])
    assert (task["state"], task["task"]["attempts"], task["task"]["priority"]) == ("blocked", 1, "P0")
    assert repo.json("list")["total"] == 2


def test_details_added_during_the_review_are_worked_and_reviewed_before_it_lands(repo):
    repo.commit({"TASKS.md": queue("a")})
    edited = queue("a") + "  - **Acceptance**: also handles tabs\n"

    repo.run(review=f"{user_writes(repo, edited)}; {APPROVE}")

    assert "also handles tabs" in repo.prompt("a", "implement")
    assert "also handles tabs" in repo.prompt("a", "review")
    assert repo.landed() == ["a"]


def test_claims_and_standing_loops_are_left_alone_and_policies_reach_the_prompt(repo):
    tasks = (
        "# Tasks\n<!-- policy: Never use tabs. -->\n\n- [ ] Theirs (@alice)\n"
        "- [ ] Audit\n  - **Tags**: standing-loop\n- [ ] Do a\n  - **ID**: a\n"
    )
    repo.commit({"TASKS.md": tasks})

    summary = repo.run()

    assert (repo.landed(), summary["reason"], len(summary["waiting"])) == (["a"], "all_tasks_blocked", 2)
    assert "Never use tabs." in repo.prompt("a", "implement")


@pytest.mark.parametrize("text", ["# Tasks\n\n1. Fix the parser\n", "- [ ] Fix\n".encode("utf-16")])
def test_a_file_that_cannot_be_read_is_never_called_finished(repo, text):
    repo.commit({"TASKS.md": text})

    summary = repo.run(code=1)

    assert summary["reason"] == "queue_unreadable"
    assert summary["notices"][0].startswith("TASKS.md:")


def test_many_titles_that_start_alike_get_distinct_ids(repo):
    lines = (f"- [ ] Add a regression test for the importer, case {number}\n" for number in range(1000))
    repo.write({"TASKS.md": "".join(lines)})

    assert len({item["task"]["id"] for item in repo.json("list", "--limit=0")["tasks"]}) == 1000
