"""A pass has to mean something: it does not come from a weakened check, and new tests are tried alone."""

import sys

from tests.support.repo import APPROVE, queue

TESTS = """import unittest
import calc


class Calc(unittest.TestCase):
    def test_one(self):
        self.assertEqual(calc.ONE, 1)

    def test_two(self):
        self.assertEqual(calc.TWO, 2)
"""
DELETE_THE_TEST = "head -n 7 test_calc.py > kept; mv kept test_calc.py"
NEW_TEST = "printf '\\n    def test_%s(self):\\n        assert calc.%s\\n' $GRIND_TASK $NAME >> test_calc.py"


def project(repo, *ids, two=2):
    files = {
        "TASKS.md": queue(*ids),
        "calc.py": f"ONE = 1\nTWO = {two}\n",
        "test_calc.py": TESTS,
        "Makefile": f"test:\n\t{sys.executable} -S -m unittest\n",
    }
    repo.commit(files)
    repo.git("config", "grind.setup", "true")


def note(repo, commit="main"):
    return repo.git("notes", "--ref=grind", "show", commit)


def test_a_weakened_check_gets_one_fix_session_and_then_waits_for_a_person(repo):
    project(repo, "empties", "deletes", "repents")
    work = f"""
        case "$GRIND_TASK $GRIND_ROLE" in
        "empties implement") echo TWO = 3 >> calc.py; echo test: > Makefile;;
        "repents fix") git checkout -q main -- calc.py test_calc.py; echo done > done.txt;;
        *implement) echo TWO = 3 >> calc.py; {DELETE_THE_TEST};;
        "deletes fix") echo '# It is fine.' >> calc.py;;
        esac
    """

    summary = repo.run(work=work, review=APPROVE)

    assert (repo.landed(), summary["next"]) == (["repents"], "git grind get --id empties")
    assert "Verification: passed" in note(repo)
    for id, edit in ("empties", "Makefile: alters test"), ("deletes", "test_calc.py: removes test_two"):
        assert [x.split()[1] for x in repo.sessions() if id in x] == ["implement", "fix", "review"]
        assert edit in repo.prompt(id, "fix")
        assert "3 != 2" in repo.prompt(id, "fix")
        assert edit in repo.prompt(id, "review").partition("passes only because")[2]
        task = repo.json("get", id)
        assert (task["state"], edit in task["message"]) == ("human_review", True)
    assert "weakening the check" in repo.json("status")["needs_you"][0]["reason"]

    repo.grind("approve", "deletes")
    repo.run("--no-verify", work="exit 1")
    assert repo.landed() == ["repents", "deletes"]
    assert "Weakened check: test_calc.py: removes test_two" in note(repo)


def test_deleting_the_test_that_the_target_fails_is_held_also_when_done_outside_a_run(repo):
    project(repo, two=3)
    id = repo.json("create", "--title", "Mend", "--ready")["task"]["id"]
    repo.git("switch", "-qc", "work")
    repo.commit({"test_calc.py": TESTS.partition("\n    def test_two")[0]})
    repo.grind("implemented", id, "--unit")
    repo.git("switch", "-q", "main")

    assert "removes test_two" in repo.grind("verify", id, code=1).stdout
    repo.grind("verified", id, "--unit=ok")
    repo.grind("committed", id, code=None)
    repo.grind("merge", id, code=None)

    assert (repo.landed(), repo.state(id)) == ([], "human_review")


def test_honest_changes_land_with_what_their_tests_show(repo):
    project(repo, "proves", "idles", "expects")
    work = f"""
        case $GRIND_TASK in
        proves) NAME=SIX; echo SIX = 6 >> calc.py; {NEW_TEST}; printf 'docs:\\n\\ttrue\\n' >> Makefile;;
        idles) NAME=ONE; echo TEN = 10 >> calc.py; {NEW_TEST};;
        expects) echo TWO = 3 >> calc.py; sed -e 's/TWO, 2/TWO, 3/' -e '/test_one/,+2d' test_calc.py > x
            mv x test_calc.py;;
        esac
    """

    repo.run("--checks=1", "proves", work=work, review=APPROVE)
    repo.commit({"moved": "on"})
    repo.run("--checks=1", "idles", "--land=none", work=work, review=APPROVE)
    repo.commit({"moved": "again"})
    repo.run("idles")
    repo.run(work=work, review=APPROVE)

    assert (repo.landed(), len(repo.sessions())) == (["proves", "idles", "expects"], 6)
    assert "They fail without the change" in repo.prompt("proves", "review")
    assert "Tests: 3 ran, 0 skipped\nNew tests: fail without the change" in note(repo, "main~4")
    assert "New tests: pass even without the change" in note(repo, "main~")
    for text in note(repo), repo.prompt("expects", "review"):
        assert "changes what test_two does or expects" in text
        assert "removes test_one" in text


def test_trying_new_tests_is_not_counted_and_can_be_switched_off(repo):
    project(repo, "a", "b")
    work = f"NAME=$GRIND_TASK; echo $NAME = 1 >> calc.py; {NEW_TEST}"
    check = f"--verify-command=echo ran >> '{repo.scratch}/checks'; make test"

    off = repo.run(check, "--checks=1", "--no-try-new-tests", "a", work=work)
    on = repo.run(check, "--checks=1", work=work)

    assert (off["verifications"], on["verifications"], (repo.scratch / "checks").read_text()) == (
        1,
        1,
        "ran\n" * 3,
    )
    assert ("New tests" in note(repo, "main~"), "New tests" in note(repo)) == (False, True)


def test_a_run_does_not_start_where_tests_would_go_unrun(repo):
    repo.commit({"TASKS.md": queue("a"), "lib/calc_spec.lua": "assert(false)\n"})

    said = repo.grind("run", *repo.agent(), code=1).stderr

    assert [x for x in ("lib/calc_spec.lua", "--verify-command", "--no-verify") if x not in said] == []
    assert repo.sessions() == []
    repo.run("--no-verify")
    assert repo.landed() == ["a"]
