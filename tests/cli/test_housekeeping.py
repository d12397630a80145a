from pathlib import Path

from tests.support.plans import part, planned
from tests.support.repo import Repo, queue, wait_until

STUCK = """echo half > half.txt; echo '{"blocked": "Which way?"}'"""


def names(rows):
    return [f"{row['kind']} {row['status']}" for row in rows]


def worktrees(repo):
    return len(repo.git("worktree", "list").splitlines())


def prepare(repo, id):
    return Repo(repo.json("workspace", "prepare", id)["task"]["worktree"])


def test_fifty_tasks_with_build_output_leave_bounded_worktrees_and_recoverable_work(repo):
    repo.commit({".gitignore": "build/\n", "TASKS.md": queue("stuck", *(f"t{n}" for n in range(49)))})
    work = f"""
        mkdir -p build; seq 10000 > "build/$GRIND_TASK.o"
        if [ "$GRIND_TASK" = stuck ]; then {STUCK}; else echo done > "$GRIND_TASK.txt"; fi
    """
    repo.run("-j2", work=work, code=None)
    folder = Path(repo.json("config")["folder"])
    made = worktrees(repo) - 1
    assert len(repo.landed()) == 49 and 0 < made <= 3  # One for each job, and one to land in.
    assert names(repo.json("cleanup", "--dry-run")["removed"]) == ["slot clean"] * made
    assert worktrees(repo) == made + 1
    assert names(repo.json("cleanup", "--force", "--older-than=0")["kept"]) == ["saved work active"]
    assert (worktrees(repo), len(list(folder.glob("logs/*")))) == (1, 1)
    assert {path.name for path in folder.rglob("*.o")} <= {"stuck.o"}
    assert prepare(repo, "stuck").read("half.txt") == "half\n"


def test_a_slot_in_use_or_left_by_a_killed_run_is_kept(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = 'echo half > half.txt; touch "$SCRATCH/begun"; until [ -e "$SCRATCH/end" ]; do sleep 0.1; done'
    with repo.start("run", "--no-review", *repo.agent(work)) as run:
        try:
            wait_until((repo.scratch / "begun").exists)
            assert "slot active" in names(repo.json("cleanup", "--force")["kept"])
        finally:
            run.kill()
            (repo.scratch / "end").touch()
    assert "slot dirty" in names(repo.json("cleanup")["kept"])
    repo.run(work="cp half.txt whole.txt")
    assert repo.read("whole.txt") == "half\n"
    unsaved = Path(repo.json("config")["folder"], "slots/0/unsaved-1")  # Edits that could not be saved.
    unsaved.mkdir()
    assert "slot clean" in names(repo.json("cleanup")["removed"]) and unsaved.exists()


def test_unlanded_work_of_a_finished_task_goes_only_by_force(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("a", work=STUCK, code=None)
    repo.grind("abandoned", "a", "--reason", "No")
    repo.write({"TASKS.md": repo.read("TASKS.md") + "\nMy own line.\n"})
    document = repo.json("cleanup")
    assert (names(document["removed"]), names(document["kept"])) == (
        ["slot clean", "entries clean"],
        ["saved work unmerged"],
    )
    assert repo.read("TASKS.md") == queue("b") + "\nMy own line.\n"
    [backup] = Path(repo.json("config")["folder"]).glob("queue-backups/*")
    assert "Do a" in backup.read_text()
    repo.grind("cleanup", "--force")
    assert not repo.git("for-each-ref", "refs/grind-private/work")
    repo.run()
    assert repo.landed() == ["b"]


def test_a_prepared_worktree_goes_once_its_work_has_landed(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land=none")
    mine = prepare(repo, "a")
    assert (prepare(repo, "a").path, mine.git("status", "--porcelain")) == (mine.path, "")
    assert (mine.read("a.txt"), repo.state("a")) == ("done\n", "merge")
    assert "branch active" in names(repo.json("workspace", "clean", "a", "--force")["kept"])
    repo.commit({"other.txt": "1"})
    repo.git("merge", "--squash", "grind/a")
    repo.git("commit", "-m", "Squashed by hand")
    mine.write({"notes.txt": "mine"})
    assert names(repo.json("workspace", "status", "a")["workspaces"]) == ["branch dirty"]
    mine.commit({"notes.txt": "mine"})
    assert names(repo.json("workspace", "clean", "a")["kept"]) == ["branch unmerged"]
    mine.git("reset", "--hard", "HEAD~")
    assert names(repo.json("workspace", "clean", "a")["removed"]) == ["branch clean"]
    assert (mine.path.exists(), repo.git("branch", "--list", "grind/*")) == (False, "")


def test_a_prepared_plan_has_its_checkpoints_and_the_edits_since(repo):
    id = planned(repo, part("a"), part("b"))
    repo.run(work=f'if [ "$GRIND_SLICE" = a ]; then echo a > a.txt; else {STUCK}; fi', code=None)
    mine = prepare(repo, id)
    assert mine.git("diff", "--name-only", "main", "HEAD") == "a.txt"
    assert mine.git("status", "--porcelain") == "A  half.txt"
    mine.write({"more.txt": "more"})
    repo.grind("workspace", "clean", id, "--force-active", "--force")
    assert not mine.path.exists()
    assert prepare(repo, id).read("more.txt") == "more"


def test_a_persons_own_branch_is_never_removed_unmerged(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("switch", "-c", "mine")
    repo.commit({"a.txt": "a"})
    repo.grind("implemented", "a")
    repo.git("switch", "main")
    repo.grind("abandoned", "a", "--reason", "No")
    assert "branch protected" in names(repo.json("cleanup", "--force")["kept"])
    assert repo.git("show", "mine:a.txt") == "a"
