"""`--land none`: tasks stop at `merge`."""

from gitstate.runner.config import Destination
from gitstate.runner.landing.way import WayToLand


class LandNowhere(WayToLand):
    """The way to land that never does: `decide` makes every finished task wait."""

    destination = Destination(description=" (nothing lands; tasks stop at merge)", lands="nothing")
