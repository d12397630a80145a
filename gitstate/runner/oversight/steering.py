"""What the operator wants now: from `steer` and `stop`, and from the two files that taskgrind reads."""

from collections import Counter
from typing import TYPE_CHECKING

from gitstate.actions.steering import course, orders
from gitstate.files import stamp
from gitstate.model.events import Steered
from gitstate.views.run_notices import PAUSED

if TYPE_CHECKING:
    from gitstate.runner.context import Run

_FILE_LIMITS = {".taskgrind-prompt": 10 * 1024, ".taskgrind-model": 1024}


class Steering:
    def __init__(self, run: "Run") -> None:
        self._run = run
        given = orders(run.workspace)
        self._old_stops = _stops(given)
        self._course = course(given)
        self._warned: set[tuple[int, ...]] = set()

    def forget_earlier_stops(self) -> None:
        """The first fetch brings stops that were meant for runs before this one."""
        if self._run.remote:
            self._old_stops = _stops(orders(self._run.workspace))

    def listen(self) -> None:
        given = orders(self._run.workspace)
        self._course = course(given)
        if stops := _stops(given) - self._old_stops:
            self._run.stop_on_request(now=any(how == "now" for _, how in stops))

    @property
    def is_paused(self) -> bool:
        return self._course.paused

    def announce_pause(self) -> None:
        self._run.enter("blocked_wait", PAUSED)

    def wait_while_paused(self) -> None:
        self.listen()
        while self.is_paused and not self._run.ending:
            self.announce_pause()
            self._run.wait(0.5)

    def prompt(self) -> str:
        parts = (self._run.settings.prompt, self._course.prompt, self._file(".taskgrind-prompt"))
        return "\n\n".join(filter(None, parts))

    def model(self) -> str:
        return self._file(".taskgrind-model").partition("\n")[0].strip() or self._course.model

    def _file(self, name: str) -> str:
        checkout = self._run.repository.checkout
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
            self._run.tell("note", f"{name} {fault}, so it is skipped")
        return ""


def _stops(given: list[Steered]) -> Counter[tuple[int, str]]:
    return Counter((order.at, order.stop) for order in given if order.stop)
