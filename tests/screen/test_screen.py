"""What the screen finds in a change, and what it leaves alone. Every credential here is made up."""

import hashlib
import subprocess

import pytest

from gitstate.actions.workspace import Workspace
from gitstate.screen.shapes import shapes_in

TOKEN = "ghp_" + "a1B2" * 9
RANDOM = "q7Lm2Xv9Rt4Kp8Zs"
KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{RANDOM * 4}\n"
MARKERS = "<" * 7 + " HEAD\na\n=======\nb\n" + ">" * 7 + " theirs\n"


def found(repo, base, commit="HEAD"):
    with Workspace(repo.path) as workspace:
        return workspace.screen.of_commits(repo.git("rev-parse", base), repo.git("rev-parse", commit))


def faults(repo, base):
    return sorted(finding.message.split(". ")[0] for finding in found(repo, base))


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        (f'token = "{TOKEN}"', True),
        ("sk-ant-" + f"api03-{RANDOM * 2}", True),
        ("AKIA" + RANDOM.upper(), True),
        (KEY, True),
        (KEY.replace("\n", "\\n"), True),
        (f"postgres://app:{RANDOM}@db.acme.io/app", True),
        (f"Authorization: Bearer {RANDOM * 2}", True),
        ("ghp_" + "x" * 36, False),
        ("AKIA" + "IOSFODNN7EXAMPLE", False),
        ("class='sk-circle-fade-dot-before-animation-2'", False),
        ('key.startswith("-----BEGIN ' + 'PRIVATE KEY-----")', False),
        ("postgres://postgres:postgres@db.acme.io https://me:${PASSWORD_1_2_3}@acme.io", False),
        (f"postgres://app:{RANDOM}@localhost https://me:{RANDOM}@example.com", False),
        ("Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE_PLEASE_123", False),
    ],
)
def test_shapes(text, is_found):
    assert bool(list(shapes_in(text.encode()))) == is_found


def test_the_users_own_values_are_found_in_any_file_unless_the_target_has_them(repo, monkeypatch):
    included = {
        "a.env": "export API_TOKEN='made-up-value-0' # ours\nHOST=made-up-host-name\nPIN_KEY=short",
        "b.json": '{"auth": {"user": "made-up-user-name", "apiKey": "made-up\\/value-1"}}',
        "c.yaml": "db:\n  password: made-up-value-2\n  private-key: |\n    made-up-value-3\n",
        "d.toml": 'secret = """\nmade-up-value-4"""\n',
        "e.ini": "[db]\nclient.secret = made-up-value-5\nurl = mysql://me:made-up-value-6@db/x\n",
    }
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-value-7")
    monkeypatch.setenv("DEV_PASSWORD", "made-up-and-public")
    base = repo.commit({".worktreeinclude": "local/\n", "old": f"made-up-and-public {TOKEN}"})
    repo.write({f"local/{name}": text for name, text in included.items()})
    large = b"made-up-value-6"
    id = hashlib.sha256(large).hexdigest()
    repo.write({f".git/lfs/objects/{id[:2]}/{id[2:4]}/{id}": large})
    files = {f"f{number}": f"x = 'made-up-value-{number}'" for number in (0, 2, 3, 4)}
    files |= {"f1": b"\0\xffmade-up/value-1", "f5": "made-up-value-5".encode("utf-16")}
    files["f6"] = f"version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 15\n"
    files["fine"] = f"made-up-and-public {TOKEN} made-up-host-name made-up-user-name short"
    repo.commit(files | {"made-up-value-7": ""}, "Use made-up-value-7")

    assert faults(repo, base) == [
        "a commit message holds the value of DEPLOY_TOKEN",
        "a file's name holds the value of DEPLOY_TOKEN",
        "f0 holds the value of API_TOKEN in local/a.env",
        "f1 holds the value of apiKey in local/b.json",
        "f2 holds the value of password in local/c.yaml",
        "f3 holds the value of private-key in local/c.yaml",
        "f4 holds the value of secret in local/d.toml",
        "f5 holds the value of client.secret in local/e.ini",
        "f6 holds the value of url in local/e.ini",
    ]


def test_layout_markers_and_size(repo):
    base = repo.commit({".gitignore": "data/\n/out/*\n", "src/Utils.py": "", "Docs/a": "", "guide": MARKERS})
    links = {"data": "src", "out": "src", "absolute": "/tmp", "src/up": "../..", "hooks": ".git/hooks"}
    for name, target in (links | {"top": ".", "roundabout": "top/..", "src/fine": "../guide"}).items():
        (repo.path / name).symlink_to(target)
    repo.write({"guide": f"{MARKERS}more\n", "merged": f"x\n{MARKERS}", "title": "Title\n=======\n"})
    repo.write({".gitmodules": '[submodule "x"]\npath = declared\nurl = ../x\n'})
    repo.write({"huge": bytes(50 * 2**20) + f" {TOKEN}".encode()})
    repo.git("add", "-f", ".")
    empty = repo.git("rev-parse", "HEAD:Docs/a")
    for entry in (f"160000,{base},nested", f"160000,{base},declared", f"100644,{empty},src/utils.py"):
        repo.git("update-index", "--add", "--cacheinfo", entry)
    repo.git("update-index", "--add", "--cacheinfo", f"100644,{empty},docs/b")
    repo.git("commit", "-qm", "Change")

    assert [fault.split(",")[0] for fault in faults(repo, base)] == [
        "Docs and docs differ only by case",
        "absolute is a link that leaves the repository",
        "data is a link in an ignored path's place",
        "hooks is a link that leaves the repository",
        "huge has 50 MiB",
        "huge holds a GitHub token",
        "merged has conflict markers",
        "nested is a repository of its own that .gitmodules lacks",
        "out is a link in an ignored path's place",
        "roundabout is a link that leaves the repository",
        "src/Utils.py and src/utils.py differ only by case",
        "src/up is a link that leaves the repository",
    ]


def test_a_commit_in_between_counts_and_an_ordinary_change_starts_no_process(repo, monkeypatch):
    base = repo.git("rev-parse", "HEAD")
    first, second = repo.commit({"conf": TOKEN}), repo.commit({"conf": "clean"})
    third = repo.commit({"src/new": "new", "conf": "cleaner"})

    assert found(repo, base) == found(repo, base, first) != ()
    with Workspace(repo.path) as workspace:
        assert workspace.screen.of_commits(first, second) == ()
        with monkeypatch.context() as patched:
            patched.delattr(subprocess, "Popen")
            assert workspace.screen.of_commits(second, third) == ()


def test_names_that_git_reserves_in_a_tree_that_git_cannot_read(repo):
    base = repo.commit({".gitattributes": "secret filter=git-crypt\n"})
    blob = repo.git("rev-parse", "HEAD:README.md")
    new = repo.git("hash-object", "-w", "--stdin", input="new\n")
    names = {".GIT": new, ".g\u200cit": blob, ".github": blob, "git~1": blob}
    listing = repo.git("ls-tree", "HEAD") + "".join(f"\n100644 blob {id}\t{x}" for x, id in names.items())
    commit = repo.git("commit-tree", "-p", base, "-m", "x", repo.git("mktree", input=listing + "\n"))

    messages = [finding.message for finding in found(repo, base, commit)]

    assert {text.split()[0] for text in messages if "git reserves" in text} == set(names) - {".github"}
    assert any(text.startswith("the change cannot be screened") for text in messages)
