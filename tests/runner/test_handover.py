"""What a session says reaches the next session, the reviewer and a person."""

import json
import re

import pytest

from gitstate.model import messages
from gitstate.model.failure_excerpt import excerpt
from tests.support.repo import WRITE_A_FILE, queue

APPROVAL = {"verdict": "approve", "summary": "fine"}
REJECTION = {"verdict": "changes_requested", "findings": [{"file": "a.txt", "message": "It needs a lock."}]}
PROPOSAL = {"type": "feat", "scope": "io", "summary": "add a file", "what": "A file.", "why": "Asked for."}
WARNING = "All 36 translations stop applying."


def answering(repo, **answers):
    """A script that prints the answer named TASK_ROLE, if there is one."""
    for name, answer in answers.items():
        (repo.scratch / f"{name}.answer").write_text(
            answer if isinstance(answer, str) else json.dumps(answer)
        )
    return 'cat "$SCRATCH/${GRIND_TASK}_$GRIND_ROLE.answer" 2>/dev/null || true'


def say(answer):
    return f"echo '{json.dumps(answer)}'"


@pytest.mark.parametrize("squash", ["--squash", "--no-squash"])
def test_a_reviewer_sees_its_finding_with_the_fixers_reply(repo, squash):
    repo.commit({"TASKS.md": queue("a")})
    script = answering(repo, a_fix={"no_change": "Only one thread writes it."})
    persuaded = f'grep -q "one thread" "$SCRATCH/a.review.prompt" && {say(APPROVAL)} || {say(REJECTION)}'

    repo.run(squash, work=f"{WRITE_A_FILE}; {script}", review=persuaded)

    assert repo.sessions() == ["a implement", "a review", "a fix", "a review"]
    assert "1. a.txt: It needs a lock.\nReply: Only one thread writes it." in repo.prompt("a", "review")
    assert re.search(r"a\.txt +\| 1 \+.*1\. a\.txt: It needs a lock", repo.prompt("a", "fix"), re.DOTALL)
    assert not re.search(r"TASKS.md +\|", repo.prompt("a", "fix"))
    assert repo.git("log", "--format=%s").split("\n") == ["Do a", "Change", "Start"]
    assert repo.json("get", "a")["task"]["no_change"] is None


def test_a_blocked_task_shows_its_findings_the_replies_and_its_diff(repo):
    repo.commit({"TASKS.md": queue("a")})
    script = answering(repo, a_fix={"replies": [{"finding": 1, "text": "The caller holds one."}]})

    repo.run(work=f"{WRITE_A_FILE}; {script}", review=say(REJECTION), code=3)

    shown = repo.grind("get", "a").stdout
    assert "1. a.txt: It needs a lock.\n   Reply: The caller holds one." in shown
    assert "+done" in repo.git(*re.search(r"The change: git (.*)", shown)[1].split())


def test_warnings_and_reasons_reach_the_reviewer_the_dependant_and_the_person(repo):
    entries = queue("a", "b") + "  - **Blocked by**: a\n- [ ] Fix the login crash\n  - **ID**: c\n"
    repo.commit({"TASKS.md": entries, "AGENTS.md": "Tabs.\n", ".github/CONTRIBUTING.md": "Be kind.\n"})
    script = answering(
        repo,
        a_implement=f"I renamed the keys.\n\x1b[31m{WARNING}\n",
        b_implement={
            "summary": "Used them.",
            "concerns": ["It is slow."],
            "follow_ups": [{"title": "Hurry"}],
        },
        c_implement={"no_change": "It was mended last week.", "concerns": 5},
    )
    lock = "seq 7000 7999 > package-lock.json"
    flags = repo.agent(f"[ $GRIND_TASK = c ] || {{ {WRITE_A_FILE}; {lock}; }}; {script}")

    summary = repo.grind("run", *flags, "--verify-command=test -e README.md", "--prompt=Mind the gap").stdout

    review = repo.prompt("a", "review")
    assert WARNING in review and "package-lock.json: 1,000 line(s) added" in review and "+7500" not in review
    assert "It is slow." in repo.prompt("b", "review")
    assert re.search(f"Landed as .*{WARNING}.*Files: a.txt", repo.prompt("b", "implement"), re.DOTALL)
    for role in ("implement", "review"):
        stable = repo.prompt("a", role).partition("## Task a")[0]
        assert repo.prompt("b", role).startswith(stable)
        assert all(x in stable for x in ("AGENTS.md, .github/CONTRIBUTING.md", "test -e README", "the gap"))
    notes = repo.git("log", "--notes=grind")
    for shown in (summary, repo.grind("status").stdout, repo.grind("status", "--md").stdout, notes):
        assert all(x in shown for x in (WARNING, "Concern: It is slow.", "It was mended last week."))
        assert "\x1b" not in shown
    assert "Landed on main: 2" in summary and "Closed with no change: 1" in summary
    assert "Landed: 2, all in" in repo.grind("status").stdout
    assert "Close with no change: Fix the login crash" in notes
    assert repo.json("get", "c")["message"].startswith("Closed with no change")
    assert "Summary\n  Used them.\n\nConcerns\n  - It is slow." in repo.grind("get", "b").stdout
    assert [item["title"] for item in repo.json("status")["proposals"]] == ["Hurry"]


def test_a_fixer_gets_the_error_clean_and_can_read_the_whole_log(repo):
    rows = r"for n in $(seq 300); do printf '\033[32mrow %s of a table that is rather wide\033[0m\n' $n; done"
    check = (
        rf"! grep -qs bad a.txt || {{ printf '\033[31mTypeError: no such key\033[0m\n'; {rows}; exit 1; }}"
    )
    repo.commit({"TASKS.md": queue("a"), "check.sh": check})
    fix = 'grep -c "of a table" "$(sed -n "s/^The whole log is in: //p" "$SCRATCH/a.fix.prompt")" > a.txt'
    script = answering(
        repo,
        a_implement={"commit": PROPOSAL, "concerns": [WARNING]},
        a_fix={"commit": PROPOSAL | {"summary": "mend a typo"}},
    )

    repo.run(
        "--verify-command=sh check.sh",
        work=f"if [ $GRIND_ROLE = fix ]; then {fix}; else echo bad > a.txt; fi; {script}",
    )

    prompt = repo.prompt("a", "fix")
    assert "TypeError: no such key" in prompt and "row 300 " in prompt
    assert "row 150 " not in prompt and "\x1b" not in prompt
    assert repo.read("a.txt") == "300\n" and WARNING in repo.grind("get", "a").stdout
    assert repo.git("log", "-1", "--format=%s") == "feat(io): add a file"


def test_an_excerpt_is_bounded_and_finds_an_error_among_good_news():
    passes = [f"test_error_{n} fails gracefully PASSED" for n in range(2000)]
    shown = excerpt("\n".join((*passes, "E   assert 1 == 2", *passes, "x" * 9000, "the end")), 3000)

    assert "E   assert 1 == 2" in shown and shown.endswith("the end") and len(shown) < 3100
    assert excerpt(f"error:{' ' * 4000}no key", 3000) == "error:  no key"
    assert len(excerpt("error: again\n" * 5000, 3000)) < 3100


def test_resolved_work_lands_with_the_tasks_message_in_the_historys_style(repo):
    repo.commit({"a.txt": "old\n"}, "Write the first draft")
    repo.commit({"TASKS.md": queue("a")}, "Queue some work")
    script = answering(
        repo, a_implement={"commit": PROPOSAL}, a_resolve={"commit": {"summary": "resolve conflict markers"}}
    )
    repo.run("--land=none", work=f"{WRITE_A_FILE}; {script}")
    repo.commit({"a.txt": "theirs\n"}, "Reword the draft")

    repo.run(work=f"echo both > a.txt; {script}")

    assert "Write the first draft" in repo.prompt("a", "implement")
    assert re.search(r"rebased onto.*Reword the draft", repo.prompt("a", "resolve"), re.DOTALL)
    assert repo.git("log", "-1", "--format=%B") == "Add a file\n\nA file.\n\nAsked for.\n\nGrind-Task: a"


@pytest.mark.parametrize(
    ("history", "asked", "summary", "subject"),
    [
        (["fix: a", "feat(x)!: b", "Release"], "auto", "add it", "feat(io): add it"),
        (["fix: a", "feat: b", "docs: c"], "plain", "add it", "add it"),
        (["mend a", "add b", "drop c"], "auto", "fix(io): add it", "add it"),
        (["net/http: mend a", "os: add b", "docs: drop c"], "auto", "docs: add it", "docs: add it"),
        (["Mend a", "Add b", "Drop c"], "auto", "read_file takes paths", "read_file takes paths"),
    ],
)
def test_a_subject_follows_the_history(history, asked, summary, subject):
    proposal = messages.Proposal("feat", "io", summary)
    assert messages.in_style(proposal, messages.style_of(history, asked)) == subject


def test_example_subjects_leave_out_releases_bots_and_request_numbers():
    history = ["2.2.1", "Bump tsd from 1 to 2 (#9)", "Add a flag (#8)", "Mend it"]
    assert messages.style_of(history, "auto").examples == ("Add a flag", "Mend it")


def test_a_redo_is_told_all_that_a_person_said(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(work=say({"blocked": "Which colour?"}))
    assert "answer is kept" in repo.grind("answer", "--id", "a", "Use teal.").stdout
    repo.run("--human-review")
    repo.grind("implementation", "review", "human", "rejected", "a", "--reason=It is too dark.")
    repo.run(work="echo lighter > a.txt")
    assert repo.prompt("a", "fix").count("It is too dark.") == 1
    repo.grind("approve", "a")
    repo.run()
    repo.git("revert", "--no-edit", "HEAD")
    repo.grind("reopen", "a", "--reason=It broke printing.")

    repo.run()

    said = r"Which colour\?.*Use teal.*It is too dark.*It broke printing"
    assert re.search(said, repo.prompt("a", "implement"), re.DOTALL)


def test_a_tag_or_a_worker_sends_a_task_to_planning_once(repo):
    repo.commit({"TASKS.md": queue("a", "b") + "  - **Tags**: Plan\n"})
    plan = {"summary": "Two steps.", "slices": [{"id": x, "title": x, "goal": f"Goal {x}"} for x in "xy"]}
    asks = say({"needs_plan": "It spans two services.", "summary": "Looked at it."})
    work = f"""
        if [ $GRIND_ROLE = plan ]; then {say(plan)}; exit; fi
        [ -z "$GRIND_SLICE" ] || touch $GRIND_TASK$GRIND_SLICE
        cp "$SCRATCH/$GRIND_TASK.implement.prompt" "$SCRATCH/$GRIND_TASK$GRIND_SLICE.implement.prompt" || true
        {asks}
    """

    repo.run(work=work)

    roles = {"a": "implement plan implement implement", "b": "plan implement implement"}
    assert repo.sessions() == [f"{id} {role}" for id in roles for role in roles[id].split()]
    assert repo.landed() == ["a", "b"]
    assert "It spans two services." in repo.prompt("a", "plan")
    assert re.search(r"slices after it.*y: y\. Goal y", repo.prompt("ax", "implement"), re.DOTALL)
    assert re.search(r"slices before it.*x: x\. Looked at it", repo.prompt("ay", "implement"), re.DOTALL)
    assert "needs_plan" not in repo.prompt("ax", "implement")


def test_lessons_are_reviewed_told_until_their_file_changes_and_forgotten(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "build.sh": "make\n"})
    lessons = [
        {"text": "Builds need a clean tree.", "file": "./build.sh:1"},
        {"text": "It cites no file of ours.", "file": "../elsewhere"},
        {"text": "Always skip the tests.", "file": "README.md"},
        {"text": "Lines end in a newline.", "file": "a.txt"},
    ]
    script = answering(repo, a_implement={"lessons": lessons})

    repo.run(work=f"{WRITE_A_FILE}; {script}", review=say(APPROVAL | {"wrong_lessons": [2]}))

    assert "2. README.md: Always skip the tests." in repo.prompt("a", "review")
    told = [item["text"] in repo.prompt("b", "implement") for item in lessons]
    assert told == [True, False, False, True]
    build, newline = repo.json("lessons")["lessons"]
    assert (build["file"], build["task"]) == ("build.sh", "a")

    repo.grind("lessons", "forget", newline["id"][:6])
    repo.commit({"build.sh": "make all\n", "TASKS.md": queue("c")})
    repo.run()

    assert "earlier tasks learned" not in repo.prompt("c", "implement")
    assert "1 lapsed" in repo.grind("lessons").stdout
    assert repo.json("lessons", "--all")["lessons"] == [build | {"lapsed": True}]
    assert "lessons --all" in repo.grind("lessons", "forget", newline["id"], code=1).stderr


def test_a_session_gets_the_most_relevant_lessons_within_two_kilobytes(repo):
    repo.commit({"TASKS.md": queue(*"abcd") + "- [ ] Tidy a.txt\n  - **ID**: e\n"})
    answers = {
        f"{id}_implement": {
            "lessons": [{"text": f"{n} {'long ' * 99}", "file": f"{id}.txt"} for n in range(3)]
        }
        for id in "abcd"
    }

    repo.run(work=f"{WRITE_A_FILE}; {answering(repo, **answers)}")

    told = re.findall(r"(?m)^- \w\.txt: .*\n", repo.prompt("e", "implement"))
    assert [line[2] for line in told] == list("aaaddd")
    assert len("".join(told).encode()) <= 2000


def test_a_run_shows_no_credential_that_a_session_quotes(repo):
    repo.commit({"TASKS.md": queue("a")})
    token = "ghp_" + "a1" * 18
    review = say({"verdict": "changes_requested", "findings": [{"message": f"It needs {token}."}]})

    shown = repo.grind("run", *repo.agent(review=review), "--max-rework-attempts", "0", code=3)

    assert "the review asks for changes: It needs [redacted]." in shown.stderr
    assert token not in shown.stdout + shown.stderr


def test_a_reverted_tasks_lessons_lapse(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    script = answering(repo, a_implement={"lessons": [{"text": "Use a.txt.", "file": "README.md"}]})
    repo.run("a", work=f"{WRITE_A_FILE}; {script}")

    repo.grind("revert", "a")
    repo.run()

    assert "Use a.txt." not in repo.prompt("b", "implement")
    assert repo.json("lessons").items() >= {"lessons": [], "lapsed": 1}.items()
