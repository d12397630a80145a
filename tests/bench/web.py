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
ACTIONS = 5
PRESS = """([pressed, following]) => new Promise(resolve => {
    const began = performance.now(), outcome = document.querySelector("#outcome");
    outcome.hidden = true;
    new MutationObserver((_, observer) => {
        if (outcome.hidden || !document.querySelector(`[data-action="${following}"]`)) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - began));
    }).observe(document.body, {subtree: true, childList: true, attributes: true});
    document.querySelector(`[data-action="${pressed}"] button`).click();
})"""
SIZE_OF_ALL = """["navigation", "resource"].flatMap(type => performance.getEntriesByType(type))
    .reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""


def measure(repo_path) -> dict[str, float]:
    """Needs `git-grind` and `chromium` on PATH. Blocks and holds one task, and leaves it as it was."""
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
            page.goto(board.link)
            page.wait_for_selector("#connection.live")
            results["first_page_kilobytes"] = page.evaluate(SIZE_OF_ALL) / 1000
            steps = [("escalated", "--stage", "benchmark"), ("unblocked",)] * CHANGES
            results["change_seconds"] = max(_time_to_screen(repo, page, *step, "--id", id) for step in steps)
            results |= _actions(page, board, id)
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


def _actions(page, board, id):
    """From the press of a button until the page has both the outcome and the task as it now is."""
    page.goto(f"{board.url}?task={id}")
    page.wait_for_selector("#connection.live")
    server, times, cpu = psutil.Process(board.process.pid), [], []
    for pressed, following in (("queue stop", "queue add"), ("queue add", "queue stop")) * ACTIONS:
        before = _cpu_seconds(server)
        times.append(page.evaluate(PRESS, [pressed, following]) / 1000)
        time.sleep(1)  # The board then notices its own write, which counts towards its work.
        cpu.append(_cpu_seconds(server) - before)
    return {
        "action_seconds": statistics.median(times),
        "slowest_action_seconds": max(times),
        "action_cpu_seconds": statistics.median(cpu),
    }


def _cpu_seconds(process):
    return sum(process.cpu_times()[:4])


def _idle_share(process):
    """With a page open, and counting the git processes that it starts."""
    before = _cpu_seconds(process)
    time.sleep(IDLE_SECONDS)
    return 100 * (_cpu_seconds(process) - before) / IDLE_SECONDS
