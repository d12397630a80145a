"""The board's server, through plain requests on loopback."""

import re
import signal
import socket
import sys
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

from git_grind.web.access import Access
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.model import events as e
from gitstate.model.handover import Report
from gitstate.model.usage import Usage
from gitstate.model.values import Change, PullRequest
from tests.support.browser import Board, get
from tests.support.history import fill
from tests.support.repo import queue, wait_until

PAGES = ("", "activity", "dependencies")


def listed(url):
    return re.findall(r'class="title">.*?</span> <code>(.*?)</code>', get(url).text)


def log(repo, id, *events):
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        record(workspace, find(workspace, id).task, *events)


def test_it_is_private_read_only_and_takes_nothing_from_elsewhere(repo):
    with Board(repo.path) as board:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", board.url)
        assert "No tasks yet" in get(board.url).text
        for path in (*PAGES, "static/board.js", "nowhere"):
            answer = get(board.url + path)
            assert answer.status == (404 if path == "nowhere" else 200)
            assert answer.headers["Content-Security-Policy"].startswith(
                "default-src 'none'; script-src 'self';"
            )
            assert "://" not in answer.text
        assert get(board.url, "POST").status == 405
    assert repo.git("for-each-ref", "refs/grind") == ""


def test_only_its_own_host_names_are_answered(repo):
    with Board(repo.path) as board:
        for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8080"):
            assert get(board.url, Host=host).status == 200
        for host in ("board.example", "localhost.example", "localhost:80@board.example", "127.0.0.3", ""):
            for path in ("", "events", "static/board.js"):
                assert get(board.url + path, Host=host).status == 403


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2 by default")
def test_any_other_address_needs_the_printed_token(repo):
    with Board(repo.path, "--host", "127.0.0.2") as board:
        bare, _, token = board.url.partition("?token=")
        for path in (*PAGES, "events", "static/board.js", "?token=", "?token=wrong", "?token=%C3%A9"):
            assert get(bare + path).status == 403
        answer = get(board.url)
        assert answer.status == 200
        assert token not in answer.text
        cookie = answer.headers["Set-Cookie"].partition(";")[0]
        assert get(bare + "activity", Cookie=cookie).status == 200
        assert get(bare, Cookie=cookie + "x").status == 403
        assert get(board.url, Host="board.example").status == 403


def test_listening_everywhere_admits_addresses_and_the_machines_name():
    access = Access("0.0.0.0", "0.0.0.0", 8080)
    assert access.token
    assert access.knows_host(urlsplit(access.url).netloc)
    assert access.knows_host("127.0.0.5:8080")
    assert not access.knows_host("board.example:8080")


def test_a_port_that_is_taken_is_named(repo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = repo.grind("web", "--port", str(port), code=1).stderr
    assert f"port {port}: Address already in use" in error


def test_ctrl_c_ends_it_while_a_page_listens(repo):
    with Board(repo.path) as board, build_opener(ProxyHandler({})).open(board.url + "events") as stream:
        assert stream.headers.get_content_type() == "text/event-stream"
        board.process.send_signal(signal.SIGINT)
        assert b"data: " in stream.read()
        assert board.process.wait() == 130


def test_search_and_filters(repo):
    repo.write({"TASKS.md": "## P1\n- [ ] Straße 100%\n  - **ID**: street\n  - **Tags**: maps\n"})
    flags = ("--description", "Only on Sundays", "--label", "team=core")
    made = repo.json("create", "--title", "Sweep", *flags)["task"]["id"]
    with Board(repo.path) as board:
        for query, expected in {
            "q=STRASSE": ["street"],
            "q=%25": ["street"],
            "q=sundays+sweep": [made],
            "q=sundays+street": [],
            "q=%27+OR+1--": [],
            "state=specify": [made],
            "priority=P1": ["street"],
            "tag=maps": ["street"],
            "label=team%3Dcore": [made],
            "group=work&offset=999": [made],
            "group=nonsense&offset=-1": ["street", made],
        }.items():
            assert listed(f"{board.url}?{query}") == expected, query
        assert get(f"{board.url}?task=absent").status == 404


def test_every_task_of_a_long_history_can_be_reached(repo):
    ids = fill(repo.path, 300)
    groups = ("person", "completed", "work", "waiting", "idea", "abandoned")
    with Board(repo.path) as board:
        assert len(listed(board.url)) < 60
        pages = (f"{board.url}?group={group}&offset={offset}" for group in groups for offset in (0, 100, 200))
        assert {id for url in pages for id in listed(url)} == set(ids)
        assert listed(f"{board.url}?task={ids[0]}")[0] == ids[0]
        assert "Later" in get(f"{board.url}activity?hours=3&until=1").text


def test_a_landed_task_shows_a_bounded_diff_and_its_revert(repo):
    repo.commit({"TASKS.md": queue("big")})
    repo.run("--no-verify", work="seq 100000 > numbers.txt; git mv README.md 'read me.md'")
    with Board(repo.path) as board:
        page = get(board.url + "?task=big").text
        assert "<ins>+2000</ins>" in page
        assert "The rest is too long to show" in page
        assert len(page) < 300_000
        repo.git("revert", "--no-edit", "HEAD")
        wait_until(lambda: ">reverted<" in get(board.url).text)


def test_wild_values_in_the_log_spoil_no_page(repo):
    repo.write({"TASKS.md": queue("odd")})
    written = repo.scratch / "written"
    log(
        repo,
        "odd",
        e.SessionEnded("implement", "command", float("inf"), -1, usage=Usage(cost_usd=float("nan"))),
        e.SessionEnded("implement", "command", 1e300, 1),
        e.Implemented(Change("a", "a", f"--output={written}", "HEAD")),
        e.PullRequested(PullRequest("javascript:alert(1)", "odd", "HEAD")),
    )
    with Board(repo.path) as board:
        assert [get(f"{board.url}{path}?task=odd").status for path in PAGES] == [200] * 3
        assert "<dd>javascript:alert(1)</dd>" in get(board.url + "?task=odd").text
    assert not written.exists()


def test_it_says_when_it_cannot_keep_up_and_then_recovers(repo):
    index = (repo.path / ".git/index").read_bytes()
    with Board(repo.path) as board:
        repo.write({".git/index": "damaged", "TASKS.md": queue("a")})
        wait_until(lambda: "cannot be brought up to date" in get(board.url).text)
        repo.write({".git/index": index})
        wait_until(lambda: "cannot be brought" not in get(board.url).text and listed(board.url) == ["a"])


def test_it_shows_what_sessions_said_and_why_a_task_was_closed(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    report = Report("Renamed the keys.", ("<b>Translations</b> break.",))
    log(repo, "a", e.SessionReported("implement", report))
    tip = repo.git("rev-parse", "HEAD")
    log(repo, "b", e.Implemented(Change("1", "1", tip, tip, "It was done before.")), e.Merged(tip, "main"))

    with Board(repo.path) as board:
        page = get(f"{board.url}?task=a").text

    assert "Renamed the keys." in page and "Concern: &lt;b&gt;Translations&lt;/b&gt; break." in page
    assert ">closed</span>" in page and "No change: It was done before." in page
