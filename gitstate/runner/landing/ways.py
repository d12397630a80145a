"""The ways to land, by the value of `--land`."""

from gitstate.runner.landing.hand_back import HandBack
from gitstate.runner.landing.local import LandLocally
from gitstate.runner.landing.nowhere import LandNowhere
from gitstate.runner.landing.pull_request import OpenPullRequest
from gitstate.runner.landing.push import LandByPush
from gitstate.runner.landing.way import WayToLand
from gitstate.settings import Settings

WAYS: dict[str, WayToLand] = {
    "local": LandLocally(),
    "push": LandByPush(),
    "pull-request": OpenPullRequest(),
    "none": LandNowhere(),
}


def way_to_land(settings: Settings) -> WayToLand:
    way = WAYS[settings.land]
    return HandBack(way) if settings.commit_policy == "none" else way
