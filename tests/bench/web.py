"""How soon the board answers and shows a change, and what it costs while nothing happens."""

import statistics
import subprocess
import sys
import time

import psutil

from tests.support.browser import Board, chromium, get
from tests.support.repo import Repo

IDLE_SECONDS = 10
CHANGES = 3
SIZE_OF_ALL = """["navigation", "resource"].flatMap(type => performance.getEntriesByType(type))
    .reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""


def measure(repo_path) -> dict[str, float]:
    """Needs `git-grind` and `chromium` on PATH. Blocks and unblocks one task, which leaves it as it was."""
    repo = Repo(repo_path)
    id = repo.json("next")["task"]["id"]
    results = {"python_seconds": statistics.median(_python_start() for _ in range(9))}
    began = time.perf_counter()
    with Board(repo_path) as board:
        results["start_seconds"] = time.perf_counter() - began
        for name, path in (("first_response", ""), ("search", "?q=retries"), ("activity", "activity")):
            began = time.perf_counter()
            assert get(board.url + path).status == 200
            results[f"{name}_seconds"] = time.perf_counter() - began
        with chromium() as browser:
            page = browser.new_page()
            page.goto(board.url)
            page.wait_for_selector("#connection.live")
            results["first_page_kilobytes"] = page.evaluate(SIZE_OF_ALL) / 1000
            steps = [("escalated", "--stage", "benchmark"), ("unblocked",)] * CHANGES
            results["change_seconds"] = max(_time_to_screen(repo, page, *step, "--id", id) for step in steps)
            results["idle_percent_of_a_core"] = _idle_share(psutil.Process(board.process.pid))
    return results


def _python_start():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], check=True)
    return time.perf_counter() - began


def _time_to_screen(repo, page, *arguments):
    """From before the command starts, so its own time counts too."""
    counter = "document.querySelector('#totals b').textContent"
    before, began = page.evaluate(counter), time.perf_counter()
    repo.grind(*arguments, "--reason", "benchmark")
    while page.evaluate(counter) == before:
        assert time.perf_counter() < began + 60, "the change was never shown"
        time.sleep(0.01)
    return time.perf_counter() - began


def _idle_share(process):
    """With a page open, and counting the git processes that it starts."""
    before = sum(process.cpu_times()[:4])
    time.sleep(IDLE_SECONDS)
    return 100 * (sum(process.cpu_times()[:4]) - before) / IDLE_SECONDS
