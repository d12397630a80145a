import os

import pytest

from gitstate.actions.prompt_installing import install_prompts
from gitstate.actions.prompts import stale_prompts
from gitstate.actions.workspace import Workspace
from gitstate.agents.answers import structured
from gitstate.model.plans import read_plan


@pytest.fixture
def clients(repo, monkeypatch):
    for name in ("claude", "codex", "pi"):
        (repo.scratch / name).write_text("#!/bin/sh\nexit 1\n")
        (repo.scratch / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo.scratch}:{os.environ['PATH']}")


def test_with_no_client_nothing_is_installed(repo, home):
    assert "no coding agent" in repo.grind("install-prompts", code=1).stderr
    assert not list(home.rglob("SKILL.md"))


def test_each_client_gets_the_prompts_and_the_users_own_files_stay(repo, home, clients):
    own, edited = home / ".claude/skills/grind-plan/SKILL.md", home / ".agents/skills/grind-slice/SKILL.md"
    own.parent.mkdir(parents=True)
    own.write_text("Mine")
    repo.grind("install-prompts", "--check", code=1)
    assert list(home.rglob("SKILL.md")) == [own]
    repo.grind("install-prompts")
    assert len(list(home.rglob("SKILL.md"))) == 12
    assert (home / ".agents/skills/git-grind/SKILL.md").read_text().startswith(repo.grind("skill").stdout)
    edited.write_text(edited.read_text().replace("slices", "pieces"))
    rows = repo.json("install-prompts")["prompts"]
    assert {row["path"] for row in rows if row["status"] != "current"} == {str(own), str(edited)}
    assert own.read_text() == "Mine"
    repo.grind("install-prompts", "--force")
    assert own.read_text().startswith("---\nname: grind-plan\n")
    assert [path.read_text() for path in own.parent.glob("*.bak")] == ["Mine"]


def test_what_another_version_installed_is_stale(repo, clients):
    install_prompts(os.environ, "An older skill\n", check=False, force=False)
    skill = repo.json("skill")["skill"]
    with Workspace(repo.path) as workspace:
        assert len(stale_prompts(workspace, skill)) == 2
        repo.grind("install-prompts")
        assert stale_prompts(workspace, skill) == []


def test_an_override_applies_once_it_is_on_the_target(repo):
    built_in = repo.grind("prompt", "review").stdout
    repo.grind("draft-prompt", "review")
    assert repo.read(".grind/prompts/review.md") == built_in
    assert "--force" in repo.grind("draft-prompt", "review", code=1).stderr
    repo.grind("draft-prompt", "review", "--force", "--from", "-", input="Be strict.\n\n$diff\n")
    assert repo.grind("prompt", "review").stdout == built_in
    repo.commit({".grind/prompts/review.md": repo.read(".grind/prompts/review.md")})
    assert repo.grind("prompt", "review").stdout == "Be strict.\n\n$diff\n\n$project\n\n$task\n\n$situation\n"
    repo.grind("draft-prompt", "../escape", code=2)
    assert "grind-question-me" in repo.grind("prompt", "unknown", code=1).stderr


def test_the_example_in_the_slicing_prompt_is_a_plan(repo, tmp_path):
    text = repo.grind("prompt", "slice", "--arguments", "dark mode", cwd=tmp_path).stdout
    assert "dark mode" in text
    assert read_plan(structured(text, "")).unknown_fields == ()
