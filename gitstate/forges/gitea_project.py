"""A repository on Gitea or Forgejo."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from gitstate.forges.errors import ForgeError
from gitstate.forges.gitea_api import GiteaApi
from gitstate.forges.project import Account, Comment, Project, key_of


class _Team(Struct, frozen=True):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    def may_write(self, unit: str = "repo.code") -> bool:
        levels = self.permission, (self.units_map or {}).get(unit)
        return any(level in ("write", "admin", "owner") for level in levels)


class GiteaProject(Project[GiteaApi]):
    """A repository on Gitea or Forgejo."""

    def comments(self, number: int) -> list[Comment]:
        """One that an outsider may have edited has no author, unless it is marked as ours."""
        return [
            replace(x, user=None)
            if x.updated_at != x.created_at and not key_of(x.body) and self.lets_outsiders_edit
            else x
            for x in super().comments(number)
        ]

    @cached_property
    def lets_outsiders_edit(self) -> bool:
        """Whether a team may write to issues or requests but not to code. Gitea never names an editor."""
        teams = (x for x in self._teams if x.may_write("repo.issues") or x.may_write("repo.pulls"))
        for team in (x for x in teams if not x.may_write()):
            members = self._members(team)
            if members is None or not all(map(self.may_write, members)):
                return True
        return False

    def _ask_login(self) -> str:
        return self.api.get("user", Account).login

    def _ask_may_write(self, login: str) -> bool:
        try:
            if super()._ask_may_write(login):
                return True
            is_unknown = False
        except ForgeError as error:
            if error.status != 403:  # Only a repository's admin may ask about others.
                raise
            is_unknown = True
        # That answer overlooks a team that may write the code but not everything.
        teams = [team for team in self._teams if self._is_member(team, login)]
        if teams or not is_unknown:
            return any(team.may_write() for team in teams)
        # Those who can be assigned are the writers, and the members of teams that only read.
        return any(account.login == login for account in self.api.pages(f"{self.path}/assignees", Account))

    @cached_property
    def _teams(self) -> list[_Team]:
        try:
            return list(self.api.pages(f"{self.path}/teams", _Team))
        except ForgeError as error:
            if error.status == 405:  # The owner is a user.
                return []
            raise

    def _is_member(self, team: _Team, login: str) -> bool:
        members = self._members(team)
        if members is None:  # Assume whichever grants less.
            return not team.may_write()
        return any(member.login == login for member in members)

    def _members(self, team: _Team) -> list[Account] | None:
        """None if they are hidden from us."""
        try:
            return list(self.api.pages(f"teams/{team.id}/members", Account))
        except ForgeError as error:
            if error.status in (403, 404):
                return None
            raise
