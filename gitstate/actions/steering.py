"""Telling runs what to do, on any machine: through the log."""

from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.events import Steered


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


def steer(workspace: Workspace, order: Steered) -> OrdersInForce:
    from gitstate.actions.guards import require_person  # `status` reads the orders, and needs none of it.
    from gitstate.actions.transact import log_new

    workspace.store.refresh()
    if order != Steered():
        require_person(workspace, "steer or stop a run")
        log_new(workspace, [order])
        if workspace.settings.remote:
            from gitstate.actions.remote.sharing import sync

            try:
                sync(workspace, workspace.open_remote())
            except GrindError as cause:
                raise GrindError(
                    f"{cause}\nOnly runs in this clone have the order; send it on with: git grind sync"
                ) from None
    return orders_in_force(orders(workspace))
