"""Git LFS, git-crypt, and files that are stored in another form than today's attributes would give them."""

import os
from pathlib import Path

import pytest

from tests.runner.test_private_git import by_task, changes
from tests.support.remotes import Hub
from tests.support.repo import WRITE_A_FILE, queue
from tests.support.tools import from_conda, program


@pytest.fixture
def put_on_path(home, tmp_path, monkeypatch):
    folder = tmp_path / "tools"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return lambda path: (folder / Path(path).name).symlink_to(path)


@pytest.fixture
def lfs(put_on_path):
    put_on_path(from_conda("git-lfs=3.7.1") / "git-lfs")


def large_files(hub):
    return sorted(path.read_text() for path in hub.path.glob("lfs/objects/??/??/*"))


def test_line_ends_from_before_an_attribute_are_nobodys_edit(repo):
    scripts = {"a": f"touch *.old; {WRITE_A_FILE}", "b": r"touch *.old; printf 'more\r\n' >> édited.old"}
    repo.commit({"TASKS.md": queue(*scripts), "left.old": "one\r\n", "édited.old": "one\r\n"})
    repo.commit({"mixed.old": "one\r\ntwo\n"})
    repo.commit({".gitattributes": "*.old text\nmixed.old eol=crlf\n"})
    repo.call("sh", "-c", "touch -t 209901010000 *.old")

    repo.run("-j2", "--verify-command=touch *.old", work=by_task(scripts))

    assert (changes(repo, "a"), changes(repo, "b")[0], len(changes(repo, "b"))) == (["A", "a.txt"], "M", 2)
    assert (repo.read("left.old"), repo.read("édited.old")) == ("one\r\n", "one\nmore\n")


@pytest.mark.slow
def test_lfs_that_is_adopted_after_sharing_uploads_and_its_work_is_taken_over(lfs, tmp_path):
    with Hub(tmp_path, {"TASKS.md": queue("a"), "early.bin": "not a pointer\n"}) as hub:
        hub.url = hub.path.as_uri()
        first, second = hub.team(2, hooks=True)
        assert "Hook already exists" in str(first.call("git", "lfs", "install", code=2))
        second.git("lfs", "install", "--skip-repo")
        first.git("lfs", "track", "*.bin")
        first.commit({".gitattributes": first.read(".gitattributes"), "mine.bin": "mine\n"})
        first.git("push", "-q")
        assert large_files(hub) == ["mine\n"]
        first.grind("hooks", "uninstall")  # A run needs no hook to upload.

        first.run("--land=push", "--max-attempts=1", work="touch *.bin; echo half > half.bin; false", code=3)
        second.grind("sync")
        second.grind("unblocked", "a", "--reason=again")
        second.run("--land=push", work="touch *.bin; grep -q half half.bin && echo whole > whole.bin")

        assert changes(hub, "a") == ["A", "half.bin", "A", "whole.bin"]
        assert large_files(hub) == ["half\n", "mine\n", "whole\n"]


@pytest.mark.slow
def test_git_crypt_works_unlocked_and_neither_its_key_nor_plain_text_lands(repo, put_on_path):
    put_on_path(program("git-crypt"))
    put_on_path(program("base64"))
    key = '"$(git rev-parse --git-dir)/git-crypt/keys/default"'
    scripts = {
        "moved": "git mv secret.txt open.txt",
        "uncovered": ": > .gitattributes; echo more >> secret.txt",
        "key": f"cp {key} one; base64 {key} > two",
        "told": f"""printf '{{"blocked": "%s"}}' $(base64 -w0 {key})""",
        "edited": "echo edited >> secret.txt; echo added > secret.new; git add -A; git commit -qm x",
        "late": "echo plain > secret.late",
    }
    repo.commit({"TASKS.md": queue("first", *scripts)})
    repo.run("first")
    repo.git("crypt", "init")
    repo.commit(
        {".gitattributes": "secret.* filter=git-crypt\n", "secret.txt": "the words that are hidden\n"}
    )
    flags = "--max-fix-attempts=0", "--verify-command=grep -q hidden secret.txt"

    repo.run(*flags, *list(scripts)[:-1], work=by_task(scripts), code=3)

    assert (repo.landed(), repo.read("secret.new")) == (["first", "edited"], "added\n")
    for name in ("secret.txt", "secret.new"):
        assert repo.git("show", f"main:{name}", errors="replace").startswith("\0GITCRYPT\0")
    found = {id: str(repo.json("get", id)) for id in ("moved", "uncovered", "key")}
    assert "open.txt holds the text that git-crypt hides in secret.txt" in found["moved"]
    assert "would be stored in the clear" in found["uncovered"]
    assert all(f"{name} holds a git-crypt key" in found["key"] for name in ("one", "two"))
    told = repo.json("get", "told")
    assert told["state"] == "blocked" and repo.call("base64", ".git/git-crypt/keys/default").stdout[
        77:150
    ] not in str(told)

    repo.git("crypt", "lock")
    repo.run("--max-fix-attempts=0", "late", work=f"! grep -q hidden secret.txt && {scripts['late']}", code=3)

    assert "would be stored in the clear" in str(repo.json("get", "late"))
    assert not list((repo.path / ".git").glob("worktrees/*/git-crypt/keys/*"))


def test_the_reviewer_sees_an_encrypted_files_change_and_cannot_quote_it_into_the_log(repo, put_on_path):
    put_on_path(program("git-crypt"))
    repo.git("crypt", "init")
    files = {".gitattributes": "secret.* filter=git-crypt\n", "secret.txt": "supplier Zanzibar\n"}
    repo.commit({"TASKS.md": queue("a"), **files})
    review = """echo '{"verdict": "approve", "summary": "Sound: secret.txt has Quito for zanzibar."}'"""

    repo.run(work="echo supplier Quito > secret.txt", review=review)

    assert "-supplier Zanzibar\n+supplier Quito\n" in repo.prompt("a", "review")
    stored = repo.git("notes", "--ref=grind", "show") + str(repo.json("get", "a"))
    assert "Sound: secret.txt has [redacted] for [redacted]." in stored and "Quito" not in stored


def test_a_conflict_that_git_does_not_mark_loses_neither_side(repo):
    """The filter stores text with a NUL in front, as git-crypt does. Two sessions only strip markers."""
    repo.git("config", "filter.hide.clean", "printf '\\0'; cat")
    repo.git("config", "filter.hide.smudge", "tail -c +2")
    files = {".gitattributes": "text filter=hide\n", "text": "start\n", "image": "\0start"}
    repo.commit({"TASKS.md": queue("a", "b"), **files})
    work = """
        if [ $GRIND_ROLE = implement ]; then echo $GRIND_TASK >> text; printf $GRIND_TASK >> image; exit; fi
        sed -i '/^[<=>]/d' text image
        if [ $(wc -l < "$SCRATCH/sessions") = 5 ]; then grep ^git image | sh > both; mv both image; fi
    """
    repo.run("--land=none", work=work)

    repo.run(work=work)

    assert (repo.read("text"), repo.read("image")) == ("start\na\nb\n", "\0starta\0startb")
    assert len(repo.sessions()) == 5
