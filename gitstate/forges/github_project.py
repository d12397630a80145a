"""A repository on GitHub."""

from gitstate.forges.gh import GhApi
from gitstate.forges.project import Account, Project

_VIEWER = "query Viewer { viewer { login } }"


class GitHubProject(Project[GhApi]):
    """A repository on GitHub."""

    @property
    def place(self) -> dict[str, object]:
        """The variables `$owner` and `$name` of a query."""
        return {"owner": self.address.owner, "name": self.address.name}

    def _ask_login(self) -> str:
        # REST does not tell this to an app, such as a workflow.
        return self.api.read(self.api.ask(_VIEWER, {}, "viewer"), Account).login
