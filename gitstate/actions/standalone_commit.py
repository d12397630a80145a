"""Committing what is in a person's working copy, with the runner's safe staging and message contract."""

import re
from collections.abc import Container
from pathlib import Path

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.given_files import json_of
from gitstate.actions.staging import stageable
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.process import GitError
from gitstate.git.worktree import Status, Worktree
from gitstate.model import messages
from gitstate.model.messages import Proposal
from gitstate.model.plans import bullets
from gitstate.model.redaction import is_credential_file
from gitstate.model.text import clip

MAX_DIFF = 60_000
_PARTS = re.compile(r"(\w+)(?:\((.*?)\))?: ([^\n]*)\n\nWhat:\s(.*?)\n+Why:\s(.*)", re.DOTALL)


def own_worktree(workspace: Workspace) -> Worktree:
    if workspace.repository.checkout is None:
        raise GrindError("there is no working copy here to commit from")
    return Worktree(workspace.repository.git)


def commit_context(workspace: Workspace, *, conventional: bool) -> Document:
    """What a message should be written from. Nothing is staged."""
    worktree = own_worktree(workspace)
    git, status = worktree.git, worktree.status()
    paths, left_out = stageable(worktree, status)
    head = workspace.repository.resolve("HEAD")
    if not (worktree.git_dir / "index").exists():
        git.run("read-tree", "--empty")
    hidden = (f":(top,literal,exclude){path}" for path in paths if is_credential_file(path, b""))
    before = head or git.text("hash-object", "-ttree", "/dev/null")
    diff = git.run("diff-tree", "-r", "-p", "-M", before, worktree.tree_with(paths, left_out), "--", *hidden)
    subjects = head and git.text("log", "-10", "--no-show-signature", "--format=%s", head)
    return {
        "branch": status.branch or None,
        "style": "conventional" if conventional else "plain",
        "files": paths,
        "left_out": left_out,
        "recent_subjects": workspace.store.redact(subjects).splitlines(),
        "diff": clip(workspace.store.redact(diff.decode(errors="replace")), MAX_DIFF),
    }


def proposed_message(workspace: Workspace, data: bytes, *, conventional: bool) -> str:
    """The commit message that a JSON proposal describes.

    A proposal that gives a type has chosen the conventional style, unless the setting says `plain`.
    """
    value = json_of(data, "the proposal")
    try:
        given = msgspec.convert(value.get("commit", value) if isinstance(value, dict) else value, Proposal)
    except msgspec.ValidationError as error:
        raise GrindError(
            f"the proposal is not an object of type, scope, summary, what and why: {error}"
        ) from None
    proposal = Proposal(*(part.replace("\r\n", "\n").strip() for part in msgspec.structs.astuple(given)))
    if conventional or (proposal.type and workspace.settings.commit_style != "plain"):
        _refuse(messages.faults(proposal))
    _refuse([] if proposal.summary else ["summary must be given"])
    return checked_message(messages.from_proposal(proposal), conventional=False)


def checked_message(message: str, *, conventional: bool) -> str:
    message = message.replace("\r\n", "\n").strip()
    if not conventional:
        _refuse([fault for fault in messages.faults(Proposal(what=message)) if "Grind-*" in fault])
    elif parts := _PARTS.fullmatch(message):
        _refuse(messages.faults(Proposal(*parts.groups(""))))
    else:
        _refuse(["it must be 'type(scope): summary', an empty line, then a 'What:' and a 'Why:' section"])
    _refuse([] if message else ["it is empty"])
    return message


def commit_here(workspace: Workspace, message: str, proposal_file: Path | None = None) -> Document:
    worktree = own_worktree(workspace)
    document = commit_changes(workspace, worktree, message, {}, proposal_file)
    if not document["commit"]:
        reason = f"; left out as unsafe: {', '.join(document['left_out'])}" if document["left_out"] else ""
        raise GrindError(f"there is nothing to commit{reason}")
    return document


def commit_changes(
    workspace: Workspace,
    worktree: Worktree,
    message: str,
    trailers: dict[str, str],
    proposal_file: Path | None,
) -> Document:
    """Commits the working copy's changes.

    With `git commit`, so that hooks, identity and signing apply. No change makes no commit.
    """
    status = worktree.status()
    _require_committable(status)
    paths, left_out = stageable(worktree, status, _inside(worktree, proposal_file))
    worktree.stage(paths, set(left_out) & set(status.added))
    text, commit = messages.with_trailers(workspace.store.redact(message), trailers), None
    if worktree.git.attempt("diff", "--cached", "--quiet", "--no-ext-diff") is None:
        try:
            arguments = ("commit", "--quiet", "--cleanup=whitespace", "--file=-")
            worktree.git.run(*arguments, input=text.encode(errors="replace"))
        except GitError as error:
            raise GrindError(f"git commit failed, and the files stay staged:\n{error.output}") from None
        commit = worktree.git.text("rev-parse", "HEAD")
    return {
        "commit": commit,
        "branch": status.branch,
        "subject": text.partition("\n")[0],
        "files": paths,
        "left_out": left_out,
    }


def _require_committable(status: Status) -> None:
    if status.conflicted:
        raise GrindError(f"resolve and stage the conflicts first: {', '.join(status.conflicted[:10])}")
    if not status.branch:
        raise GrindError("HEAD is detached; switch to a branch first")


def _inside(worktree: Worktree, file: Path | None) -> Container[str]:
    top, real = worktree.path.resolve(), file and file.resolve()
    return [str(real.relative_to(top))] if real and real.is_relative_to(top) else []


def _refuse(faults: list[str]) -> None:
    if faults:
        raise GrindError(f"the message is refused, and nothing was staged:\n{bullets(faults)}")
