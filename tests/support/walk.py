"""Takes a task through every arrow of the workflow, knowing only what each output says.

A driver is a function from a command's words and options to its envelope, so the same walk serves the
command line and MCP: `walk(repo, through_cli(repo))`, or `with through_mcp(repo) as driver`.
"""

import os
import re
import shlex
from contextlib import asynccontextmanager, contextmanager
from itertools import takewhile

VERIFICATION_FIX = "fix_verification_failure"
AGENT_FIX = "fix_automated_review_findings"
HUMAN_FIX = "fix_human_review_findings"
# A fix is reported by its checks, so the arrows from a fix state pass through `verify` in one step.
ARROWS = {
    ("specify", "specification_review"),
    ("specification_review", "specify"),
    ("specification_review", "specification_review"),
    ("specification_review", "implement"),
    ("implement", "verify"),
    ("verify", "automated_review"),
    ("verify", VERIFICATION_FIX),
    (VERIFICATION_FIX, "automated_review"),
    (VERIFICATION_FIX, "blocked"),
    ("blocked", VERIFICATION_FIX),
    ("automated_review", AGENT_FIX),
    (AGENT_FIX, "automated_review"),
    (AGENT_FIX, VERIFICATION_FIX),
    ("automated_review", "commit"),
    ("commit", "human_review"),
    ("human_review", HUMAN_FIX),
    (HUMAN_FIX, "automated_review"),
    ("human_review", "merge"),
    ("merge", "completed"),
}
_PLACEHOLDERS = {
    "<plan>": "Write the file.",
    "<location=detail>": "work.txt:1=a typo",
    "<reason>": "Because.",
    "<branch>": "work",
    "<ok|error>": "ok",
}
_REVIEWS = {"agent-review": True, "human-review": True}
_GATES = _REVIEWS | {
    "unit": True,
    "linters": True,
    "agent-review-auto-fix": True,
    "human-review-auto-fix": True,
    "verification-auto-fix": True,
    "verification-auto-fix-max-rounds": 1,
}


def through_cli(repo):
    def driver(words, options):
        flags = (f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items())
        return repo.json(*words, *flags)

    return driver


@contextmanager
def through_mcp(repo):
    from anyio.from_thread import start_blocking_portal
    from mcp import ClientSession, StdioServerParameters, stdio_client

    @asynccontextmanager
    async def connect():
        server = StdioServerParameters(
            command="git", args=["grind", "mcp", "--relay-human"], cwd=repo.path, env=dict(os.environ)
        )
        with open(repo.scratch / "server.log", "w") as log:
            async with stdio_client(server, log) as streams, ClientSession(*streams) as session:
                await session.initialize()
                yield session

    def driver(words, options):
        arguments = {name.replace("-", "_"): value for name, value in options.items()}
        if "finding" in arguments:
            arguments["findings"] = [arguments.pop("finding")]
        result = portal.call(session.call_tool, "_".join(("task", *words)), arguments)
        assert not result.is_error, result.content
        return result.structured_content

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as session:
        yield driver


class _Walker:
    def __init__(self, repo, driver):
        self.repo, self.driver = repo, driver
        self.worktree = repo.scratch / "worktree"
        self.arrows = set()
        self.edits = 0

    def create(self):
        self.envelope = self.driver(["create"], {"title": "Write a file", "description": "Any file."})

    def follow(self, ending, extra=None):
        """Runs the one command on offer whose name ends so, with its placeholders filled in."""
        offers = [_parse(command) for command in self.envelope["commands"]]
        matching = [offer for offer in offers if " ".join(offer[0]).endswith(ending)]
        assert len(matching) == 1, f"{ending!r} is not among {self.envelope['commands']}"
        words, options = matching[0]
        values = _PLACEHOLDERS | {"<path>": str(self.worktree)}
        options = {name: values[v] if re.fullmatch("<.+>", v) else v for name, v in options.items()}
        before, self.envelope = self.envelope["state"], self.driver(words, options | (extra or {}))
        self.arrows.add((before, self.envelope["state"]))
        return self.envelope["message"]

    def edit(self):
        self.edits += 1
        (self.worktree / "work.txt").write_text(f"version {self.edits}\n")

    def commit(self):
        self.repo.git("add", "work.txt", cwd=self.worktree)
        self.repo.git("commit", "-qm", "Write a file", cwd=self.worktree)


def _parse(command):
    program, subcommand, *rest = shlex.split(command)
    assert (program, subcommand) == ("git", "grind")
    words = list(takewhile(lambda word: not word.startswith("--"), rest))
    flags = rest[len(words) :]
    return words, {name.removeprefix("--"): v for name, v in zip(flags[::2], flags[1::2], strict=True)}


def walk(repo, driver):
    """Returns the arrows that were taken."""
    walker = _Walker(repo, driver)
    follow = walker.follow
    repo.git("worktree", "add", "-qb", "work", walker.worktree)

    walker.create()
    assert "Write the file." in follow("specified", _REVIEWS)
    assert "a typo" in follow("agent rejected")
    follow("specified")
    follow("agent approved")
    assert "Because." in follow("human rejected")
    follow("specified")
    follow("agent approved")
    follow("human approved")

    walker.edit()
    assert str(walker.worktree) in follow("implemented", _GATES)
    assert "expected 2, got 3" in follow("verified", {"unit": "error", "output": "expected 2, got 3"})
    follow("verified", {"linters": "error"})
    follow("unblocked", {"rounds": 2})  # One for the fix now, and one for the failure below.
    walker.edit()
    follow("verified")
    assert "work.txt:1: a typo" in follow("agent rejected")
    walker.edit()
    follow("verified", {"unit": "error"})
    walker.edit()
    follow("verified")
    follow("agent rejected")
    walker.edit()
    follow("verified")
    follow("agent approved")
    walker.commit()
    follow("committed")
    assert "Because." in follow("human rejected")
    walker.edit()
    follow("verified")
    follow("agent approved")
    walker.commit()
    follow("committed")
    follow("human approved")
    repo.git("merge", "-q", "work")
    follow("merged")
    assert (walker.envelope["commands"], walker.envelope["task"]["landing"].get("bypassed")) == ([], None)

    walker.create()
    follow("specified")
    repo.git("merge", "-q", "main", cwd=walker.worktree)
    walker.edit()
    follow("implemented", _GATES)
    follow("verified")
    return walker.arrows - {("specify", "implement")}
