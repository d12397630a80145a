"""Installing beside whatever is there, and leaving no trace."""

import os
import shutil

import pytest

from gitstate.actions.hooks import missing_hooks
from gitstate.actions.workspace import Workspace
from tests.support.tools import from_npm, from_pypi

pytestmark = pytest.mark.slow

ALL = ["post-commit", "post-merge", "post-rewrite", "pre-push"]
THEIRS = 'echo "${0##*/}" >> "$HOME/ran"'


def snapshot(folder):
    """Every name, mode and byte, but for what a commit or any command of ours changes."""
    return {
        path: (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if not any(
            f"/.git/{name}/" in f"{path}/"
            for name in ("grind", "objects", "refs", "logs", "index", "COMMIT_EDITMSG")
        )
    }


def missing(repo):
    with Workspace(repo.path) as workspace:
        return missing_hooks(workspace)


def ours_run(repo):
    """Commits, and says whether the task that the commit names was completed by a hook."""
    id = repo.json("create", "--title", "Greet", "--ready")["task"]["id"]
    repo.git("commit", "--allow-empty", "-m", f"Greet\n\nGrind-Task: {id}")
    by_hook = f"{id}: merged" in repo.git("log", "--format=%s", "--glob=refs/grind/log")
    assert repo.state(id) == "completed"
    return by_hook


def theirs_ran(home):
    log = home / "ran"
    names = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return names


def script(path, text, mode=0o750):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def use(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")


@pytest.mark.parametrize("kind", ["bash", "no shebang", "python", "polyglot", "link", "switched off"])
def test_an_existing_hook_runs_as_before_and_is_restored(repo, home, kind):
    hooks = repo.path / ".git/hooks"
    hook = hooks / "post-commit"
    in_python = (
        "import os, sys\nprint(os.path.basename(sys.argv[0]), file=open(os.environ['HOME'] + '/ran', 'a'))\n"
    )
    match kind:
        case "bash":
            script(hook, f"#!/usr/bin/env bash\nset -eu\n{THEIRS}\nexit 0")
        case "no shebang":
            script(hook, THEIRS)
        case "python":
            script(hooks / "helper.py", in_python)
            script(hook, "#!/usr/bin/env -S python3 -B\nimport helper\n")
        case "polyglot":
            script(hook, f"#!/bin/sh\n'''exec' python3 \"$0\" \"$@\"\n' '''\n{in_python}")
        case "link":
            script(repo.path / "dispatch", '#!/bin/sh\n. "$0.d/step"\n')
            script(hooks / "post-commit.d/step", THEIRS)
            hook.symlink_to("../../dispatch")
        case "switched off":
            script(hook, f"#!/bin/sh\n{THEIRS}\n", 0o644)
    before = snapshot(repo.path)
    repo.grind("hooks", "install")
    installed = snapshot(repo.path)
    repo.grind("hooks", "install")
    assert snapshot(repo.path) == installed
    assert ours_run(repo)
    assert theirs_ran(home) == ([] if kind == "switched off" else ["post-commit"])
    repo.grind("hooks", "uninstall")
    assert snapshot(repo.path) == before
    assert missing(repo) == []


def test_what_the_user_adds_to_a_hook_of_ours_outlasts_it(repo, home):
    repo.grind("hooks", "install")
    with open(repo.path / ".git/hooks/post-commit", "a") as hook:
        hook.write(THEIRS)
    shutil.rmtree(repo.path / ".git/grind")
    repo.grind("hooks", "uninstall")
    assert not ours_run(repo)
    assert theirs_ran(home) == ["post-commit"]


def test_tracked_hooks_are_edited_only_when_asked(repo, home):
    script(repo.path / ".githooks/post-commit", f"#!/bin/sh\n{THEIRS}\n")
    repo.git("add", ".")
    repo.git("commit", "-m", "Add a hook")
    repo.git("config", "core.hooksPath", ".githooks")
    for folder in ("hooks", "info"):
        shutil.rmtree(repo.path / ".git" / folder, ignore_errors=True)
    before = snapshot(repo.path)
    said = repo.grind("hooks", "install").stdout
    assert "post-merge, post-rewrite, pre-push" in said and "--force" in said
    assert (repo.git("status", "--porcelain"), missing(repo)) == ("", [])
    assert (ours_run(repo), theirs_ran(home)) == (False, ["post-commit"])
    repo.grind("hooks", "install", "--force")
    assert (ours_run(repo), theirs_ran(home)) == (True, ["post-commit"])
    repo.grind("hooks", "uninstall")
    assert snapshot(repo.path) == before


def test_hooks_that_other_repositories_share_are_edited_only_when_asked(repo, home, tmp_path):
    script(home / "hooks/post-commit", f"#!/bin/sh\n{THEIRS}\n")
    repo.git("config", "--global", "core.hooksPath", "~/hooks")
    before = snapshot(home / "hooks")
    assert "--force" in repo.grind("hooks", "install").stdout
    assert snapshot(home / "hooks") == before
    repo.grind("hooks", "install", "--force")
    assert ours_run(repo)
    other = repo.create(tmp_path / "other")
    assert theirs_ran(home) == ["post-commit"] * 2
    assert not (other.path / ".git/grind").exists()
    repo.grind("hooks", "uninstall")
    assert snapshot(home / "hooks") == before


def test_hooks_that_are_turned_off_stay_off(repo):
    repo.git("config", "core.hooksPath", os.devnull)
    assert "turns hooks off" in repo.grind("hooks", "install").stdout
    assert (ours_run(repo), missing(repo)) == (False, [])


def test_husky(repo, home, monkeypatch):
    use(monkeypatch, from_npm("husky@9.1.7"))
    repo.commit({".husky/pre-commit": THEIRS, ".husky/post-commit": THEIRS})
    repo.grind("hooks", "install")
    repo.call("husky")
    assert missing(repo) == ALL
    repo.grind("hooks", "install")
    assert (ours_run(repo), theirs_ran(home)) == (True, ["pre-commit", "post-commit"])
    assert (repo.git("status", "--porcelain"), missing(repo)) == ("", [])

    repo.call("husky")  # As every `npm install` does.
    as_husky_wrote_them = snapshot(repo.path / ".husky")
    assert (ours_run(repo), missing(repo)) == (False, ALL)
    status = repo.grind("status")
    assert "git grind hooks install" in status.stdout + status.stderr
    repo.grind("hooks", "install")
    assert ours_run(repo)
    repo.grind("hooks", "uninstall")
    assert snapshot(repo.path / ".husky") == {
        path: content for path, content in as_husky_wrote_them.items() if "git-grind" not in path.parts
    }
    assert not (repo.path / ".git/hooks/post-commit").exists()


def test_lefthook(repo, home, monkeypatch):
    # Its install script would put hooks in whichever repository the tests are run from.
    use(monkeypatch, from_npm("--ignore-scripts", "lefthook@2.3.3"))
    repo.commit({"lefthook.yml": 'post-commit:\n  jobs:\n    - run: echo lefthook >> "$HOME/ran"\n'})
    repo.grind("hooks", "install")
    repo.call("lefthook", "install")
    assert missing(repo) == ["post-commit"]
    theirs = repo.read(".git/hooks/post-commit")
    repo.grind("hooks", "install")
    repo.write({"README.md": "Lefthook skips a job when no file has changed.\n"})
    repo.git("add", ".")
    assert (ours_run(repo), theirs_ran(home)) == (True, ["lefthook"])
    repo.call("lefthook", "install")
    repo.grind("hooks", "install")
    repo.grind("hooks", "uninstall")
    assert repo.read(".git/hooks/post-commit") == theirs
    assert not (repo.path / ".git/hooks/post-commit.old").exists()


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_pre_commit(repo, home, first):
    pre_commit = from_pypi("pre-commit==4.7.0") / "pre-commit"
    config = """
        default_install_hook_types: [pre-commit, post-commit]
        repos:
          - repo: local
            hooks:
              - {id: a, name: a, language: system, always_run: true, entry: sh -c 'echo a >> "$HOME/ran"'}
    """
    repo.commit({".pre-commit-config.yaml": config})
    before = snapshot(repo.path / ".git/hooks")
    steps = [("git", "grind", "hooks", "install"), (pre_commit, "install")]
    for step in steps if first == "ours" else reversed(steps):
        repo.call(*step)
    assert (ours_run(repo), theirs_ran(home), missing(repo)) == (True, ["a", "a"], [])
    repo.grind("hooks", "uninstall")
    repo.call(pre_commit, "uninstall")
    assert snapshot(repo.path / ".git/hooks") == before


FIRST_LINE = (
    '[ ! -f "${0%/*}/git-grind/pre-push.sh" ] || /bin/sh "${0%/*}/git-grind/pre-push.sh" "$@" </dev/null || :'
    " # git grind\n"
)
VETO = 'test -e "$HOME/allowed"'


@pytest.mark.parametrize("kind", ["husky", "lefthook", "pre-commit", "first release"])
def test_no_state_is_pushed_until_their_pre_push_hook_agrees(repo, home, tmp_path, monkeypatch, kind):
    repo.git("init", "-q", "--bare", tmp_path / "origin")
    repo.git("remote", "add", "origin", tmp_path / "origin")
    repo.git("push", "-qu", "origin", "main")
    repo.git("config", "grind.remote", "origin")
    repo.grind("create", "--title", "Greet")
    hook = repo.path / ".git/hooks/pre-push"
    match kind:
        case "husky":
            use(monkeypatch, from_npm("husky@9.1.7"))
            repo.commit({".husky/pre-push": VETO})
            repo.call("husky")
            repo.grind("hooks", "install")
        case "lefthook":
            use(monkeypatch, from_npm("--ignore-scripts", "lefthook@2.3.3"))
            repo.commit({"lefthook.yml": f"pre-push:\n  jobs:\n    - run: {VETO}\n"})
            repo.call("lefthook", "install")
            repo.grind("hooks", "install")
        case "pre-commit":  # Installed after ours, so it would run ours first.
            entry = f"{{id: a, name: a, language: system, always_run: true, entry: sh -c '{VETO}'}}"
            repo.commit({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{entry}]}}]"})
            repo.grind("hooks", "install")
            repo.call(from_pypi("pre-commit==4.7.0") / "pre-commit", "install", "-t", "pre-push")
        case "first release":
            repo.commit({"new.txt": "new"})
            repo.grind("hooks", "install")
            (hook.parent / "git-grind/around-push.sh").unlink()
            script(hook, f"#!/bin/sh\n{FIRST_LINE}{VETO}\n")

    repo.git("push", code=1)
    assert repo.git("ls-remote", "origin", "refs/grind/*") == ""

    (home / "allowed").touch()
    repo.git("push")
    assert ("refs/grind/log/" in repo.git("ls-remote", "origin"), missing(repo)) == (True, [])
    if kind == "first release":
        repo.grind("hooks", "uninstall")
        assert hook.read_text() == f"#!/bin/sh\n{VETO}\n"
