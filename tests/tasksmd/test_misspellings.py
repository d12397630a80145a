import pytest

from gitstate.sources.tasksmd.misspellings import IdSuggester
from tests.support.repo import queue

IDS = ("auth-refresh", "step-2", "phase-b", "T-012")


@pytest.mark.parametrize(
    "written",
    ["auth-refesh", "auth-refressh", "auth-rerfesh", "autj-refresh", "Auth_Refresh", "auth-refreshh"],
)
def test_one_slip_is_recognised(written):
    assert IdSuggester(IDS).meant(written) == "auth-refresh"


@pytest.mark.parametrize("written", ["step-1", "step-22", "phase-a", "T-011", "auth-login", "a" * 100_000])
def test_a_sibling_that_has_left_the_file_is_no_slip(written):
    assert IdSuggester(IDS).meant(written) == ""


def test_the_warning_comes_before_any_session_and_not_for_a_task_that_landed(repo):
    repo.commit({"TASKS.md": queue("parser", "parsers", "login") + "  - **Blocked by**: parser, prasers\n"})
    warning = "login is blocked by prasers, which no task has, so it waits. Was parsers meant?"

    assert repo.json("run", "--dry-run", *repo.agent())["notices"] == [warning]
    repo.run("parser")
    assert repo.json("list")["notices"] == [warning]


def test_a_slip_holds_its_task_even_in_a_file_with_no_history(repo):
    repo.write({"TASKS.md": queue("page") + "  - **Blocked by**: shcema\n" + queue("schema")})

    assert "so it waits. Was schema meant?" in repo.json("list")["notices"][0]
    repo.run()
    assert repo.landed() == ["schema", "page"]
