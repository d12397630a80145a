from tests.support.gitea import gitea
from tests.support.trackers import on_gitea, on_github, tracker

__all__ = ["gitea", "on_gitea", "on_github", "tracker"]
