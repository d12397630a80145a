"""The work that sessions have proposed, which waits for a person to accept it."""

from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.model.guidance import command_line
from gitstate.model.task import PROPOSAL, Task


def is_proposal(task: Task) -> bool:
    return task.state == "idea" and PROPOSAL.items() <= task.definition.labels.items()


def proposals(workspace: Workspace, limit: int) -> Document:
    """The first few, and how many there are."""
    cards, total = workspace.store.board.page(["idea"], PROPOSAL, False, limit, 0)
    return {"proposals": [proposal_item(card.task) for card in cards], "proposals_total": total}


def proposal_item(task: Task) -> Document:
    proposer = task.definition.labels.get("proposed-by")
    return {
        "id": task.id,
        "title": task.definition.title,
        "state": task.state,
        "proposed_by": proposer,
        "reason": f"proposed by {proposer or 'a session'}",
        "command": command_line(task, "accept"),
    }
