"""Telling runs what to do, on any machine: through the log."""

from typing import Annotated, NamedTuple

from gitstate.actions.envelope import Document
from gitstate.actions.requests import Request, doc
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.events import Steered
from gitstate.store import refs


class OrdersInForce(NamedTuple):
    """The orders to runs that are in force: the latest prompt, the latest model, and whether to pause."""

    prompt: str = ""
    model: str = ""
    paused: bool = False


def orders(workspace: Workspace) -> list[Steered]:
    return [event for event in workspace.store.index.applied("", "steered") if isinstance(event, Steered)]


def orders_in_force(given: list[Steered]) -> OrdersInForce:
    result = OrdersInForce()
    for order in given:
        result = result._replace(
            **{name: value for name in OrdersInForce._fields if (value := getattr(order, name)) is not None}
        )
    return result


class Runs(NamedTuple):
    """The runs that are live on any machine, and the orders that they are under."""

    hosts: dict[str, str]
    """The machine of each run's process."""
    is_here: bool
    """Whether one of them is in this clone."""
    is_paused: bool
    is_stopping: bool


def runs_now(workspace: Workspace) -> Runs:
    has_locks = any("/locks/" in ref for ref in list(workspace.store.refs))
    leases = [lease for _, lease in workspace.leases.live(refs.LOCKS)] if has_locks else []
    given = orders(workspace)
    began = min((lease.heartbeat for lease in leases if workspace.leases.is_local(lease)), default=None)
    return Runs(
        {lease.process: lease.host for lease in leases},
        began is not None,
        orders_in_force(given).paused,
        began is not None and any(order.stop and order.at >= began for order in given),
    )


class Stop(Request, kw_only=True):
    """The request of `stop`."""

    now: Annotated[bool, doc("End the sessions too. Their work is saved.")] = False


def stop(workspace: Workspace, request: Stop) -> Document:
    """Have every run stop once its tasks are finished, on every machine."""
    _give(workspace, Steered(stop="now" if request.now else "soon"))
    runs = "Every run" + (" on a machine that trusts this one" if workspace.settings.remote else "")
    when = "now; work is saved" if request.now else "once its tasks under way are finished"
    return {"message": f"{runs} stops {when}."}


class Steer(Request, kw_only=True):
    """The request of `steer`. What it does not give stays as it is."""

    prompt: Annotated[str | None, doc("Add this to each later session's prompt.")] = None
    model: Annotated[str | None, doc("Use this model for later sessions.")] = None
    paused: Annotated[bool | None, doc("Start no session until told to continue.")] = None
    clear: Annotated[bool, doc("Drop all steering.")] = False


def steer(workspace: Workspace, request: Steer) -> Document:
    """Change the course of runs, on every machine, until cleared."""
    prompt, model, paused = request.prompt, request.model, request.paused
    order = (
        Steered(prompt or "", model or "", bool(paused)) if request.clear else Steered(prompt, model, paused)
    )
    if order != Steered():
        _give(workspace, order)
    return orders_in_force(orders(workspace))._asdict()


def tell_other_machines(workspace: Workspace) -> None:
    from gitstate.actions.remote.sharing import sync

    try:
        sync(workspace, workspace.open_remote())
    except GrindError as cause:
        raise GrindError(
            f"{cause}\nOnly runs in this clone have the order; send it on with: git grind sync"
        ) from None


def _give(workspace: Workspace, order: Steered) -> None:
    from gitstate.actions.guards import require_person  # `status` reads the orders, and needs none of it.
    from gitstate.actions.transact import log_new

    require_person(workspace, "steer or stop a run")
    log_new(workspace, [order])
