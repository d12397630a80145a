"""Makes the README's pictures again: `.venv/bin/python scripts/pictures.py`. Needs chromium and tmux.

The run is a real one in a real terminal, with a shell script as its agent. The board shows a made-up history.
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
COMMAND = "git grind run -j 2 --agent-command ./scripted-agent"
PROJECT = {
    "Makefile": "test:\n\t@! grep -l BUG *.txt\n",
    "TASKS.md": """\
## P1

- [ ] Retry uploads after a timeout
  - **ID**: retry-uploads
- [ ] Escape commas in CSV exports
  - **ID**: csv-commas

## P2

- [ ] Document the retry settings
  - **ID**: retry-docs
  - **Blocked by**: retry-uploads
- [ ] Move sessions to the new database
  - **ID**: move-sessions
""",
    "scripted-agent": """\
#!/bin/sh
sleep 1
case "$GRIND_ROLE $GRIND_TASK" in
    review*) echo '{"verdict": "approve", "summary": "A script approves of everything."}' ;;
    "implement csv-commas") echo BUG > csv-commas.txt ;;
    *move-sessions) echo '{"blocked": "Which database should it use?"}' ;;
    *) echo done > "$GRIND_TASK.txt" ;;
esac
""",
}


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
    repo = Repo.create(home / "project")
    repo.write(PROJECT)
    (repo.path / "scripted-agent").chmod(0o755)
    repo.commit(PROJECT)
    tmux = ("tmux", "-u", "-S", str(home / "tmux"), "-f", os.devnull)
    script = f"echo '$ {COMMAND}'; {COMMAND}; touch ../ended; read line"
    repo.call(*tmux, "new-session", "-d", "-x", "80", "-y", "60", "sh", "-c", script)
    try:
        wait_until((home / "ended").exists, 120)
        screen = repo.call(*tmux, "capture-pane", "-p", "-e", "-J").stdout.rstrip()
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)
    assert len(repo.landed()) == 3, screen
    screen = re.sub(r"(?m)^  log .*\n", "", screen)  # It names a temporary folder.
    assert home.name not in screen and os.uname().nodename not in screen.split(), screen
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(screen), end="\n\n")
    # Rich's own template fetches a font.
    template = re.sub(r"(?s)@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT).replace("Fira Code, ", "Menlo, ")
    title = "A real run; the agent is a shell script, not a model"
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
