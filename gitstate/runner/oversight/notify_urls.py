"""Sending notices to the services that `--notify-url` names, through Apprise."""

from collections.abc import Iterable

from gitstate.errors import GrindError
from gitstate.runner.oversight.notices import Notice
from gitstate.settings import concealed_urls


class Service:
    """One address that notices go to. Only a run that has one imports Apprise."""

    def __init__(self, number: int, url: str) -> None:
        """Raises `GrindError` for a URL that Apprise cannot use."""
        import apprise

        self.name = f"--notify-url number {number} ({concealed_urls(url)})"
        # Its own threads would hold up our exit, and a phone would fetch its logo from the web.
        self._asset = apprise.AppriseAsset(async_mode=False, image_url_mask="", image_url_logo="")
        self._url = url
        if apprise.Apprise.instantiate(url, asset=self._asset) is None:
            raise GrindError(
                f"{self.name} is not one that Apprise can use; its form is at https://appriseit.com/services"
            )

    def send(self, notice: Notice) -> bool:
        """Says whether the service took it."""
        import apprise

        # Each notice gets its own, since two may be under way at once.
        service = apprise.Apprise.instantiate(self._url, asset=self._asset)
        assert service is not None
        if "overflow=" not in self._url:  # A long question arrives whole, in several messages.
            service.overflow_mode = apprise.OverflowMode.SPLIT
        sender = apprise.Apprise(service, asset=self._asset)
        return bool(sender.notify(notice.body, notice.subject, body_format=apprise.NotifyFormat.TEXT))


def services_at(urls: Iterable[str]) -> list[Service]:
    return [Service(number, url) for number, url in enumerate(urls, 1)]
