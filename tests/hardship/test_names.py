"""Paths, branches, ids and titles with spaces, newlines, leading dashes and non-Latin text."""

import os
import shlex

import pytest

from tests.support.repo import APPROVE, Repo, queue

IDS = ("-rf", "--help", "two words", "задача/一", "a'b\"$(c)*", "wide\u2028line", "x" * 300)


@pytest.mark.parametrize("name", ["-a 日本語 'b' $c [d]", "new\nline", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_the_repository_and_the_home_may_have_any_path(tmp_path, monkeypatch, name):
    repo = Repo.create(tmp_path / "repo")
    repo.commit({"TASKS.md": queue("a")})
    flags = repo.agent()
    repo.path = repo.path.rename(tmp_path / name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / f"{name} state"))

    repo.grind("init", errors="replace")
    repo.grind("run", *flags, "--verify-command=true", errors="replace")

    assert repo.landed() == ["a"]
    for command in (("status",), ("repo", "list"), ("workspace", "list"), ("log", "a"), ("cleanup",)):
        assert repo.grind(*command, errors="replace").stdout


@pytest.mark.parametrize("branch", ["ветка/一", "a'b$(c)#{d}", "README.md"], ids=ascii)
def test_the_target_may_have_any_name(repo, branch):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("tag", branch)
    repo.git("switch", "-qc", branch)

    repo.run(review=APPROVE)

    assert (repo.landed("HEAD"), repo.state("a"), repo.git("status", "-s")) == (["a"], "completed", "")


def test_a_target_whose_name_is_not_utf_8_is_refused(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.git("switch", "-qc", os.fsdecode(b"caf\xe9"))

    assert "branch's name" in repo.grind("run", *repo.agent(), code=2).stderr


def test_a_task_may_have_any_id(repo):
    repo.commit({"TASKS.md": queue(*IDS)})
    for id in IDS:
        offered = repo.json("get", f"--id={id}")["commands"][0]
        words = shlex.split(offered)
        assert f"--id={id}" in words or (id in words and not id.startswith("-")), offered
    agent = "echo $GRIND_TASK >> done.txt"

    repo.grind("run", "--no-review", f"--agent-command={agent}")

    assert repo.json("status")["counts"] == {"completed": len(IDS)}
    assert repo.read("TASKS.md").strip() == "# Tasks"


def test_a_created_task_may_have_any_title(repo):
    titles = ("--amend", "日本語のタイトル", "two\nlines", "# no comment", os.fsdecode(b"caf\xe9"))
    for title in titles:
        repo.grind("create", "--ready", f"--title={title}")

    repo.run()

    subjects = repo.git("log", "--reverse", "--format=%s", "main").split("\n")[1:]
    assert subjects == ["--amend", "日本語のタイトル", "two lines", "# no comment", "caf?"]


def test_files_and_queue_folders_may_have_any_name(repo):
    names = ("-n", "new\nline", ":(top)*", "日本 語", os.fsdecode(b"caf\xe9"))
    repo.write({"-o [一]*/TASKS.md": queue("a"), **dict.fromkeys(names, "old\n")})
    repo.git("add", ".")
    repo.git("commit", "-qm", "Odd names")
    repo.write({"-o [一]*/TASKS.md": queue("a") + "- [ ] Mine (@me)\n"})
    edit = 'for f in ./*; do [ -f "$f" ] && echo new > "$f" && echo new > "$f 2"; done'
    conflict = 'cd "$CHECKOUT"; for f in ./caf* ./new*; do echo mine > "$f"; git commit -qm Mine "$f"; done'

    repo.run(work=f"{edit}; [ $GRIND_ROLE = implement ] || exit 0; {conflict}", review=APPROVE)

    assert {repo.read(name + end) for name in names for end in ("", " 2")} == {"new\n"}
    assert repo.read("-o [一]*/TASKS.md") == "# Tasks\n\n- [ ] Mine (@me)\n"


def test_a_title_that_the_locale_cannot_spell_reaches_the_agent(repo, monkeypatch):
    repo.commit({"TASKS.md": queue("日本語")})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)

    repo.run(work='echo "$GRIND_TITLE" > title')

    assert (repo.landed(), repo.read("title")) == (["日本語"], "Do 日本語\n")
