from tests.support.history import fill

ENTRY = "- [ ] Fix <b>login</b>\n  - **ID**: a\n  - **Details**: Ask ops@example.com; password=hunter2\n"
REJECT = """echo '{"verdict": "changes_requested", "summary": "Not yet",
    "findings": [{"file": "a.txt", "message": "RAW FINDING", "severity": "major"}]}'"""


def test_it_holds_only_what_is_allowed_and_counts_what_it_took_out(repo):
    repo.commit({"TASKS.md": ENTRY})
    flags = "--verify-command", "echo CHECK OUTPUT", "--model", "MODELNAME", "--max-rework-attempts", "0"
    repo.run(*flags, review=REJECT, code=3)
    text = repo.grind("report", "--output", "-", "a").stdout
    for private in "ops@", "hunter2", "RAW FINDING", "CHECK OUTPUT", "MODELNAME":
        assert private not in text + repo.grind("report", "a", "--json").stdout
    assert text.startswith('---\nschema: "git-grind.report.v1"\n') and r"# Fix \<b\>login\</b\>" in text
    for fact in "Findings: 1 major", "Cost: unknown", "Credentials: 1", "Emails: 1", "State: blocked":
        assert f"- {fact}\n" in text


def test_planning_only_says_nothing_of_the_work(repo):
    fill(repo.path, 8)
    id = repo.json("list", "--state", "human_review")["tasks"][0]["task"]["id"]
    full, planning = (repo.grind("report", id, *flags).stdout for flags in ((), ("--planning-only",)))
    assert "### Slice 2: Write the change" in full and "### Slice 2: Write the change" in planning
    for fact in "Wrote the change", "Cost", "human_review", "approved":
        assert fact in full and fact not in planning


def test_a_file_is_replaced_only_by_force(repo):
    repo.commit({"TASKS.md": ENTRY})
    repo.write({"out.md": "mine"})
    assert "--force" in repo.grind("report", "a", "--output", "out.md", code=1).stderr
    assert repo.read("out.md") == "mine"
    assert repo.json("report", "a", "--output", "out.md", "--force")["path"] == "out.md"
    assert "## Planning Context" in repo.read("out.md")


def test_the_last_scan_refuses_a_secret_that_got_through(repo, monkeypatch):
    repo.commit({"TASKS.md": ENTRY})
    monkeypatch.setenv("DEPLOY_PASSWORD", "Planning Context")
    assert "credential" in repo.grind("report", "a", "--output", "out.md", code=1).stderr
    assert not (repo.path / "out.md").exists()


def test_an_entry_reads_as_its_fields_without_their_markup(repo):
    repo.write({"TASKS.md": "- [ ] Fix it\n  - **ID**: a\n  - **Details:** the login\n"})

    assert repo.json("report", "a")["planning"]["description"] == "- ID: a\n- Details: the login"
