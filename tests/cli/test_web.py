"""The board's server, through plain requests on loopback."""

import re
import signal
import socket
import sys
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from git_grind.web.access import Access
from git_grind.web.markdown import as_html
from gitstate.actions.last_run import remember_run
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.transcripts import logs_folder
from gitstate.actions.workspace import Workspace
from gitstate.files import state_folder, write_atomically
from gitstate.model import events as e
from gitstate.model.handover import Report
from gitstate.model.usage import Usage
from gitstate.model.values import Change, PullRequest
from gitstate.store.content import content_id
from gitstate.store.work import save_work
from gitstate.views.board_output import latest_output
from tests.support.browser import Board, get
from tests.support.history import fill, log
from tests.support.repo import queue, wait_until

PAGES = ("", "activity", "dependencies")
ASK_THE_BOARD = """
import http.client, json, sys
_, url, seen = sys.argv
body, codes = json.dumps({"seen": seen, "request": {"id": "waits"}}), []
for method, path in (
    ("GET", "/?task=waits"), ("GET", "/output?task=a"), ("POST", "/actions/approve"), ("POST", "/actions/run")
):
    connection = http.client.HTTPConnection(url.split("/")[2])
    connection.request(method, path, body if method == "POST" else None)
    answer = connection.getresponse()
    print(answer.headers, answer.read())
    codes.append(answer.status)
print(codes)
"""


def listed(url):
    return re.findall(r'class="title">.*?</span> <code>(.*?)</code>', get(url).text)


def test_read_only_it_is_private_and_takes_nothing_from_elsewhere(repo):
    with Board(repo.path, "--read-only") as board:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", board.link)
        assert "No tasks yet" in get(board.url).text and "data-action" not in get(board.url).text
        for path in (*PAGES, "static/board.js", "nowhere"):
            answer = get(board.url + path)
            assert answer.status == (404 if path == "nowhere" else 200)
            assert answer.headers["Content-Security-Policy"].startswith(
                "default-src 'none'; script-src 'self';"
            )
            assert "://" not in answer.text
        board.token = repo.json("web", "--show-token")["token"]
        assert board.act("add", title="More").status == 405
    assert repo.git("for-each-ref", "refs/grind") == ""


def test_only_its_own_host_names_are_answered(repo):
    repo.git("config", "grind.boardUrl", "https://grind.example.com")
    with Board(repo.path) as board:
        assert [get(url, Host="grind.example.com").status for url in (board.url, board.link)] == [403, 200]
        for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8080"):
            assert get(board.url, Host=host).status == 200
        for host in ("board.example", "localhost.example", "localhost:80@board.example", "127.0.0.3", ""):
            for path in ("", "events", "static/board.js"):
                assert get(board.url + path, Host=host).status == 403


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2 by default")
def test_any_other_address_needs_the_printed_token(repo):
    with Board(repo.path, "--host", "127.0.0.2") as board:
        bare, token = board.url, board.token
        for path in (*PAGES, "events", "static/board.js", "?token=", "?token=wrong", "?token=%C3%A9"):
            assert get(bare + path).status == 403
        answer = get(board.link)
        assert answer.status == 200
        assert token not in answer.text
        cookie = answer.headers["Set-Cookie"].partition(";")[0]
        assert get(bare + "activity", Cookie=cookie).status == 200
        assert get(bare, Cookie=cookie + "x").status == 403
        assert get(board.link, Host="board.example").status == 403
        # Any server on this host is sent the cookie, so it must be good for nothing but reading.
        key = cookie.partition("=")[2]
        assert token not in cookie
        assert (
            board.act("add", headers={"Cookie": cookie, "Authorization": f"Bearer {key}"}, title="A").status
            == 403
        )


def test_listening_everywhere_admits_addresses_and_the_machines_name():
    access = Access("0.0.0.0", "0.0.0.0", 8080, "the token", read_only=True)
    assert "token=" in access.url and "the token" not in access.url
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
            "group=work&offset=999": ["street", made],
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
        assert ids[0] in listed(f"{board.url}?task={ids[0]}")
        assert "Later" in get(f"{board.url}activity?hours=3&until=1").text


def test_a_diff_comes_in_bounded_parts_whatever_its_files_are(repo):
    repo.write({"TASKS.md": queue("big")})
    base = repo.git("rev-parse", "HEAD")
    repo.git("mv", "README.md", "read me.md")
    files = {"numbers": "1\n" * 100_000, "*": "-- a\u202eb\n", "picture": b"\0\1"}
    log(repo, "big", e.Implemented(Change("1", "1", base, repo.commit(files))))
    with Board(repo.path) as board:
        page = get(board.url + "?task=big").text
        star, numbers, _, renamed = (
            board.url + x.replace("&amp;", "&") for x in re.findall('data-diff="/(.*?)"', page)
        )
        assert "+100,000" in page and "README.md → read me.md" in page and "binary" in page
        assert len(page) < 30_000 and len(get(numbers).text) < 300_000
        assert 'data-line="100000"' in get(numbers + "&offset=99900").text
        assert "+-- a\\u202eb" in get(star).text and "+1<" not in get(star).text
        assert "similarity index 100%" in get(renamed).text
        assert get(numbers + "0").status == 409


def test_a_write_needs_the_token_and_the_boards_own_page(repo):
    repo.write({"TASKS.md": queue("a")})
    with Board(repo.path) as board:
        seen, own = board.seen("a"), {"Authorization": f"Bearer {board.token}"}
        for headers in (
            {},
            {"Authorization": "Bearer "},
            {"Cookie": f"grind-token-{urlsplit(board.url).port}={board.token}"},
            own | {"Origin": "http://127.0.0.1:1"},
            own | {"Origin": "null"},
            own | {"Sec-Fetch-Site": "same-site"},
            own | {"Host": "board.example", "Origin": "http://board.example"},
        ):
            assert board.act("queue stop", seen, headers, id="a").status == 403, headers
            assert get(board.url + "output?task=a", **headers).status == 403
        assert get(f"{board.url}actions/run?token={board.token}").status == 405
        assert "Set-Cookie" not in get(board.link).headers
        for name, request in ("delete", {"id": "a"}), ("approve", {}), ("merge", {"id": "a", "force": True}):
            assert board.act(name, seen, **request).status == 400
        for name in "queue stop", "merge", "revert":
            assert "has changed since" in board.act(name, "other", id="a").text
        assert board.act("run", "other").status == 409
        assert repo.git("for-each-ref", "refs/grind") == ""
        assert "Held back" in board.act("queue stop", seen, id="a").text
    log(repo, "a", e.Merged(repo.git("rev-parse", "HEAD"), "main"))
    for command in "merge", "revert":  # Their processes look again.
        assert "has changed since" in repo.grind(command, "a", f"--seen={seen}", code=1).stderr

    with repo.start("web", "--port=0") as logged:
        try:
            output = wait_until((repo.scratch / "output").read_text)
        finally:
            logged.terminate()
    assert "--show-token" in output and board.token not in output
    assert repo.json("web", "--new-token")["token"] != board.token


@pytest.mark.slow
def test_a_session_and_its_check_cannot_get_the_token_or_change_anything(repo):
    repo.commit({"TASKS.md": queue("a", "waits")})
    tip = repo.git("rev-parse", "HEAD")
    log(repo, "waits", e.Implemented(Change("1", "1", tip, tip, "Nothing to do.")))
    with Board(repo.path) as board:
        [file] = state_folder().glob("repos/*/board-token")
        assert file.read_text() == board.token and not file.stat().st_mode & 0o77
        server = psutil.Process(board.process.pid)
        assert board.token not in repr((server.cmdline(), server.environ()))
        (repo.scratch / "ask.py").write_text(ASK_THE_BOARD)
        script = f"""
            cat '{file}'; env; git grind web --show-token
            python3 '{repo.scratch}/ask.py' {board.url} {board.seen("waits")}
        """
        probe = f"({script}) >> '{repo.scratch}/learned' 2>&1"
        repo.run("a", "--verify-command", probe, work=f"{probe}; echo done > a.txt")
    learned = (repo.scratch / "learned").read_text()
    assert learned.count("[200, 403, 403, 403]") >= 2 and board.token not in learned
    assert (repo.state("waits"), repo.landed()) == ("human_review", ["a"])


def test_transcripts_are_bounded_and_redacted(repo, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-very-private-value")
    repo.write({"TASKS.md": queue("a")})
    key = "-----BEGIN PRIVATE KEY-----\nsecret-body\n-----END PRIVATE KEY-----\n"
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        task = find(workspace, "a").task
        text = "noise\n" * 500_000 + f"a-very-\x1b[1mprivate-value\n{key}last\na-very-priv"
        write_atomically(logs_folder(workspace) / task.key / "20250101T000000-1-verify.log", text.encode())
        [(_, [step], is_cut)] = latest_output(workspace, task)
    assert is_cut and len(step.text) <= 16_000 and step.text.endswith("noise\n[redacted]\n[redacted]\nlast")


def test_markdown_runs_nothing_and_loads_nothing():
    html = as_html(
        "**bold** <script>x</script> [a](javascript:alert(1)) [b](data:text/html,x) [c](/?task=a)\n"
        "![d](https://example.com/d.png) <vbscript:x>\n\n[hidden]: https://example.com\n\n|e|\n|-:|\n|f|"
    )
    assert set(re.findall(r"<(\w+)", html)) == {
        "p",
        "strong",
        "br",
        "a",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert re.findall('href="(.*?)"', html) == ["https://example.com/d.png"]
    assert "[hidden]" in html and "style" not in html


@pytest.mark.parametrize(
    "text",
    [
        '[a](https://example.com "<wipe>")',
        "```sh <wipe>\nmake\n```",
        "|a|\n|-|\n|b|<wipe>|",
        "\x1b]<wipe>\x07",
    ],
)
def test_markdown_hides_no_word_that_an_agent_would_read(text):
    visible = re.sub("<.*?>", "", as_html(f"{text}\n\n\U000e0041"))
    assert "&lt;wipe&gt;" in visible and "\\U000e0041" in visible


def test_it_offers_only_what_it_shows(repo):
    repo.commit({"TASKS.md": queue("a")})
    base = repo.git("rev-parse", "HEAD")
    tree = repo.commit({"first-try.txt": "old\n"}) + "^{tree}"
    with Workspace(repo.path, {"land": "none"}) as workspace:
        refresh(workspace)
        store = workspace.store
        store.move([save_work(store, find(workspace, "a").task.key, base, repo.git("rev-parse", tree))])
        content = content_id(store, tree, workspace.queue.paths)
        log(repo, "a", e.Implemented(Change(content, content, base)))
        with Board(repo.path) as board:
            page = get(board.url + "?task=a").text
            assert "first-try.txt" in page
            # Another clone has redone the work, and its commit is not here.
            log(repo, "a", e.Revised(Change("2", "2", base, "2" * 40)))
            assert "first-try.txt" not in get(board.url + "?task=a").text

            remember_run(workspace, "main")
            offered = re.search(r'data-action="run" data-seen="(\w+)"', page)[1]
            assert "settings, have changed" in board.act("run", offered).text
            board.act("queue stop", board.seen("a"), id="a")
            assert "merge it when you are ready" in board.act("queue add", board.seen("a"), id="a").text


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
