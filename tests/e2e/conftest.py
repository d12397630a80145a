from tests.support.hosts import host, on_gitea, on_github

__all__ = ["host", "on_gitea", "on_github"]
