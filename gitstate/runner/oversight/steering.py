"""What the operator wants now: from `steer` and `stop`, and from the two files that taskgrind reads."""

from collections import Counter

from gitstate.actions.steering import orders, orders_in_force
from gitstate.actions.workspace import Workspace
from gitstate.files import stamp
from gitstate.model.events import Steered
from gitstate.runner.control import STOPPED, Control
from gitstate.runner.updates import Updates
from gitstate.views.run_notices import PAUSED

_FILE_LIMITS = {".taskgrind-prompt": 10 * 1024, ".taskgrind-model": 1024}


class Steering:
    """Reads the operator's orders, and ends the run when one says to."""

    def __init__(self, workspace: Workspace, control: Control, updates: Updates) -> None:
        self._workspace = workspace
        self._control = control
        self._updates = updates
        given = orders(workspace)
        self._old_stops = _stops(given)
        self._in_force = orders_in_force(given)
        self._warned: set[tuple[int, ...]] = set()

    def forget_earlier_stops(self) -> None:
        """The first fetch brings stops that were meant for runs before this one."""
        if self._workspace.settings.remote:
            self._old_stops = _stops(orders(self._workspace))

    def listen(self) -> None:
        given = orders(self._workspace)
        self._in_force = orders_in_force(given)
        stops = _stops(given) - self._old_stops
        if any(how == "now" for _, how in stops):
            self._control.end(STOPPED, now=True)
        elif stops and not self._control.winding_down:
            self._control.wind_down(STOPPED)
            self._updates.tell("note", "stopping once the tasks under way are finished")

    @property
    def is_paused(self) -> bool:
        return self._in_force.paused

    def announce_pause(self) -> None:
        self._updates.enter("waiting_for_others", PAUSED)

    def wait_while_paused(self) -> None:
        self.listen()
        while self.is_paused and not self._control.ending:
            self.announce_pause()
            self._control.wait(0.5)

    def prompt(self) -> str:
        parts = (self._workspace.settings.prompt, self._in_force.prompt, self._file(".taskgrind-prompt"))
        return "\n\n".join(filter(None, parts))

    def model(self) -> str:
        return self._file(".taskgrind-model").partition("\n")[0].strip() or self._in_force.model

    def _file(self, name: str) -> str:
        checkout = self._workspace.repository.checkout
        if not checkout or not (checkout / name).is_file():
            return ""
        try:
            with (checkout / name).open("rb") as file:
                data = file.read(_FILE_LIMITS[name] + 1)
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        else:
            if len(data) <= _FILE_LIMITS[name]:
                return data.decode("utf-8-sig", errors="replace").replace("\0", "").strip()
            fault = f"is too large (over {_FILE_LIMITS[name]:,} bytes)"
        if (version := stamp(checkout / name)) not in self._warned:
            self._warned.add(version)
            self._updates.tell("note", f"{name} {fault}, so it is skipped")
        return ""


def _stops(given: list[Steered]) -> Counter[tuple[int, str]]:
    return Counter((order.at, order.stop) for order in given if order.stop)
