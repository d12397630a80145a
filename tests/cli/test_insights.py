import pytest

from tests.support.history import fill
from tests.support.repo import Repo, queue

WORK = """case $GRIND_TASK.$GRIND_ROLE in
    stuck.*) echo '{"blocked": "the database is unreachable"}' ;;
    second.implement) touch broken ;;
    *) rm -f broken; echo done > "$GRIND_TASK.txt" ;;
esac"""
CHECK = "test ! -e broken || no-such-linter"


def test_rates_blockers_and_checks_come_from_what_happened(repo):
    assert "No task has been worked" in repo.grind("insights").stdout
    repo.commit({"TASKS.md": queue("first", "second", "stuck")})
    repo.run("--verify-command", CHECK, "--model", "m", work=WORK, code=None)
    found = repo.json("insights")
    assert (found["ship_rate"], found["first_pass_rate"]) == (pytest.approx(2 / 3), 0.5)
    assert found["blockers"] == [{"name": "unreachable service", "count": 1}]
    assert found["failing_checks"] == [{"name": CHECK, "count": 1}]
    assert found["missing_programs"] == [{"name": "no-such-linter", "count": 1}]
    (agent,) = found["agents"]
    assert [agent[x] for x in ("backend", "model", "landed", "cost_per_landed_usd")] == [
        "command",
        "m",
        2,
        None,
    ]
    text = repo.grind("insights").stdout
    assert "67%" in text and "unknown" in text and "$" not in text


def test_the_cost_of_a_landed_task_includes_the_work_that_failed(repo):
    fill(repo.path, 60)
    tasks = repo.json("list", "--all", "--limit", "0")["tasks"]
    settled = [x for x in tasks if x["state"] in ("completed", "blocked", "abandoned")]
    spent = sum(x["task"]["usage"]["cost_usd"] for x in settled)
    found = repo.json("insights")
    assert found["cost_per_landed_usd"] == pytest.approx(spent / found["landed"], abs=1e-5)
    assert found["rework"][0]["rounds"] >= 4
    assert found["sessions"]["cost_usd"]["p50"] < found["sessions"]["cost_usd"]["p95"]


def test_all_repos_add_up_and_the_digest_stays_small(repo, tmp_path):
    both = repo, Repo.create(tmp_path / "other")
    for each in both:
        fill(each.path, 40)
        each.grind("init", "--no-hooks")
    found = repo.json("insights", "--all-repos", cwd=tmp_path)
    assert found["landed"] == sum(each.json("insights")["landed"] for each in both)
    assert {task["id"].partition("/")[0] for task in found["rework"]} == {"repo", "other"}
    digest = repo.grind("insights", "--all-repos", "--digest").stdout
    assert "| ship rate |" in digest and len(digest.encode()) <= 4096
