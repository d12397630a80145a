import json
import signal

from tests.support.repo import queue, wait_until

SAY = {"type": "text", "text": "I will \x1b[2Jlook."}
CALL = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "ls -l"}}
EVENTS = {"type": "system", "subtype": "init"}, {"type": "assistant", "message": {"content": [SAY, CALL]}}
HELD = (
    'echo "at $GRIND_TASK"; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; printf end | tee $GRIND_TASK.txt'
)


def test_a_session_reads_as_text_and_tool_calls_followed_by_its_checks(repo):
    repo.commit({"TASKS.md": queue("a")})
    (repo.scratch / "events").write_text("".join(f"{json.dumps(event)}\n" for event in EVENTS))
    repo.run("--verify-command", "echo all green", work='cat "$SCRATCH/events"; echo done > a.txt')
    for arguments in ("a",), ("--id", "a", "--md"), ("a", "--follow"), ():
        text = repo.grind("log", *arguments).stdout
        assert text.index("I will look.") < text.index("→ Bash: ls -l") < text.index("all green")
        assert '"type"' not in text and "\x1b" not in text
    assert repo.json("log", "a")["sessions"][0]["usage"]["cost_usd"] is None


def test_following_shows_each_line_once_as_it_is_written(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    one, every = repo.scratch / "one", repo.scratch / "every"
    with one.open("w") as first, every.open("w") as second:
        of_a, of_all = repo.start("log", "-f", "a", stdout=first), repo.start("log", "-f", stdout=second)
    run = repo.start("run", "--no-review", *repo.agent(HELD))
    try:
        wait_until(lambda: "at a" in one.read_text() and "at a" in every.read_text())
        (repo.scratch / "go").touch()
        assert (run.wait(60), of_a.wait(60)) == (0, 0)
        wait_until(lambda: every.read_text().count("  end") == 2)
    finally:
        for process in run, of_a, of_all:
            process.send_signal(signal.SIGTERM)
            process.wait(60)
    assert [x.strip() for x in one.read_text().splitlines() if x.startswith(" ")] == ["at a", "end"]
    assert every.read_text().count("at b") == 1


def test_a_flood_of_output_is_cut_to_its_end(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(work="seq 2500; echo done > a.txt")
    session = repo.json("log", "a")["transcripts"][0]
    assert (session["left_out"], session["steps"][-1]["text"]) == (500, "2500")


def test_with_nothing_to_show_it_says_so(repo):
    repo.commit({"TASKS.md": queue("a")})
    assert "No session has run" in repo.grind("log", "a").stdout
    assert "git grind run" in repo.grind("log", code=1).stderr
    assert "--follow" in repo.grind("log", "--follow", "--json", code=2).stderr
