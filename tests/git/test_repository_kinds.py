"""The main job in every kind of repository."""

import os

import pytest

from tests.actions.calls import create
from tests.support.repo import Repo, queue
from tests.support.tools import from_conda

FILES = {"TASKS.md": queue("a", "b"), "Makefile": "test:\n\ttest -e README.md\n"}


@pytest.fixture
def current_git(home, monkeypatch, tmp_path):
    folder = tmp_path / "current git"
    folder.mkdir()
    (folder / "git").symlink_to(from_conda("git=2.56.0") / "git")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def assert_the_main_job_works(repo, branch="main"):
    repo.run(review="""echo '{"verdict": "approve"}'""")

    assert repo.landed(branch) == ["a", "b"]
    assert (repo.read("b.txt"), repo.git("status", "--porcelain")) == ("done\n", "")
    assert "passed (make test)" in repo.git("notes", "--ref=grind", "show", branch)
    assert repo.json("status")["counts"] == {"completed": 2}
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work") == ""
    signers = f"gpg.ssh.allowedSignersFile={repo.json('config')['allowed_signers']}"
    repo.git("-c", signers, "verify-commit", *repo.git("rev-list", "--glob=refs/grind/log").split())
    repo.git("fsck", "--strict")


@pytest.mark.parametrize(
    "flags",
    [(), ("--object-format=sha256",), ("--ref-format=reftable",)],
    ids=["files", "sha256", "reftable"],
)
def test_each_format_with_a_current_git(current_git, tmp_path, flags):
    repo = Repo.create(tmp_path / "repo", *flags)
    tip = repo.commit(FILES)
    repo.git("update-ref", "--stdin", input="".join(f"create refs/heads/b{n} {tip}\n" for n in range(300)))

    assert_the_main_job_works(repo)

    assert len(repo.git("branch").splitlines()) == 301


def test_a_linked_worktree_of_a_reftable_repository(current_git, tmp_path):
    repo = Repo.create(tmp_path / "repo", "--ref-format=reftable", "--object-format=sha256")
    repo.commit(FILES)
    repo.git("worktree", "add", "-qb", "side", tmp_path / "side")

    assert_the_main_job_works(Repo(tmp_path / "side"), "side")


def test_a_linked_worktree_lands_on_its_own_branch_and_shares_the_state(repo, tmp_path):
    tip = repo.commit(FILES)
    repo.git("worktree", "add", "-qb", "side", tmp_path / "side")

    assert_the_main_job_works(Repo(tmp_path / "side"), "side")

    assert (repo.git("rev-parse", "main"), repo.git("status", "--porcelain")) == (tip, "")
    assert repo.state("a") == "completed"


def test_a_worktree_of_a_bare_repository(repo, tmp_path):
    repo.commit(FILES)
    repo.clone(tmp_path / "bare.git", "--bare").git("worktree", "add", "-q", tmp_path / "main", "main")

    assert_the_main_job_works(Repo(tmp_path / "main"))


@pytest.fixture
def superproject(repo, tmp_path):
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.commit(FILES)
    outer = Repo.create(tmp_path / "outer")
    outer.git("submodule", "add", "-q", repo.path, "inner")
    outer.git("commit", "-qm", "Add a submodule")
    return outer


def test_inside_a_submodule(superproject):
    inner = Repo(superproject.path / "inner")

    assert_the_main_job_works(inner)

    assert superproject.git("for-each-ref", "refs/grind") == ""
    assert inner.git("rev-parse", "--show-toplevel") == str(inner.path)


def test_a_project_whose_checks_need_its_submodule(superproject):
    superproject.commit(FILES | {"Makefile": "test:\n\ttest -e inner/README.md\n"})

    assert_the_main_job_works(superproject)


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--sparse"])
def test_a_clone_that_lacks_part_of_the_repository(repo, tmp_path, flag):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit({"folder/file": "old\n"})
    repo.commit(FILES | {"folder/file": "new\n"})
    clone = repo.clone(tmp_path / "clone", flag)

    assert_the_main_job_works(clone)

    assert clone.git("show", "main:folder/file") == "new"


def test_a_path_with_spaces_and_a_separate_git_directory(tmp_path):
    repo = Repo.create(tmp_path / "my prøject", f"--separate-git-dir={tmp_path / 'git dir'}")
    repo.commit(FILES)

    assert_the_main_job_works(repo)


def test_gits_location_variables_reach_no_session(repo, tmp_path, monkeypatch):
    repo.commit(FILES)
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(repo.path))

    repo.run(work='touch "$GRIND_TASK.txt"; git add -A; git commit -qm mine')

    assert (repo.landed(), repo.git("status", "--porcelain")) == (["a", "b"], "")


def test_without_an_identity_writes_say_what_to_set_and_reads_work(repo, home):
    repo.commit(FILES)
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")

    for command in (("run", *repo.agent()), ("create", "--title=A task")):
        assert "git config --global user.email" in repo.grind(*command, code=1).stderr

    assert (repo.sessions(), repo.json("list")["total"]) == ([], 2)


def test_an_identity_from_a_conditional_include_is_used(repo, home):
    (home / "work").write_text("[user]\nemail = work@example.com\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", home / "work")

    create(repo)

    assert repo.git("log", "--format=%ae", "--glob=refs/grind/log") == "work@example.com"


def test_a_repository_with_no_commit_can_be_read_and_says_how_to_start(tmp_path):
    repo = Repo(tmp_path / "new")
    repo.write({"TASKS.md": queue("a")})
    repo.git("init", "-q")

    assert repo.state("a") == "implement"
    assert "git commit" in repo.grind("run", *repo.agent(), code=1).stderr
