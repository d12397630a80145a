"""Whose events are acted on."""

from gitstate.actions.envelope import Document
from gitstate.actions.guards import require_person
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.store.keys import public_keys_in, signer_line
from gitstate.store.store import TRACKED_SIGNERS


def keys(workspace: Workspace) -> list[Document]:
    store, keyring = workspace.store, workspace.store.keyring
    own = keyring.own_fingerprint(create=True)
    known = {print: (public, "") for print, public in keyring.trusted().items()}
    known |= {signer.fingerprint: (signer.public_key, signer.name) for signer in store.index.signers()}
    return [
        {
            "fingerprint": print,
            "name": name or ("this machine" if print == own else "not seen in this queue"),
            "trusted": store.trusts(print),
            "own": print == own,
            "allowed_signers_line": signer_line(public).decode(),
        }
        for print, (public, name) in sorted(known.items(), key=lambda item: (item[0] != own, item[0]))
    ]


def add(workspace: Workspace, name: str) -> str:
    require_person(workspace, "trust a key")
    seen = {signer.fingerprint: signer.public_key for signer in workspace.store.index.signers()}
    given = public_keys_in(name.encode(errors="replace"))
    print = next(iter(given), "") or _full(name)
    workspace.store.keyring.trust(print, (seen | given).get(print, b""))
    refresh(workspace)
    return print


def remove(workspace: Workspace, name: str) -> str:
    require_person(workspace, "change whom to trust")
    keyring, print = workspace.store.keyring, _full(name)
    if print == keyring.own_fingerprint():
        raise GrindError("that is this machine's own key")
    was_trusted = keyring.distrust(print)
    refresh(workspace)
    if workspace.store.trusts(print):
        raise GrindError(f"{print} is still trusted through {TRACKED_SIGNERS}; remove it there and commit")
    if not was_trusted:
        raise GrindError(f"{print} was not trusted; see: git grind trust list")
    return print


def _full(name: str) -> str:
    digest = name.strip().removeprefix("SHA256:")
    if len(digest) != 43 or not digest.replace("+", "").replace("/", "").isalnum():
        raise GrindError(f"{name} is not a key's whole fingerprint; see: git grind trust list")
    return f"SHA256:{digest}"
