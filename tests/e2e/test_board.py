"""The board in a real headless Chromium."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import Board, chromium
from tests.support.history import fill
from tests.support.repo import queue

MARKUP = "<img src=x onerror=alert(1)><b id=planted>\"'&amp;</b>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request that leaves loopback."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.") or faults.append(request.url))
    yield page
    page.context.close()
    assert not faults


def row(page, title, group=None):
    return page.locator(f"#group-{group} .row" if group else ".row", has_text=title)


def test_a_task_is_followed_from_the_queue_to_the_target_with_no_reload(repo, page):
    with Board(repo.path) as board:
        page.goto(board.url)
        page.evaluate("window.isFirstLoad = true")
        expect(page.get_by_text("No tasks yet")).to_be_visible()
        repo.commit({"TASKS.md": queue("a")})
        row(page, "Do a", "work").click()
        expect(page).to_have_url(f"{board.url}?task=a")
        agent = repo.agent('until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo hello > a.txt')
        with repo.start("run", *agent, "--verify-command", "test -e a.txt", "--human-review") as run:
            try:
                expect(row(page, "Do a", "running")).to_contain_text("slot 0")
            finally:
                (repo.scratch / "go").touch()
        assert run.returncode == 0
        expect(row(page, "Do a", "person")).to_contain_text("human review")
        expect(page.locator(".task > .command code")).to_contain_text("git grind approve --id a --change")
        expect(page.locator(".detail pre ins")).to_have_text("+hello")
        expect(page.locator(".history")).to_contain_text("passed test -e a.txt")
        repo.grind("approve", "a")
        repo.grind("run", *agent, "--verify-command", "test -e a.txt")
        expect(row(page, "Do a", "completed")).to_be_focused()
        expect(page.locator("aside")).to_contain_text(f"Landed as{repo.git('rev-parse', 'HEAD')[:12]}")
        assert page.evaluate("window.isFirstLoad")
    expect(page.locator("#connection")).to_have_text("offline")


def test_state_that_arrives_by_fetch_is_shown(repo, page, tmp_path):
    other = repo.clone(tmp_path / "other")
    with Board(repo.path) as board:
        page.goto(board.url)
        other.grind("create", "--title", "From afar")
        repo.git("fetch", other.path, "refs/grind/*:refs/grind-remote/origin/*")
        expect(row(page, "From afar", "work")).to_be_visible()


def test_markup_is_shown_as_text(repo, page):
    fields = f"  - **Tags**: {MARKUP}\n  - **Details**: {MARKUP}\n"
    repo.commit({"TASKS.md": f"- [ ] {MARKUP}\n  - **ID**: a\n{fields}\n- [ ] B\n  - **Blocked by**: a\n"})
    verdict = {
        "verdict": "changes_requested",
        "summary": "no",
        "findings": [{"file": "<i>", "message": MARKUP}],
    }
    (repo.scratch / "verdict").write_text(json.dumps(verdict))
    (repo.scratch / "markup").write_text(f"{MARKUP}\n")
    flags = ("--no-verify", "--max-rework-attempts", "0")
    repo.run(*flags, work='cp "$SCRATCH/markup" "<i>"', review='cat "$SCRATCH/verdict"', code=3)
    with Board(repo.path) as board:
        page.goto(board.url)
        row(page, "onerror").click()
        expect(page.locator(".opened .title")).to_have_text(MARKUP)
        expect(page.locator(".finding .text").first).to_have_text(MARKUP)
        expect(page.locator(".file pre ins")).to_have_text(f"+{MARKUP}")
        for path in ("?task=a", "activity", "dependencies", f"?q={MARKUP}&tag={MARKUP}&task={MARKUP}"):
            page.goto(board.url + path)
            expect(page.locator("main")).to_contain_text("<img src=x")
            expect(page.locator("main img, #planted")).to_have_count(0)


def test_it_is_worked_by_keyboard_and_a_change_disturbs_nothing(repo, page):
    repo.write({"TASKS.md": queue("apple", "pear", "plum")})
    with Board(repo.path) as board:
        page.goto(board.url)
        for key in ("j", "j", "j", "k", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".opened .title")).to_have_text("Do pear")
        page.get_by_text("Next step").click()
        repo.write({"TASKS.md": queue("fig", "apple", "pear", "plum")})
        expect(row(page, "Do fig")).to_be_visible()
        expect(page.locator("#next summary")).to_be_focused()
        expect(page.locator("#next .text")).to_be_hidden()
        page.keyboard.press("Escape")
        expect(page.locator(".detail")).to_have_count(0)
        expect(row(page, "Do pear")).to_be_focused()
        page.go_back()
        expect(page.locator(".opened .title")).to_have_text("Do pear")
        page.keyboard.type("/plu")
        expect(page.locator(".title")).to_have_text(["Do plum"])
        repo.write({"TASKS.md": queue("plum", "plus")})
        expect(page.locator(".title")).to_have_text(["Do plum", "Do plus"])
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.get_by_label("State").select_option("blocked")
        page.get_by_role("link", name="Show every task").click()
        expect(page.get_by_label("State")).to_have_value("")
        expect(page.get_by_role("searchbox")).to_have_value("")


def test_the_pictures_lead_to_tasks_and_every_view_fits_a_phone(repo, page):
    fill(repo.path, 60)
    page.set_viewport_size({"width": 360, "height": 740})
    fits = "document.documentElement.scrollWidth <= innerWidth"
    with Board(repo.path) as board:
        page.goto(board.url)
        page.keyboard.press("2")
        expect(page.locator(".lane")).to_have_text(["builder slot 0", "slot 1", "slot 2", "laptop slot 0"])
        expect(page.locator("#landed b")).to_have_text(str(repo.json("status")["counts"]["completed"]))
        expect(page.locator("#cost b")).to_have_text(page.locator("#totals b").last.text_content())
        assert page.evaluate(fits)
        page.locator(".lanes rect.implement").first.click()
        expect(page.locator(".history")).to_contain_text("Implement session")
        assert page.evaluate(fits)
        page.keyboard.press("3")
        node = page.locator(".node.waiting a").first
        # In one step: focusing scrolls, and whatever then comes under the resting pointer takes the light.
        assert node.evaluate("node => (node.focus(), document.querySelectorAll('.edge.lit').length)")
        assert page.evaluate(fits)
        node.press("Enter")
        expect(page.locator("aside")).to_contain_text("Comes after")


def test_it_follows_the_systems_colours_until_told_otherwise(repo, page):
    light, dark = re.compile(r"rgb\(2\d\d,"), re.compile(r"rgb\(\d\d,")
    with Board(repo.path) as board:
        page.goto(board.url)
        expect(page.locator("body")).to_have_css("background-color", light)
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", dark)
        page.locator("#theme").click()
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", light)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2 by default")
def test_the_token_is_given_once_and_leaves_the_address(repo, page):
    with Board(repo.path, "--host", "127.0.0.2") as board:
        page.goto(board.url)
        expect(page).to_have_url(board.url.partition("?")[0])
        repo.write({"TASKS.md": queue("a")})
        expect(row(page, "Do a")).to_be_visible()
