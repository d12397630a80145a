"""The action functions, called in this process as a front end would call them."""

import msgspec

from gitstate.actions.catalog import ACTIONS
from gitstate.actions.workspace import Workspace


def perform(repo, command, **arguments):
    action = ACTIONS[command]
    with Workspace(repo.path) as workspace:
        return action.perform(workspace, msgspec.convert(arguments, action.request_type))


def create(repo, *flags, title="A task"):
    """The id of a task made through the command line."""
    return repo.json("create", f"--title={title}", *flags)["task"]["id"]


def log_tips(repo):
    return repo.git("for-each-ref", "refs/grind/log")
