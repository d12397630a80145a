import json

from tests.support.plans import part, plan, planned

PROPOSAL = {"type": "feat", "scope": "cli", "summary": "add a", "what": "A file.", "why": "Asked for."}


def test_validate_takes_a_file_and_runs_nothing(repo):
    repo.write(
        {"mine.txt": "", "good.json": json.dumps(plan(part("a", verification={"commands": ["touch ran"]})))}
    )
    assert "The plan is valid" in repo.grind("validate", "good.json").stdout
    assert not (repo.path / "ran").exists()
    inputs = [{"path": path, "kind": "file", "reason": "Read."} for path in ("README.md", "mine.txt")]
    checks = {"commands": ["check -k project", "check -k absent"]}
    bad = json.dumps(plan(part("a", required_inputs=inputs, verification=checks)))
    found = repo.json("validate", "-", input=bad, code=1)["findings"]
    assert [item["code"] for item in found] == [
        "required_input_unavailable",
        "verification_filter_unresolved",
    ]
    assert "cannot read gone.json" in repo.grind("validate", "gone.json", code=1).stderr


def test_an_outside_agent_completes_a_slice_once_and_a_run_does_the_rest(repo):
    id = planned(repo, part("001-a"), part("002-b"))
    complete = ("slice", "complete", "--id", id, "--notes", "Wrote a.", "--proposal-file", "message.json")
    repo.write({"a.txt": "a\n", ".env": "KEY=1\n", "message.json": json.dumps(PROPOSAL)})
    assert "not committed on the target" in repo.grind(*complete, "--slice", "001", code=1).stderr
    repo.git("switch", "-c", "work")
    assert "next slice" in repo.grind(*complete, "--slice", "002", code=1).stderr
    for _ in range(2):
        task = repo.json(*complete, "--slice", "001")["task"]
    assert repo.git("log", "--format=%s", "--name-only", "main..work").split("\n") == [
        "feat(cli): add a",
        "",
        "a.txt",
    ]
    assert (task["claimed_by"], task["slices"][0]["commit"]) == ("Test", repo.git("rev-parse", "HEAD"))

    repo.git("clean", "-f")
    repo.git("switch", "main")
    repo.grind("release", id)
    repo.run(work='echo done > "$GRIND_SLICE.txt"')
    assert repo.git("show", "--format=", "--name-only", "main").split() == ["002-b.txt", "a.txt"]


def test_a_commit_whose_report_was_interrupted_is_adopted(repo):
    id = planned(repo, part("a"))
    repo.git("switch", "-c", "work")
    made = repo.commit({"a.txt": "a"}, f"feat(cli): add a\n\nGrind-Plan: {id}\nGrind-Slice: a")
    repo.write({"later.txt": "", "message.json": json.dumps(PROPOSAL)})
    document = repo.json("slice", "complete", id, "--slice", "a", "--proposal-file", "message.json")
    assert (repo.git("rev-parse", "HEAD"), document["task"]["slices"][0]["status"]) == (made, "completed")


def test_a_slice_that_needs_approval_cannot_be_reported(repo):
    id = planned(repo, part("a", approval={"required": True, "reason": "Risky"}))
    assert "git grind approve" in repo.grind("slice", "complete", id, "--slice", "a", code=1).stderr
