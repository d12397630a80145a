"""Targets for the log. A commit that is damaged or odd must spoil nothing else."""

import base64
import os
import zlib
from contextlib import chdir
from hashlib import sha1
from random import Random

import msgpack
import msgspec
from click.testing import CliRunner
from starlette.requests import Request

from git_grind import output
from git_grind.group import grind
from git_grind.web.access import PRIVATE_ADDRESS, Access
from git_grind.web.feed import Feed
from git_grind.web.pages import application
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model import values as v
from gitstate.model.slices import Checkpoint, RequiredInput, Slice, SliceApproval, SliceChecks
from gitstate.model.usage import Usage
from tests.fuzz.oddities import OTHERS, mutated
from tests.store.logs import creation, receive, write_entry
from tests.support.repo import Repo

PACKED = (*OTHERS, b"\xff", {b"key": 1}, msgpack.ExtType(5, b"x"), msgpack.Timestamp(2**40))
READINGS = (
    *("list --all", "list --all --json", "list --md", "next", "status", "status --json", "monitor --once"),
    *("insights", "insights --digest", "note list --all", "queue status", "trust list", "workspace list"),
    *("cleanup --dry-run", "fsck", "log", "get sound", "run --dry-run --agent-command=true"),
)
TASK_READINGS = ("get {}", "get {} --json", "get {} --md", "report --output - {}", "review {}", "log {}")
TASK_READINGS += ("validate {}", "staleness {}")


def story(key, base, commit):
    """The events of one task, with every field set, as the log holds them."""
    change = v.Change("c", "c", base, commit)
    source = v.Source("TASKS.md", "d", "t", "b", True, ("", ""), True, ("P1",), ("p",), ("a.py",), "", "")
    gates = {"verification": v.Gate(3, command="make"), "agent_review": v.Gate(5), "human_review": v.Gate(3)}
    inputs, checks = (RequiredInput("a.py", "file", "r"),), SliceChecks(("true",))
    part = Slice(
        "one", "T", "G", "C", ("t",), ("x",), (), ("a.py",), inputs, checks, SliceApproval(True, "r")
    )
    finding = v.Finding("wrong", "a.py", 3, "major", "mend it")
    session = e.SessionEnded("implement", "pi", 9.5, 1, "m", Usage(1, 2, 3, 0.5), "crashed", "host", "one")
    events = (
        e.Created(key, v.Definition("T", "D", "P1", ("x",), {"a": "b"}, ("gone",)), "implement", base),
        e.Specified("P", slices=(part,), base=base),
        e.SliceApproved("one", "me"),
        e.Claimed(v.Claim("slot 1", True), "main", base, gates, 4, 4),
        session,
        e.Edited(source=source),
        e.AttemptFailed("why"),
        e.SliceCompleted("one", Checkpoint(base, commit), "did it"),
        e.Implemented(change, worktree="/nowhere", branch="side"),
        e.Verified(v.Verification(False, "c", "make", "failed", seconds=1.5)),
        session,
        e.Revised(change),
        e.Verified(v.Verification(True, "c", "make", "", True, 1.5, checks={"unit": "ok"})),
        e.Reviewed(v.Review("agent", False, "pi", "no", (finding,), "c", "m", True)),
        e.Escalated("review", "stuck"),
        e.Unblocked("go on"),
        e.PullRequested(v.PullRequest("https://example.com/o/r/pull/1", "side", commit)),
        e.Released(),
        e.Merged(base, "main"),
    )
    logged = [msgspec.to_builtins(event) | {"task": key, "at": 1_800_000_000} for event in events]
    return [*logged, msgspec.to_builtins(e.Steered("focus", "model", False, at=1_800_000_000))]


def prepare(repo):
    """Gives it a sound task and a branch. Returns the commits that `story` needs."""
    base = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "side")
    commit = repo.commit({"a.py": "pass\n"})
    repo.git("switch", "-q", "main")
    receive(repo, write_entry(repo, 1, [creation("sound")]), "sound")
    return base, commit


def read_everything(repo, keys):
    """Raises what the commands and pages raise. A question about an odd task may be refused."""
    errors = []
    with chdir(repo.path):
        for command in (*READINGS, *(reading.format(key) for key in keys for reading in TASK_READINGS)):
            error = CliRunner().invoke(grind, command, standalone_mode=False).exception
            output.options["format"] = "text"
            may_refuse = command in ("fsck", "log") or command not in READINGS
            if error and not (may_refuse and isinstance(error, GrindError | SystemExit)):
                error.add_note(f"in: git grind {command}")
                errors.append(error)
    if errors:
        raise ExceptionGroup("commands failed", errors)
    with Workspace(repo.path) as workspace:
        access = Access("localhost", PRIVATE_ADDRESS, 0, "made-up-token")
        pages = {route.path: route for route in application(workspace, Feed(workspace), access).routes}
        for path, query in (
            ("/activity", ""),
            ("/dependencies", ""),
            *(("/", f"task={key}") for key in keys),
        ):
            scope = {"type": "http", "path": path, "query_string": query.encode()}
            assert pages[path].endpoint(Request(scope)).status_code in (200, 404)


def events(folder):
    repo = Repo.create(folder / "repo")
    base, commit = prepare(repo)

    def check(data):
        dice, logged, keys = Random(data), [], [f"odd{number}" for number in range(12)]
        for key in keys:
            told = story(key, base, commit)
            logged += mutated(
                told[: dice.randint(1, len(told) + 8)], dice, others=PACKED, spared=("kind", "task")
            )
        for ref in repo.git("for-each-ref", "--format=%(refname)", "refs/grind").split():
            repo.git("update-ref", "-d", ref)
        receive(repo, write_entry(repo, 2, logged, host=dice.choice(PACKED), stranger=dice.random() < 0.1))
        read_everything(repo, keys[:4])

    return check, [os.urandom(8)]


def read_raw(workspace, raw):
    stored = b"commit %d\0%s" % (len(raw), raw)
    id = sha1(stored).hexdigest()
    file = workspace.repository.common_dir / "objects" / id[:2] / id[2:]
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(zlib.compress(stored))
    try:
        commit = workspace.store.objects.read(id)
        workspace.store._catch_up({"refs/grind/log/odd": id})
        workspace.store.database.clear()
        return commit
    finally:
        file.unlink()


def commits(folder):
    """Any bytes as a commit, which is never accepted with other data, and as a well-signed commit's data."""
    repo = Repo.create(folder / "repo")
    payload = {"v": 1, "clock": 1, "host": "h", "events": story("a", "0" * 40, "1" * 40)[:5]}
    good = write_entry(repo, 1, [creation("a")], [repo.git("rev-parse", "HEAD")])
    workspace = Workspace(repo.path)
    objects = workspace.store.objects
    raw, expected = workspace.repository.objects.read(good).data, objects.read(good)
    tree = repo.git("rev-parse", f"{good}^{{tree}}")

    def check(data):
        commit = read_raw(workspace, data)
        assert commit.problem or commit == expected
        made = []
        objects.add = lambda item: made.append(item.as_raw_string())
        objects.commit(b"odd\n\nGrind-Data: " + base64.b64encode(data) + b"\n", tree, [])
        read_raw(workspace, made[0])

    return check, [raw, msgpack.packb(payload)]
