"""`--land none`: tasks stop at `merge`."""

from gitstate.runner.landing.way import WayToLand


class LandNowhere(WayToLand):
    """`decide` keeps every task from it."""

    description = " (nothing lands; tasks stop at merge)"
    lands = "nothing"
