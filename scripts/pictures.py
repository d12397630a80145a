"""Makes the manual's pictures again: `.venv/bin/python scripts/pictures.py`. Needs chromium and tmux.

The run is the sample's, in a real terminal. The board shows a made-up history.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

from gitstate.actions.settle import refresh

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from gitstate.actions.workspace import Workspace  # noqa: E402
from gitstate.store import refs  # noqa: E402
from tests.support.browser import Board, chromium  # noqa: E402
from tests.support.history import fill  # noqa: E402
from tests.support.repo import Repo, wait_until  # noqa: E402

IMAGES = ROOT / "docs/images"
WIDTH = 100


def isolate(home: Path) -> None:
    """Nothing of this machine's configuration reaches the pictures."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    kept = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", "TZ": "UTC", "GIT_CONFIG_NOSYSTEM": "1"}
    os.environ.clear()
    os.environ.update(kept)
    (home / ".gitconfig").write_text(
        "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n"
    )


def picture_the_run(home: Path) -> None:
    terminal = Repo(home / "terminal")
    terminal.path.mkdir()
    tmux = ("tmux", "-u", "-S", str(home / "tmux"), "-f", os.devnull)
    script = 'TMPDIR="$PWD" sh "$0" "$1" --jobs 2; touch ended; read line'
    sample = str(ROOT / "sample/run.sh"), str(Path(sys.executable).parent)
    terminal.call(*tmux, "new-session", "-d", "-x", str(WIDTH), "-y", "300", "sh", "-c", script, *sample)
    try:
        wait_until((terminal.path / "ended").exists, 120)
        screen = terminal.call(*tmux, "capture-pane", "-p", "-e", "-J").stdout
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)
    assert screen.count("Grind-Task: ") == 3, screen
    screen = screen[screen.index("$ git grind run") : screen.index("$ git --no-pager log")].rstrip()
    screen = re.sub(r"(?m)^  log .*\n", "", screen)  # It names a temporary folder.
    assert home.name not in screen and os.uname().nodename not in screen.split(), screen
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(screen), end="\n\n")
    # Rich's own template fetches a font.
    template = re.sub(r"(?s)@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT).replace("Fira Code, ", "Menlo, ")
    title = "A real run; the agent is a script, not a model"
    svg = console.export_svg(title=title, code_format=template, unique_id="run")
    (IMAGES / "run.svg").write_text(re.sub(r"\n\s*\n", "\n", svg))


def picture_the_board(home: Path) -> None:
    repo = Repo.create(home / "made-up-project")
    fill(repo.path, 60)
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        ready = (task for task in workspace.store.board.ready() if task.state == "implement")
        with mock.patch("os.uname", lambda: os.uname_result(("", "builder", "", "", ""))):
            for slot, task in zip(range(2), ready, strict=False):
                workspace.leases.acquire(refs.TASK_LOCKS + task.key, "a runner", slot)
        with Board(repo.path) as board, chromium() as browser:
            page = browser.new_page(viewport={"width": 1100, "height": 1200})
            page.goto(board.link)
            page.wait_for_selector("#connection.live")
            last = page.locator("#group-completed .task").nth(2).bounding_box()
            page.screenshot(
                path=IMAGES / "board.png",
                clip={
                    "x": 0,
                    "y": 0,
                    "width": 2 * last["x"] + last["width"],
                    "height": last["y"] + last["height"],
                },
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        isolate(Path(folder))
        picture_the_run(Path(folder))
        picture_the_board(Path(folder))


if __name__ == "__main__":
    main()
