import shutil

from tests.support.repo import Repo, queue


def names(repo):
    return sorted(item["name"] for item in repo.json("repo", "list")["repositories"])


def test_init_and_run_register_a_repository_once_whichever_worktree_they_are_in(repo, tmp_path):
    assert "No repository is registered" in repo.grind("repo", "list").stdout
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    assert names(repo) == ["repo"]
    repo.git("worktree", "add", str(tmp_path / "linked"))
    repo.grind("init", "--no-hooks", cwd=tmp_path / "linked")
    assert names(repo) == ["repo"]
    shown = repo.json("repo", "show", "repo", cwd=tmp_path)
    assert (shown["path"], shown["counts"]) == (str(repo.path), {"completed": 1})
    assert repo.json("repo", "show") == shown
    assert str(repo.path) in repo.grind("repo", "list").stdout


def test_two_with_one_name_go_by_id_or_path(repo, tmp_path):
    twin = Repo.create(tmp_path / "elsewhere" / "repo")
    for each in repo, twin:
        each.grind("init", "--no-hooks")
    assert "could mean" in repo.grind("repo", "show", "repo", code=1).stderr
    assert repo.json("repo", "show", str(twin.path))["name"] in names(repo)
    assert "git grind repo list" in repo.grind("repo", "show", "nothing", code=1).stderr


def test_doctor_fails_for_one_that_is_gone_until_it_is_forgotten(repo):
    inner = Repo.create(repo.path / "inner")
    inner.grind("init", "--no-hooks")
    assert repo.grind("repo", "doctor").stdout.startswith("ok")
    shutil.rmtree(inner.path / ".git")
    assert "git grind repo forget inner-" in repo.grind("repo", "doctor", code=1).stdout
    repo.grind("repo", "forget", "inner")
    assert repo.json("repo", "doctor") == {"repositories": []}
