"""Sharing a queue between machines."""

import gc
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress

import click

from git_grind import rendering
from git_grind.opening import in_workspace
from git_grind.output import Command, Group, show, warn
from git_grind.terminal import Document, line
from gitstate.actions import hooks
from gitstate.actions.queries import notices
from gitstate.actions.remote import sharing
from gitstate.actions.remote import trust as trusting
from gitstate.actions.repos import register
from gitstate.actions.settle import refresh
from gitstate.actions.upkeep.fsck import fsck as check_state
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.forges.errors import ForgeError
from gitstate.sandbox.process import Stop
from gitstate.store.remote import Remote


@click.command(cls=Command)
@click.option("--remote", metavar="NAME", help="Share the queue through this remote.")
@click.option(
    "--remote-prefix", default="", metavar="PREFIX", help="For a host that accepts only refs/heads/."
)
@click.option("--no-hooks", is_flag=True, help="Install no git hooks.")
def init(remote: str | None, remote_prefix: str, no_hooks: bool) -> None:
    """Install the git hooks and, with --remote, share the queue."""

    def routine(workspace: Workspace) -> Document:
        lines = []
        if remote:
            opened = sharing.find_remote(workspace, remote, remote_prefix, attended=_is_attended())
            lines.append(_sync(workspace, opened))
            sharing.share_through(workspace, opened)  # Only once the remote is known to take it.
        lines += [] if no_hooks else hooks.install(workspace)
        register(workspace)
        own = workspace.store.keyring.own_fingerprint(create=True)
        return {
            "remote": remote,
            "fingerprint": own,
            "message": "\n".join((*lines, f"This machine's key: {own}")),
        }

    show(in_workspace(routine), rendering.message)


@click.command(cls=Command)
@click.option("--from-hook", is_flag=True, hidden=True)
def sync(from_hook: bool) -> None:
    """Fetch the shared state and the issues, and push ours."""
    if from_hook:
        try:
            in_workspace(lambda workspace: sharing.sync(workspace, workspace.open_remote()))
        except GrindError as error:
            warn(f"git grind's state was not pushed: {error}")
        return
    show({"message": in_workspace(_sync_with_issues)}, rendering.message)


def _sync_with_issues(workspace: Workspace) -> str:
    """Issues need no shared queue. With one, a forge that fails does not keep the state from being shared."""
    # The pre-push hook and `init` need none of this.
    from gitstate.actions.issues.exchange import exchange
    from gitstate.actions.issues.fetching import uses_issues
    from gitstate.actions.issues.forge import remote_with_issues

    workspace.store.refresh()
    label = workspace.settings.issue_label or workspace.issues.fetched().label
    is_shared = bool(workspace.settings.remote)
    name = remote_with_issues(workspace) if uses_issues(workspace, label) else ""
    remote = workspace.open_remote(name, attended=_is_attended())
    lines: list[str] = []

    def exchange_issues() -> None:
        with suppress(ForgeError) if is_shared else nullcontext():  # A notice then gives the cause.
            lines.extend(f"{task}: {line(text)}" for task, text in exchange(workspace, label, Stop()))

    if is_shared:
        lines.append(_sync(workspace, remote, exchange_issues))
        return "\n".join(lines)
    remote.fetch(workspace.target, state=False)
    refresh(workspace)
    exchange_issues()
    for notice in notices(workspace):
        warn(notice)
    return "\n".join((*lines, f"The issues of {remote.name} are fetched."))


def _sync(workspace: Workspace, remote: Remote, then: Callable[[], None] = lambda: None) -> str:
    gc.enable()
    pushed, tips = sharing.sync(workspace, remote), workspace.store.index.tips()
    then()
    if workspace.store.index.tips() != tips:
        pushed += sharing.sync(workspace, remote)
    for signer in workspace.store.index.signers() if _is_attended() else ():
        question = (
            f"New key {signer.fingerprint}\nIt says that it is {line(signer.name)}. "
            "Its tasks would run here, with a shell. Trust it?"
        )
        if not signer.trusted and click.confirm(question, err=True):
            trusting.add(workspace, signer.fingerprint)
    for notice in notices(workspace):
        warn(notice)
    return f"In sync with {remote.name}; {pushed} ref(s) pushed."


def _is_attended() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@click.group(cls=Group)
def trust() -> None:
    """Choose whose events are acted on."""


@trust.command("list", cls=Command)
def list_keys() -> None:
    """Show every key, and whether it is trusted."""

    def routine(workspace: Workspace) -> Document:
        workspace.store.refresh()
        return {"keys": trusting.keys(workspace)}

    show(in_workspace(routine), _keys)


def _keys(document: Document) -> str:
    return "\n".join(
        f"{key['fingerprint']}  {_trust_status(key):7}  {line(key['name'])}" for key in document["keys"]
    )


def _trust_status(key: Document) -> str:
    return "own" if key["own"] else "trusted" if key["trusted"] else "unknown"


@trust.command(cls=Command)
@click.argument("fingerprint")
def add(fingerprint: str) -> None:
    """Act on a key's events, in every repository on this machine."""

    def routine(workspace: Workspace) -> str:
        workspace.store.refresh()
        return trusting.add(workspace, fingerprint)

    show({"message": f"Trusted {in_workspace(routine)}."}, rendering.message)


@trust.command(cls=Command)
@click.argument("fingerprint")
def remove(fingerprint: str) -> None:
    """Stop acting on a key's events, past ones included."""
    removed = in_workspace(lambda workspace: trusting.remove(workspace, fingerprint))
    show({"message": f"No longer trusted: {removed}."}, rendering.message)


@click.command(cls=Command)
def fsck() -> int:
    """Check signatures, payloads, locks and the index; repair what is derived."""
    document = in_workspace(check_state)
    show(document, _findings)
    return 0 if document["ok"] else 1


def _findings(document: Document) -> str:
    labels = {"problems": "damaged", "repaired": "repaired", "untrusted": "unknown key"}
    lines = [f"{label}: {line(text)}" for name, label in labels.items() for text in document[name]]
    verdict = "all good" if document["ok"] else "the damaged ones are ignored"
    return "\n".join(
        (*lines, f"Checked {document['events']:,} events in {document['commits']:,} commits; {verdict}.")
    )
