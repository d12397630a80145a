"""What a session is told about the spec that its task comes from."""

import posixpath

from gitstate.agents.prompt import quoted, section
from gitstate.runner.job import Job
from gitstate.store.board import is_spec

_DOCUMENTS = """spec.md proposal.md requirements.md bugfix.md plan.md design.md data-model.md research.md
    quickstart.md contracts specs"""
_RULES = (
    "The task is one item of the list in the first file. The others are its spec: read them first. "
    "Other items, its numbered subtasks too, are done by other sessions. Its box is ticked when it lands.\n\n"
    "Each item lands alone, and has to pass the project's checks. So a test that is meant to fail until a "
    "later item is marked as an expected failure, and the item that makes it pass takes that mark off."
)


def spec_of(job: Job) -> str:
    source = job.definition.source
    if not (source and is_spec(source.path)):
        return ""
    folder, checkout, found = posixpath.dirname(source.path), job.run.workspace.queue.checkout, []
    for path in (source.path, *(posixpath.join(folder, name) for name in _DOCUMENTS.split())):
        if job.run.repository.resolve(f"{job.start}:{path}"):
            found.append(path)
        elif checkout and (checkout / path).exists():  # It is not committed, so the worktree lacks it.
            found.append(str(checkout / path))
    listing = quoted("\n".join(found))
    return section("Its spec", f"{listing}\n\n{_RULES}")
