"""Submodules, Git LFS, links, sparse checkouts and converted line ends."""

import os

import pytest

from tests.support.repo import APPROVE, WRITE_A_FILE, Repo, queue
from tests.support.tools import from_conda


def assert_landed(repo, *ids):
    assert (repo.landed(), repo.git("status", "--porcelain")) == (list(ids), "")


@pytest.fixture
def library(repo, tmp_path):
    """A submodule of `repo`, at lib."""
    repo.git("config", "--global", "protocol.file.allow", "always")
    library = Repo.create(tmp_path / "library")
    repo.git("submodule", "add", "-q", library.path.as_uri(), "lib")
    repo.commit({"TASKS.md": queue("a")})
    return library


@pytest.mark.parametrize("edit", ["echo x > lib/new", "echo x > lib/README.md"])
def test_an_edit_inside_a_submodule_cannot_make_a_check_pass(repo, library, edit):
    check = "--verify-command=test ! -e a.txt || grep -rx x lib"

    repo.run(check, "--max-fix-attempts=0", work=f"{WRITE_A_FILE}; {edit}", code=3)

    assert (repo.landed(), repo.state("a")) == ([], "blocked")


def test_a_fix_session_and_the_reviewer_are_told_of_source_that_cannot_land(repo, library):
    edits = (
        "echo x > lib/fix.py; rm lib/README.md; touch lib/fix.o; mkdir build; touch build/tool.sh build/a.c"
    )
    repo.commit({".gitignore": "build/\n"})

    repo.run(work=f"[ $GRIND_ROLE = fix ] || {{ {WRITE_A_FILE}; {edits}; }}", review=APPROVE)

    assert "changed lib/README.md, lib/fix.py inside a submodule" in repo.prompt("a", "fix")
    assert "changed build/tool.sh in an output folder" in repo.prompt("a", "fix")
    assert "lib/fix.py" in repo.prompt("a", "review").partition("which cannot land")[2]


def test_a_submodule_commit_that_only_the_slot_has_does_not_land(repo, library):
    work = f"{WRITE_A_FILE}; cd lib; echo x > new; git add new; git commit -qm New"

    repo.run("--max-attempts=1", work=work, code=None)

    repo.git("submodule", "update")
    library.git("cat-file", "-e", repo.git("rev-parse", "main:lib"))


@pytest.mark.parametrize("then", ["true", "git commit -qm Add"])
def test_a_submodule_that_a_session_adds_lands_and_serves_the_next_task(repo, library, then):
    repo.commit({"TASKS.md": queue("a", "b")})
    add = f"git submodule add -q {library.path.as_uri()} extra; {then}"

    repo.run(
        "--verify-command=test -e extra/README.md",
        work=f"[ $GRIND_TASK = b ] || {{ {add}; }}; {WRITE_A_FILE}",
    )

    assert (repo.landed(), len(repo.sessions())) == (["a", "b"], 2)
    assert repo.git("rev-parse", "main:extra") == library.git("rev-parse", "HEAD")


def test_a_submodule_can_be_moved_to_a_published_commit_and_stays_there_through_a_fix(repo, library):
    newer = library.commit({"new": "x\n"})
    work = "if [ $GRIND_ROLE = fix ]; then touch fixed; else git submodule update -q --remote; fi"

    repo.run("--verify-command=test ! -e lib/new || test -e fixed", work=work)

    assert repo.git("rev-parse", "main:lib") == newer


def test_a_submodule_that_the_user_moves_during_a_session_is_checked_as_moved(repo, library):
    library.commit({"new": "x\n"})
    bump = 'cd "$CHECKOUT"; git submodule update -q --remote; git commit -qam Bump'

    repo.run(f"--verify-command=ls lib > '{repo.scratch}/seen'", work=f"{WRITE_A_FILE}; {bump}")

    assert_landed(repo, "a")
    assert (repo.scratch / "seen").read_text().split() == ["README.md", "new"]


def test_a_commit_that_only_the_users_submodule_has_reaches_the_slot(repo, library):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("a")
    Repo(repo.path / "lib").commit({"new": "x\n"})
    repo.git("commit", "-qam", "Bump")

    repo.run("--verify-command=test -e lib/new")

    assert_landed(repo, "a", "b")


def test_a_run_in_the_checkout_keeps_the_users_edits_in_a_submodule(repo, library):
    repo.write({"lib/README.md": "Mine\n"})

    repo.run("--execution-mode=current")

    assert (repo.landed(), repo.read("lib/README.md")) == (["a"], "Mine\n")


def test_nested_submodules_need_no_address_that_answers(repo, library, tmp_path):
    deeper = Repo.create(tmp_path / "deeper")
    library.git("submodule", "add", "-q", deeper.path.as_uri(), "sub one")
    library.git("commit", "-qm", "Nest")
    repo.git("submodule", "update", "-q", "--remote", "--init", "--recursive")
    repo.git("commit", "-qam", "Bump")
    for gone in (library, deeper):
        gone.path.rename(f"{gone.path} moved")
    repo.git("config", "--global", "--unset", "protocol.file.allow")

    repo.run("--verify-command=test -e 'lib/sub one/README.md'")

    assert_landed(repo, "a")


def test_a_submodule_that_the_user_left_out_and_cannot_fetch_does_not_stop_a_run(repo, library, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    library.path.rename(library.path.with_name("private"))

    clone.run()

    assert_landed(clone, "a")
    assert "submodule.lib" not in clone.git("config", "--local", "--list")


def test_git_lfs_files_are_checked_whole_and_land_as_pointers(repo, monkeypatch, tmp_path):
    (tmp_path / "lfs").mkdir()
    (tmp_path / "lfs/git-lfs").symlink_to(from_conda("git-lfs=3.7.1") / "git-lfs")
    monkeypatch.setenv("PATH", str(tmp_path / "lfs"), prepend=os.pathsep)
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.commit(
        {".gitattributes": repo.read(".gitattributes"), "old.bin": "old\n", "TASKS.md": queue("a", "b")}
    )
    work = 'cat old.bin > "$GRIND_TASK.bin"; echo new >> "$GRIND_TASK.bin"'
    work += "; git add .; [ $GRIND_TASK = a ] || git stash -q"

    repo.run("-j2", "--verify-command=grep -x new ?.bin && ! grep oid *.bin", work=work)

    assert (repo.read("a.bin"), repo.read("b.bin"), repo.git("status", "-s")) == (
        "old\nnew\n",
        "old\nnew\n",
        "",
    )
    assert "oid sha256:" in repo.git("show", "main:b.bin")
    repo.git("lfs", "fsck")


@pytest.mark.parametrize("place", ["docs/todo.md", "../todo.md"])
def test_a_queue_file_that_is_a_link_stays_one_and_loses_its_blocks(repo, place):
    repo.write({place: queue("a", "b")})
    (repo.path / "TASKS.md").symlink_to(place)
    repo.git("add", ".")
    repo.git("commit", "-qm", "Link")

    repo.run()

    assert (repo.landed(), os.readlink(repo.path / "TASKS.md")) == (["a", "b"], place)
    assert ("Do " in repo.read(place), repo.json("list")["total"]) == (False, 0)


def test_a_link_to_another_queue_file_does_not_double_its_tasks(repo):
    repo.write({"docs/TASKS.md": "- [ ] Only once\n"})
    (repo.path / "TASKS.md").symlink_to("docs/TASKS.md")

    assert repo.json("list")["total"] == 1


def test_a_sparse_checkout_gets_work_outside_its_cone(repo):
    repo.commit({"TASKS.md": queue("a"), "in/file": "1\n", "out/file": "1\n", "out/other": "1\n"})
    repo.git("sparse-checkout", "init", "--cone", "--sparse-index")
    repo.git("sparse-checkout", "set", "in")

    repo.run("--verify-command=test -e out/new", work="mkdir -p out; echo 2 | tee in/file out/file out/new")

    assert_landed(repo, "a")
    assert [repo.git("show", f"main:out/{name}") for name in ("file", "new", "other")] == ["2", "2", "1"]
    assert not (repo.path / "out").exists()


@pytest.mark.parametrize("setting", ["autocrlf", "attribute"])
def test_converted_line_ends_are_no_edit_of_the_users(repo, tmp_path, setting):
    repo.commit(
        {"TASKS.md": queue("a", "b", "c"), ".gitattributes": "* eol=crlf\n" * (setting == "attribute")}
    )
    clone = repo.clone(tmp_path / "clone", f"--config=core.autocrlf={setting == 'autocrlf'}")

    clone.run("a", "b", work=f"{WRITE_A_FILE}; printf 'More.\\r\\n' >> README.md")

    assert_landed(clone, "a", "b")
    assert clone.read("TASKS.md") == queue("c").replace("\n", "\r\n")
    assert "i/crlf" not in clone.git("ls-files", "--eol")
