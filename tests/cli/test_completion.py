import re
from pathlib import Path

import pytest

from tests.cli.terminal import terminal
from tests.support.repo import Repo, queue, wait_until
from tests.support.tools import program

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
SHELLS = {
    "bash": ("--norc", f'. {BASH_COMPLETION}; eval "$(git grind completion bash)"'),
    "zsh": ("-f", 'autoload compinit; compinit -u; eval "$(git grind completion zsh)"'),
    "fish": ("--private", "git grind completion fish | source"),
}
# A shell shows its prompt only once it has the terminal, which would echo keys that came earlier.
# The quotes keep the command itself from reading as the prompt.
SET_PROMPT = {
    "bash": "PS1=re'ady> '",
    "zsh": "PS1=re'ady> '",
    "fish": "function fish_prompt; echo re'ady> '; end",
}
COMPLETED = {
    "git grind moni": "git grind monitor",
    "git grind repo doc": "git grind repo doctor",
    "git grind insights --dig": "git grind insights --digest",
    "git grind get auth": "git grind get auth-fix",
    "git grind log --id=se": "git grind log --id=search",
    "git grind run --land pul": "git grind run --land pull-request",
    "git grind run --backend gem": "git grind run --backend gemini",
    "git -C ../other grind get ela": "git -C ../other grind get elapsed",
    "git grind report --output READ": "git grind report --output README.md",
}


def answers(repo, *words):
    return repo.grind("completion", "bash", *(f"--word={word}" for word in words)).stdout.split()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_ids_and_files(repo, home, shell):
    if shell == "bash" and not Path(BASH_COMPLETION).exists():
        pytest.skip("needs bash-completion")
    # Or fish would start a process that outlives the test, to read every man page.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    repo.commit({"TASKS.md": queue("auth-fix", "search")})
    Repo.create(repo.path.with_name("other")).commit({"TASKS.md": queue("elapsed")})
    flag, setup = SHELLS[shell]
    with terminal(repo.path, program(shell), flag) as window:
        window.type(f"{setup}; {SET_PROMPT[shell]}", "Enter")
        window.wait_for("ready>")
        for typed, expected in COMPLETED.items():
            window.type(typed, "Tab")
            window.type("@@")  # Tells a completion from fish's mere suggestion of one.
            assert re.search(f"{expected} ?@@", window.wait_for("@@"))
            window.type("", "C-u")
            wait_until(lambda: "@@" not in window.screen())


def test_finished_tasks_are_offered_where_they_make_sense(repo):
    repo.commit({"TASKS.md": queue("a1", "a2")})
    repo.run("a1")
    assert answers(repo, "claim", "") == answers(repo, "run", "a") == ["a2"]
    assert answers(repo, "reopen", "a") == ["a2", "a1"]
    assert answers(repo, "repo", "show", "") == ["repo"]
    assert answers(repo, "nonsense", "") == []


def test_a_prefix_runs_its_command_and_a_slip_gets_a_suggestion(repo):
    assert repo.json("moni") == repo.json("monitor")
    assert "status or staleness" in repo.grind("sta", code=2).stderr
    assert "Did you mean status" in repo.grind("stauts", code=2).stderr
