"""What the users of taskgrind, tao and taskman type: it works, or is refused with its equivalent."""

import click
import pytest

from git_grind import other_tools
from gitstate import other_variables
from gitstate.errors import UsageError
from gitstate.git.repository import Repository
from gitstate.settings import SETTINGS, Settings
from tests.cli.parsing import parse
from tests.support.repo import queue, wait_until

# Their line, and ours. `shop` is a repository.
TRANSLATED = {
    "6": "run 6",
    "shop": "run shop",
    "shop 6": "run shop 6",
    "--model 'large and slow' 6": "run 6 --model 'large and slow'",
    "--skill tidy ./shop 6": "run ./shop 6 --skill tidy",
    "--prompt status 6": "run 6 --prompt status",
    "--backend=codex 6": "run 6 --backend codex",
    "--dry-run 6 shop": "run 6 shop --dry-run",
    "--preflight --backend codex --model small shop": "run shop --preflight --backend codex --model small",
    "--preflight repo": "run repo --preflight",
    "--resume shop": "run shop --resume",
    "--json --dry-run": "run --dry-run --json",
    "6 --no-push": "run 6 --land local",
    "queue start": "run",
    "queue start --max-parallel 3 --auto-rework --max-rework-attempts 2": "run -j3 --auto-rework"
    " --max-rework-attempts 2",
    "q start --max-parallel=3": "run -j3",
    "run --all --active": "run",
    "run --auto-rework=false t": "run --no-auto-rework t",
    "run --no-review=false --no-run-header=true t": "run --review --no-run-header t",
    "run --pull-request=true --continue=false t": "run --pull-request t",
    "run --pull-request=false t": "run --no-pull-request t",
    "run --prompt --review=no --watch=0 -- --sweep=1": "run --prompt=--review=no --no-watch -- --sweep=1",
    "merge --no-squash=true --force=false t": "merge --no-squash t",
    "list --active --limit 5": "list --limit 5",
    "l": "list",
    "li": "list",
    "st --json": "status --json",
    "mon --once": "monitor --once",
    "show t": "get t",
    "n c try a --quiet flag": "note create -- try a --quiet flag",
    "n r --pull-request=false t": "note run --no-pull-request t",
    "work cl t": "workspace clean t",
    "edit remove t s": "slice remove t s",
    "edit skip t s": "slice skip t s",
    "edit move t s --before r": "slice move t s --before r",
    "edit move --title T": "edit --title T move",
    "delete t --force": "delete t",
    "commit --context --repo-root .": "commit --context",
    "slice-complete t --slice-id s --notes N --commit-proposal-file p": "slice complete t --slice s --notes N"
    " --proposal-file p",
    "slice-blocked t --slice-id s --reason R": "slice block t --slice s --reason R",
    "--web": "web",
    "--web --port 9000": "web --port 9000",
    "--host 127.0.0.2 --web --port=9000": "web --host 127.0.0.2 --port 9000",
    "--git-dir . --log-level warn --log-format json --md get --id t": "get --id t --md",
    "--all list": "list --all",
    "implemented --id t --unit=true --linters=false": "implemented --id t --unit",
}
_GATES = " ".join(
    f"--{gate} --{gate}-auto-fix --{gate}-auto-fix-max-rounds 2 --{gate}-auto-fix-use-subagent"
    for gate in ("agent-review", "human-review")
)
UNCHANGED = f"""
    install-prompts --force --check
    doctor -v
    prompt review --arguments A
    draft-prompt review --from f --force
    note create --tag x -- --tag is text
    note list --tag x --status archived --all --limit 3
    note show t
    note edit --tag x t other words
    note archive --reason R t
    note reopen t
    note plan t
    note run --max-slices 1 --commit-policy none --execution-mode current --no-review t
    monitor --once --interval 5s
    log --follow t
    validate plan.json
    report --output - --planning-only --force t
    review --run t
    staleness t
    insights --digest --all-repos
    repo list
    repo show r
    repo doctor
    workspace list
    workspace prepare t
    workspace status t
    workspace clean --force --force-active --force-dirty t
    run --max-slices 1 --continue --no-run-header --rework-restart --dangerously-skip-permissions t
    queue add t u
    queue status --all
    queue stop t
    approve --slice s --by me t
    rework --force --run t
    rework --from-pr --from-authors all --dry-run t
    merge --force --record-only --no-squash --no-verify --verify-command C t
    merge --all --dry-run
    commit --proposal-file f
    commit --message M
    init --json
    cleanup --dry-run --force
    completion zsh
    help note
    create --title T --description D --label a=b --label c=d
    specified --id t --plan P --agent-review-use-subagent {_GATES}
    specification review agent approved --id t --comment C
    specification review agent rejected --id t --finding a=b --finding c=d
    specification review human approved --id t --comment C
    specification review human rejected --id t --reason R
    implemented --id t --worktree w --branch b --unit --integration --end-to-end --linters {_GATES}
    implemented --id t --verification-auto-fix --verification-auto-fix-max-rounds 1
    implemented --id t --verification-auto-fix-use-subagent --agent-review-use-subagent
    implementation review agent approved --id t --comment C
    implementation review agent rejected --id t --finding a=b
    implementation review human approved --id t --comment C
    implementation review human rejected --id t --reason R
    verified --id t --unit ok --integration error --end-to-end ok --linters ok --output O
    committed --id t
    merged --id t --target main
    escalated --id t --stage verify --reason R
    abandoned --id t --reason R
    unblocked --id t --reason R --rounds 2
    delete --id t
    list --state verify --state merge --label a=b --limit 0 --offset 5
    skill
    mcp
"""
# Their line, and what the refusal must offer.
REFUSED = {
    "--db t.db list": "repository's refs",
    "list --db=t.db": "repository's refs",
    "--web --db t.db --port 9000": "repository's refs",
    "--db t.db": "repository's refs",
    "--web list": "git grind web",
    "--host 127.0.0.2 get t": "git grind web --host",
    "--port 9000": "git grind web --port",
    "update": "pipx upgrade",
    "repo config --pull-request true": "git config grind.land pull-request",
    "monitor --show-invalid": "git grind fsck",
    "merge --all --restart": "git grind merge --all",
    "merge --all --auto-eject": "git grind merge --all",
    "init --slug s --json": "git grind add",
    "prompt run --plan-dir d": "git grind run",
    "prompt run --commit-policy none": "git grind run",
    "prompt run --execution-mode current": "git grind run",
    "prompt run --commit=false": "--commit-policy none",
    "slice-complete --plan-dir d --slice-id s": "git grind slice complete ID",
    "slice-complete t --notes-file f": "--notes",
    "slice-complete t --verification-results-file f": "leave it out",
    "slice-blocked --plan-dir d": "git grind slice block ID",
    "--rotate-backends a,b 6": "--fallback",
    "--target-repo shop": "git grind run PATH",
    "--from-prompt 'all night'": "git grind run -h",
    "6 --supervise": "--notify-command",
    "run --review=perhaps": "true or false",
    # None of these may start a run.
    "--jobs 4": "git grind run --jobs 4",
    "--all": "No such option",
    "docs": "not a command",
}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    for name in "shop/.git", "repo/.git", "docs":
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)


def test_their_command_lines_mean_ours(folders):
    assert {theirs: parse(theirs) for theirs in TRANSLATED} == {x: parse(y) for x, y in TRANSLATED.items()}
    for line in map(str.strip, UNCHANGED.strip().splitlines()):
        assert line.startswith(parse(line)[0])


def test_what_is_not_carried_over_is_refused_with_its_equivalent(folders):
    for line, offer in REFUSED.items():
        with pytest.raises((UsageError, click.UsageError)) as refusal:
            parse(line)
        assert offer in str(refusal.value), line
    tried = " ".join((*TRANSLATED, *REFUSED))
    assert [flag for _, flag in other_tools.OPTIONS if flag not in tried] == []


def test_a_run_works_in_the_repository_that_is_named(repo, home, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    monkeypatch.setenv("TG_AGENT_COMMAND", repo.agent()[1])
    told = repo.scratch / "told"
    monkeypatch.setenv("TAO_NOTIFY_COMMAND", f'echo "$TAO_BATCH_REVIEWED of $TAO_BATCH_TOTAL" > "{told}"')

    assert repo.grind("version").stdout == repo.grind("-V").stdout
    assert repo.json("--dry-run", "6", repo.path, cwd=home)["settings"]["limits"].endswith("6 h")
    repo.grind("./repo", "6", "--detach=true", cwd=repo.path.parent)

    assert wait_until(lambda: told.exists() and told.read_text()) == "1 of 1\n"
    assert repo.landed() == ["a"]


def settings_with(repo, monkeypatch, **variables):
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        settings = Settings(Repository(repo.path), {}, lambda: "main")
    settings.__dict__["_tracked"] = {}  # There is no such file, and looking would leave a git running.
    return settings


def test_taos_variables_are_read_after_ours(repo, monkeypatch):
    given = {
        "TAO_AGENT": ("claude", "claude-code"),
        "TAO_PULL_REQUEST": ("true", "pull-request"),
        "TAO_COMMIT_POLICY": ("none", "none"),
        "TAO_EXECUTION_MODE": ("current", "current"),
        "TAO_REVIEW": ("false", False),
        "TAO_AUTO_REWORK": ("false", False),
        "TAO_MAX_REWORK_ATTEMPTS": ("2", 2),
        "TAO_DANGEROUSLY_SKIP_PERMISSIONS": ("true", True),
        "TAO_SESSION_TIMEOUT": ("1h5m", 3900),
        "TAO_RUN_HEADER": ("0", False),
        "TAO_MERGE_VERIFY_COMMAND": ("make all", "make all"),
        "TAO_NOTIFY_COMMAND": ("true", "true"),
        "TAO_MAX_SLICE_COST": ("2.5", 2.5),
        "TAO_MAX_SLICE_OUTPUT_TOKENS": ("900", 900),
    }
    settings = settings_with(repo, monkeypatch, **{name: written for name, (written, _) in given.items()})

    assert {x.tao: getattr(settings, x.name) for x in SETTINGS.values() if x.tao} == {
        name: value for name, (_, value) in given.items()
    }
    assert settings.ignored() == []
    assert settings_with(repo, monkeypatch, TAO_REVIEW="false", TG_REVIEW="true").review
    with pytest.raises(UsageError, match="TAO_PULL_REQUEST is 'perhaps'; expected true or false"):
        settings_with(repo, monkeypatch, TAO_PULL_REQUEST="perhaps").freeze()
    for configured, land in ("push", "push"), ("pull-request", "local"):
        repo.git("config", "grind.land", configured)
        assert settings_with(repo, monkeypatch, TAO_PULL_REQUEST="false").land == land


def test_no_variable_of_theirs_is_ignored(repo, monkeypatch):
    taskgrinds = """BACKEND MODEL SKILL PROMPT COOL MAX_SESSION MIN_SESSION MAX_FAST MAX_ZERO_SHIP
        BACKOFF_BASE BACKOFF_MAX NET_WAIT NET_MAX_WAIT NET_RETRIES NET_RETRY_DELAY NET_CHECK_URL
        GIT_SYNC_TIMEOUT SYNC_INTERVAL EMPTY_QUEUE_WAIT EARLY_EXIT_ON_STALL MAX_INSTANCES DEVIN_PATH LOG
        STATUS_FILE NOTIFY SHUTDOWN_GRACE SESSION_GRACE"""
    for prefix in "TG_", "DVB_":
        names = [prefix + name for name in taskgrinds.split()]
        settings = settings_with(repo, monkeypatch, **dict.fromkeys(names, "1"))
        settings.freeze()
        assert set(names) <= {settings.lookup(setting)[1] for setting in SETTINGS.values()}
    for name in *other_variables.INSTEAD, "DVB_GRIND_CMD", "DVB_DEFAULT_BRANCH":
        with pytest.raises(UsageError, match=f"unset {name}$"):
            settings_with(repo, monkeypatch, **{name: "auto"}).freeze()

    settings = settings_with(repo, monkeypatch, TAO_UPDATE="off", TG_INSTANCE_ID="0", TG_MODLE="x")
    settings.freeze()
    assert [warning.split()[0] for warning in settings.ignored()] == ["TG_MODLE"]
