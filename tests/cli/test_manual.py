import subprocess
from pathlib import Path

from git_grind.manual import man_page
from tests.support.tools import MACHINE_ENVIRON, program

PAGE = Path(__file__).parents[2] / "man/git-grind.1"


def test_the_page_is_up_to_date():
    is_current = PAGE.read_text() == man_page()
    assert is_current, "make it again with: python -m git_grind.manual > man/git-grind.1"


def test_man_shows_every_level_of_command_without_a_warning():
    shown = subprocess.run(
        [program("man"), "--warnings", "-l", "-"],
        input=man_page(),
        env={"PATH": MACHINE_ENVIRON["PATH"], "MANWIDTH": "120", "LANG": "C.UTF-8"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert shown.stderr == ""
    for text in "git grind monitor", "--all-repos", "git grind implementation review human approved":
        assert text in shown.stdout
