from tests.cli.terminal import terminal
from tests.support.repo import queue


def test_only_long_output_on_a_terminal_goes_through_gits_pager(repo):
    repo.commit({"TASKS.md": queue(*(f"task{number}" for number in range(40)))})
    repo.git("config", "core.pager", "sed 's/^/paged /'")
    assert "paged" not in repo.grind("list").stdout
    commands = {
        "git grind list": True,
        "git grind list --limit 3": False,
        "git --no-pager grind list": False,
        "GIT_PAGER=no-such-pager git grind list": False,
    }
    with terminal(repo.path) as window:
        for number, (command, is_paged) in enumerate(commands.items()):
            window.type(f"printf '\\033c'; {command}; echo ended $(({number}))", "Enter")
            screen = window.wait_for(f"ended {number}")
            assert "Do task" in screen and ("paged task" in screen) == is_paged, command
