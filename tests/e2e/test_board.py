"""The board in a real headless Chromium: at a desk with a mouse, and at a phone's width by keyboard."""

import os
import re
import signal
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.model import events as e
from gitstate.model.slices import Slice, SliceApproval, SliceChecks
from gitstate.model.values import Change, Finding, Gate, PullRequest, Review
from gitstate.views.overview import overview
from tests.actions.calls import perform
from tests.support.browser import Board, chromium
from tests.support.history import fill, log
from tests.support.remotes import Hub, ending
from tests.support.repo import queue

pytestmark = pytest.mark.slow
both_ways = pytest.mark.parametrize("user", ["desk", "phone"], indirect=True)

MARKUP = "<img src=x onerror=alert(1)><b id=planted>\"'&amp;</b>"
FITS = "document.documentElement.scrollWidth <= innerWidth"
UNTIL_GO = 'until [ -e "$SCRATCH/go" ]; do sleep 0.2; done'
# It is even given the token, which a site would not have.
FROM_ANOTHER_SITE = """async ([board, seen, token]) => {
    const post = {method: "POST", body: JSON.stringify({seen, request: {id: "a"}}), credentials: "include"};
    const frame = Object.assign(document.createElement("iframe"), {src: board});
    await new Promise(resolve => document.body.append(Object.assign(frame, {onload: resolve})));
    return Promise.all([
        fetch(board),
        fetch(board + "actions/queue stop", {...post, mode: "no-cors"}),
        fetch(board + "actions/queue stop", {...post, headers: {Authorization: `Bearer ${token}`}}),
    ].map(asked => asked.then(answer => answer.status, error => error.name)));
}"""
expect.set_options(timeout=60_000)


class User:
    """A person at the page, who presses things with the mouse, or else with the keyboard alone."""

    def __init__(self, page, has_mouse):
        self.page, self._has_mouse = page, has_mouse

    def press(self, target):
        """A locator, or the words on a button."""
        if isinstance(target, str):
            target = self.page.locator("button:visible, summary:visible").get_by_text(target, exact=True)
        if self._has_mouse:
            target.click()
        else:
            expect(target).to_be_visible()
            target.press("Enter")

    def open(self, title):
        self.press(row(self.page, title).first)
        expect(self.page.locator(".opened .title")).to_contain_text(title)

    def write(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def do(self, button, outcome):
        self.press(button)
        expect(self.page.locator("#outcome")).to_contain_text(outcome)
        assert self.page.evaluate(FITS)

    def dismiss(self):
        self.press(self.page.get_by_label("Dismiss"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def user(browser, request):
    """Fails the test on a script error, a breach of the content policy, or a request that leaves loopback."""
    is_at_a_desk = getattr(request, "param", "desk") == "desk"
    page, faults = browser.new_page(viewport={"width": 1024 if is_at_a_desk else 390, "height": 740}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.") or faults.append(request.url))
    yield User(page, is_at_a_desk)
    page.context.close()
    assert not faults


def row(page, title, group=None):
    return page.locator(f"#group-{group} .row" if group else ".row", has_text=title)


def top(locator):
    return locator.bounding_box()["y"]


def entry(id, *fields):
    return "".join((f"- [ ] Do {id}\n  - **ID**: {id}\n", *(f"  - {field}\n" for field in fields)))


def facts(repo, id):
    return perform(repo, "get", id=id)["task"]


def status(repo):
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        return overview(workspace)


def change(repo, files):
    """A commit beside the target, which has these files."""
    base = repo.git("rev-parse", "HEAD")
    commit = repo.commit(files)
    repo.git("reset", "-q", "--keep", base)
    return Change(commit, commit, base, commit)


@contextmanager
def ending_runs(repo):
    """A run that the board starts is detached, so it is found by its lease."""
    try:
        yield
    finally:
        with Workspace(repo.path) as workspace:
            workspace.store.refresh()
            runs = [psutil.Process(lease.pid) for lease in workspace.leases.slots_here()]
        for run in runs:
            run.terminate()
        psutil.wait_procs(runs, 60)


@both_ways
def test_a_morning_from_the_question_to_the_revert(repo, user):
    page, question = user.page, "Which of these should it be? " * 30 + "That is all."
    repo.commit({"TASKS.md": queue("a")})
    work = f"""
        if [ "$GRIND_ROLE" = fix ]; then echo fixed > a.txt
        elif ! grep -q 'The second' "$SCRATCH/a.implement.prompt"; then echo '{{"blocked": "{question}"}}'
        else
            env > "$SCRATCH/variables"; printf 'one\\ntwo\\n' > a.txt
            echo '{{"summary": "It has **two** lines.", "concerns": ["It is slow."]}}'
        fi
    """
    flags = "--no-review", "--human-review", "--verify-command=test -e README.md", "--land=none", "--watch"
    with (
        ending(repo.start("run", *repo.agent(work), *flags)) as first,
        Board(repo.path) as board,
        ending_runs(repo),
    ):
        page.goto(board.link)
        expect(page).to_have_url(board.url)
        expect(row(page, "Do a", "person")).to_be_visible()
        user.open("Do a")
        expect(page.locator("#question")).to_contain_text(question)
        user.press("Stop…")
        user.do("Stop now", "Every run stops now")
        first.wait(60)
        expect(page.locator("#run-state")).to_have_text("No run is live")

        user.write("Your answer", "The second.")
        user.do("Send the answer", "No run is going on")
        expect(page.locator("#outcome")).to_contain_text("--human-review")
        user.do("Start the run", "A run is starting")
        user.dismiss()
        expect(page.locator("#question")).to_contain_text("waits for approval")
        expect(page.locator("#summary strong")).to_have_text("two")
        expect(page.locator("#concerns")).to_contain_text("It is slow.")
        expect(page.locator("#evidence")).to_contain_text("passed (test -e README.md)")
        assert board.token not in (repo.scratch / "variables").read_text()

        page.locator('.file[data-path="a.txt"] [tabindex="0"]').press("ArrowDown")
        user.press(page.locator(":focus"))
        page.keyboard.type("Not two.")
        user.write("What has to change", "Make it shorter.")
        user.do("Send it back", "A run is live, and takes it")
        expect(page.locator('.file[data-path="a.txt"] .added code')).to_have_text(["+fixed"])
        assert all(text in repo.prompt("a", "fix") for text in ("a.txt:2: Not two.", "Make it shorter."))
        user.dismiss()
        expect(row(page, "Do a", "person")).to_be_visible()
        if page.locator("#approve.outdated").count():  # The page saw none of the steps between.
            user.press(page.locator("#approve [data-reread]"))
        user.do("Approve the change", "It waits to land")
        expect(row(page, "Do a", "merge")).to_contain_text("to land")
        expect(page.locator("#total-merge b")).to_have_text("1")
        expect(page.locator("#next code")).to_have_text("git grind merge --id a")

        user.do("Pause", "Paused")
        expect(page.locator("#run-state")).to_contain_text("Paused on")
        user.do("Continue", "Runs go on")
        user.press("Stop…")
        user.do("Stop after the tasks under way", "once its tasks under way are finished")
        expect(page.locator("#run-state")).to_have_text("No run is live")
        user.dismiss()

        user.do("Merge now", "The merge has begun")
        page.reload()  # The work does not depend on the page.
        expect(page.locator("#jobs")).to_contain_text("Merge a done")
        assert repo.read("a.txt") == "fixed\n"
        user.press("Revert…")
        user.write("What is wrong with it", "--it broke")
        page.keyboard.press("Control+Enter")  # It must not choose between the two.
        expect(page.locator(":focus")).to_have_text("Revert and redo")
        user.do("Revert and redo", "The revert has begun")
        expect(page.locator("#jobs")).to_contain_text("Revert a done")
        expect(row(page, "Do a", "work")).to_be_visible()
    assert not (repo.path / "a.txt").exists() and "--it broke" in repo.git("log", "-1", "--format=%B")


@both_ways
def test_plans_slices_proposals_pull_requests_and_the_queue(repo, user, monkeypatch):
    page = user.page
    repo.commit({"TASKS.md": queue("planned", "offered")})
    checks = SliceChecks(("make wipe",), steps=("Empty the disk.",))
    risky = Slice("drop", "Drop it", "Gone.", verification=checks, approval=SliceApproval(True))
    gates = {"human_spec_review": Gate(3)}
    log(repo, "planned", e.Specified("The first plan.", gates, (risky,)))
    work = change(repo, {"b.txt": "b\n"})
    request = PullRequest("https://example.com/pull/1", "offered", work.commit)
    log(repo, "offered", e.Implemented(work), e.PullRequested(request))
    with monkeypatch.context() as session:
        session.setenv("GRIND_TASK", "planned")
        proposal = perform(repo, "create", title="An idea")["task"]["id"]

    with Board(repo.path) as board:
        page.goto(board.url + "?task=planned")
        expect(page.locator("#plan")).to_contain_text(re.compile("make wipe.*Empty the disk", re.DOTALL))
        expect(page.locator(".act:visible")).to_have_count(0)
        user.press("Unlock…")
        page.locator("#unlock input").fill(board.token)
        user.press("Unlock")
        user.press("Reject…")
        user.write("What has to change", "Too bold.")
        with page.expect_event("dialog") as asked:
            page.evaluate("setTimeout(() => document.querySelector('.opened .row').click())")
        asked.value.dismiss()
        user.do("Send it back", "An agent will be told")
        user.dismiss()
        log(repo, "planned", e.Specified("The second plan.", gates, (risky,)))
        expect(page.locator("#plan")).to_contain_text("The second plan.")

        # It goes away under the reader, and comes back changed.
        log(repo, "planned", e.SpecificationReviewed(Review("human", False, "Another", "No.")))
        expect(page.locator("#approve")).to_have_count(0)
        log(repo, "planned", e.Specified("The third plan.", gates, (risky,)))
        expect(page.locator("#plan")).to_contain_text("The third plan.")
        user.do("Approve the plan", "has changed since you saw it")
        assert perform(repo, "get", id="planned")["state"] == "specification_review"
        user.dismiss()
        user.press(page.locator("#approve [data-reread]"))
        user.do("Approve the plan", "Approved. It waits for you.")
        user.dismiss()
        user.do("Approve the slice drop", "It is in the queue")
        assert facts(repo, "planned")["slices"][0]["approved_by"] == "Test"
        user.dismiss()

        user.open("Do offered")
        expect(page.locator("#question a")).to_have_attribute("href", request.url)
        expect(page.locator("#approve, #merge")).to_have_count(0)
        user.press("Reject…")
        user.write("What has to change", "Not like that.")
        user.do("Send it back", "An agent will be told")
        user.dismiss()

        expect(row(page, "An idea", "proposed")).to_be_visible()
        user.open("An idea")
        user.do("Accept", "Accepted. It is in the queue")
        assert perform(repo, "get", id=proposal)["state"] == "implement"
        user.dismiss()

        user.press("Add a task…")
        user.write("Title", "Water the plants")
        user.write("Details", "Twice.")
        user.do("Add to TASKS.md", "Added to TASKS.md")
        assert repo.read("TASKS.md").endswith("  - **ID**: water-the-plants\n  - **Details**: Twice.\n")
        user.dismiss()
        user.open("Water the plants")
        user.do("P0", "Changed")
        expect(page.locator(".opened .priority")).to_have_text("P0")
        assert "## P0\n\n- [ ] Water" in repo.read("TASKS.md")
        user.dismiss()
        user.do("Hold", "Held back")
        expect(row(page, "Water", "waiting")).to_contain_text("held")
        user.do("Let it go on", "Let go")
        expect(row(page, "Water", "work")).to_be_visible()
        user.dismiss()
        user.press("Abandon…")
        user.write("Why it will not be done", "It rains.")
        user.do("Abandon it", "Abandoned")
        expect(row(page, "Water", "abandoned")).to_contain_text("It rains.")
        user.dismiss()
        user.press("Redo…")
        user.do("Open it again", "Opened again")
        expect(row(page, "Water", "work")).to_be_visible()


@both_ways
def test_the_reader_keeps_their_place_while_a_run_takes_the_task(repo, user):
    page = user.page
    details = "\n".join(("**Details**:", "    ```", *(f"    line {n}" for n in range(90)), "    ```", ""))
    details += "\n".join(f"\n    Paragraph {n}." for n in range(50))
    repo.commit({"TASKS.md": "## P2\n" + "".join(map(entry, "bcde")) + entry("a", details) + entry("f")})
    log(repo, "a", e.Held(True), e.Held(False))
    work = f"echo Reading the code; {UNTIL_GO}; seq 4000 > big; echo 1 | tee x y > z"
    check = f"echo 3 tests ran; until [ -e '{repo.scratch}/pass' ]; do sleep 0.2; done"
    with Board(repo.path) as board:
        page.goto(board.link)
        user.open("Do a")
        user.press(page.locator("#history summary"))
        code, paragraph = page.locator("#description pre"), page.get_by_text("Paragraph 20.", exact=True)
        code.evaluate("code => code.scrollTop = 200")
        paragraph.evaluate("text => text.scrollIntoView()")
        before = top(paragraph)
        flags = "--no-review", "--human-review", f"--verify-command={check}"
        with ending(repo.start("run", "a", *repo.agent(work), *flags)) as run:
            expect(page.locator("#group-running #live")).to_contain_text("Reading the code")
            assert abs(top(paragraph) - before) < 3 and code.evaluate("code => code.scrollTop") == 200
            expect(page.locator(".history")).to_be_visible()
            expect(page.locator("#history summary")).to_be_focused()

            # A page that arrives between the choice and its own request must not undo it.
            page.get_by_label("Priority", exact=True).evaluate("select => select.value = 'P2'")
            (repo.scratch / "go").touch()
            expect(page.locator("#live")).to_contain_text("3 tests ran")
            expect(page.locator(".opened > .row .state")).to_have_text("verify")
            expect(page.get_by_label("Priority", exact=True)).to_have_value("P2")
            (repo.scratch / "pass").touch()
            assert run.wait(60) == 0

        files = page.locator(".file:not([data-path='TASKS.md']) summary")
        expect(files).to_have_text(
            [re.compile(x) for x in (r"big \+4,000 ", r"x \+1 ", r"y \+1 ", r"z \+1 ")]
        )
        big = page.locator('.file[data-path="big"]')
        expect(big.locator(".line")).to_have_count(0)
        user.press(big.locator("summary"))
        user.press("Show more lines")
        expect(big.locator('[data-line="1500"]')).to_be_attached()
        user.press(big.locator("summary"))

        page.keyboard.type("/paragraph")
        expect(page.locator(".title")).to_have_text(["Do a"])
        expect(page.locator(".detail")).to_be_visible()
        page.go_back()
        expect(row(page, "Do b")).to_be_visible()
        expect(page.get_by_role("searchbox")).to_have_value("")
        page.get_by_role("searchbox").fill("paragraph")
        expect(page.locator(".title")).to_have_text(["Do a"])
        page.keyboard.press("Escape")
        expect(row(page, "Do b")).to_be_visible()
        expect(page.get_by_role("searchbox")).to_have_value("")

        paragraph.evaluate("text => text.scrollIntoView()")
        before = top(paragraph)
        page.keyboard.press("2")
        expect(page.locator("#timeline")).to_be_visible()
        page.go_back()
        expect(paragraph).to_be_in_viewport()
        assert abs(top(paragraph) - before) < 3
        page.keyboard.press("Escape")
        expect(page.locator(".detail")).to_have_count(0)
        page.keyboard.press("j")
        expect(row(page, "Do b")).to_be_focused()


def test_the_figures_are_those_of_status_and_every_view_fits_every_width(repo, user):
    page = user.page
    chain = "".join(entry(f"c{n}", f"**Blocked by**: c{n - 1}") for n in range(1, 400))
    others = (
        entry("x", "**Blocked by**: y") + entry("y", "**Blocked by**: x") + entry("z", "**Blocked by**: w")
    )
    repo.commit({"TASKS.md": queue("c0", "w", "old") + chain + others + "- [ ] Mine (@someone)\n"})
    log(repo, "w", e.Abandoned("No."))
    log(repo, "old", e.Merged(repo.commit({"old.txt": "old\n"}), "main"))
    repo.git("revert", "--no-edit", "HEAD")
    fill(repo.path, 600, now=time.time() + 3600)
    figures = status(repo)
    assert "in a cycle" in "".join(item["reason"] for item in figures["needs_you"])
    with Board(repo.path) as board:
        for width in 320, 390, 1024:
            page.set_viewport_size({"width": width, "height": 740})
            page.goto(board.link)
            totals = figures["needs_you_total"], 0, figures["to_land"], figures["ready"]
            landed = figures["last_day"]["landed"], figures["landed_total"]
            expect(page.locator("#totals b")).to_have_text(
                [*map(str, totals), *(f"{n} landed" for n in landed)]
            )
            expect(page.locator("#total-day")).to_contain_text(
                f"24 hours, for at least ${figures['last_day']['cost_usd']:.2f}"
            )
            assert page.evaluate(FITS)
            assert page.locator("#totals a").evaluate_all(
                "all => all.every(a => a.scrollWidth <= a.clientWidth)"
            )
            for group, total in ("person", totals[0]), ("work", totals[3]), ("completed", landed[1]):
                expect(page.locator(f"#group-{group} h2 span")).to_have_text(str(total))
            expect(page.locator("#group-person")).to_contain_text("in a cycle")
            expect(page.locator("#group-person")).to_contain_text("which was abandoned")
            expect(row(page, "Do old", "reverted")).to_contain_text("undone by")

            page.keyboard.press("2")
            expect(page.locator("#by-machine tbody th")).to_have_text(["builder", "laptop", "By hand"])
            assert page.locator("#by-day tbody tr").count() >= 3 and page.evaluate(FITS)
            for table in "by-day", "by-machine":
                rows = [x.split("\t") for x in page.locator(f"#{table} tbody tr").all_inner_texts()]
                assert sum(int(x[1]) for x in rows) == figures["landed_total"]
                cost = sum(float(x[3][1:]) for x in rows if x[3].startswith("$"))
                assert cost == pytest.approx(figures["usage"]["cost_usd"], abs=0.05)

            page.goto(board.url + "dependencies?around=c200")
            expect(page.locator("#notices")).to_contain_text("in a cycle")
            expect(page.locator(".centre .id")).to_have_text("c200")
            expect(page.locator(".centre rect")).to_be_in_viewport(ratio=0.99)
            assert page.evaluate(FITS)

        page.keyboard.press("Enter")
        expect(page.locator("aside")).to_contain_text("Comes after")
        page.get_by_label("State").select_option("reverted")
        expect(page.locator("#group-reverted .title, #group-completed .title")).to_have_text(["Do old"] * 2)
        page.keyboard.press("Escape")
        page.locator("#views a").nth(1).click()
        page.locator(".lanes rect.implement").first.click()
        expect(page.locator(".history")).to_contain_text("Implement session")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2 by default")
@both_ways
def test_on_another_address_it_says_when_it_is_offline_and_comes_back(repo, user):
    page, offline = user.page, user.page.locator("#connection.offline")
    repo.write({"TASKS.md": queue("a")})
    page.set_viewport_size({"width": page.viewport_size["width"], "height": 300})
    page.clock.install()
    with Board(repo.path, "--host=127.0.0.2") as board:
        page.goto(board.link)
        expect(page).to_have_url(board.url)
        expect(page.locator("#connection")).to_have_text("Live")
        board.process.send_signal(signal.SIGSTOP)
        try:
            page.evaluate("scrollTo(0, 10000)")
            page.clock.fast_forward(60_000)
            expect(offline).to_be_in_viewport()
        finally:
            board.process.send_signal(signal.SIGCONT)
        expect(page.locator("#connection")).to_have_text("Live")
    expect(offline).to_have_text("Offline")
    with Board(repo.path, "--host=127.0.0.2", f"--port={urlsplit(board.url).port}") as again:
        assert again.link == board.link
        expect(page.locator("#connection")).to_have_text("Live")
        page.goto(board.url + "?task=a")  # As from a notice, which has no token.
        user.do("Hold", "Held back")


def test_an_action_vouches_for_no_change_but_its_own(repo, user):
    page = user.page
    repo.commit({"TASKS.md": "# Tasks\n\n" + entry("a", "**Tags**: human-review")})
    first, second = (change(repo, {name: "text\n"}) for name in ("first", "second"))
    log(repo, "a", e.Implemented(first))
    page.route("**/events", lambda route: route.abort())  # As on a phone that has just woken.
    with Board(repo.path) as board:
        page.goto(board.link + "&task=a")
        log(repo, "a", e.Revised(second))
        user.press("Add a task…")
        user.write("Title", "Another")
        user.do("Add to TASKS.md", "Added")
        expect(page.locator('.file[data-path="second"]')).to_be_visible()
        user.do("Approve the change", "has changed since you saw it")
    assert repo.state("a") == "human_review"


def test_another_site_on_this_machine_can_neither_read_nor_act(repo, browser):
    repo.write({"TASKS.md": queue("a")})
    handler = partial(SimpleHTTPRequestHandler, directory=repo.scratch)
    with (
        Board(repo.path) as board,
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
        browser.new_context() as context,
    ):
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        page = context.new_page()
        try:
            page.goto(board.link)
            expect(page.locator("html[data-unlocked]")).to_be_attached()
            page.goto(f"http://127.0.0.1:{site.server_port}/")
        finally:
            site.shutdown()
        assert page.evaluate("localStorage.length + document.cookie") == "0"
        answers = page.evaluate(FROM_ANOTHER_SITE, [board.url, board.seen("a"), board.token])
        assert answers == ["TypeError"] * 3
        assert not page.frames[1].url.startswith(board.url)
    assert repo.git("for-each-ref", "refs/grind") == ""


@pytest.mark.parametrize(("user", "has_a_run"), [("desk", True), ("phone", False)], indirect=["user"])
def test_an_answer_reaches_a_run_in_another_clone(tmp_path, user, has_a_run):
    """With no run beside it, the board has to fetch the question and push the answer."""
    page = user.page
    work = """
        if grep -q 'This one' "$SCRATCH/a.implement.prompt"; then echo done > a.txt
        else echo '{"blocked": "Which?"}'; fi
    """
    with Hub(tmp_path, {"TASKS.md": queue("a")}) as hub:
        here, there = hub.team(2)
        here.git("config", "grind.heartbeat", "1")
        flags = "--watch", "--heartbeat=3", "--land=push"
        runs = [there.start_run(*flags, work=work)]
        runs += [here.start_run(*flags, "--tag=other")] if has_a_run else []
        with Board(here.path, env=os.environ | here.variables) as board:
            page.goto(board.link + "&task=a")
            user.write("Your answer", "This one.")
            user.do("Send the answer", "It is being pushed")
            expect(row(page, "Do a", "completed")).to_be_visible()
            user.dismiss()
            user.press("Stop…")
            user.do("Stop now", "Every run on a machine that trusts this one")
            for run in runs:
                run.wait(60)
            assert "once you commit" in board.act("add", title="More").text
            hub.hook("pre-receive", "exit 1")
            board.act("queue stop", board.seen("more"), id="more")
            expect(page.locator("#outcome")).to_contain_text("Tell the other machines: it failed")
        assert hub.landed() == ["a"] and there.sessions() == ["a implement"] * 2


def test_markup_is_shown_as_text_in_the_systems_colours(repo, user):
    page = user.page
    with Board(repo.path) as board:
        page.goto(board.link)
        expect(page.get_by_text("No tasks yet")).to_be_visible()
        fields = f"  - **Tags**: {MARKUP}\n  - **Details**: {MARKUP}\n"
        repo.commit(
            {"TASKS.md": f"- [ ] {MARKUP}\n  - **ID**: a\n{fields}\n- [ ] B\n  - **Blocked by**: a\n"}
        )
        review = Review("agent", False, MARKUP, MARKUP, (Finding(MARKUP, "<i>"),), "1")
        work = replace(change(repo, {"<i>": f"{MARKUP}\n"}), id="1")
        session = e.SessionEnded("implement", MARKUP, 5, 0, host=MARKUP)
        log(repo, "a", session, e.Implemented(work), e.Reviewed(review), e.Escalated("fix", MARKUP))
        user.open("onerror")
        expect(page.locator("#question > .text")).to_have_text(MARKUP)
        expect(page.locator(".finding .text").first).to_have_text(MARKUP)
        expect(page.locator(".added code")).to_have_text(f"+{MARKUP}")
        for path in ("?task=a", "activity", "dependencies", f"?q={MARKUP}&tag={MARKUP}&task={MARKUP}"):
            page.goto(board.url + path)
            expect(page.locator("main")).to_contain_text("<img src=x")
            expect(page.locator("main img, #planted")).to_have_count(0)

        light, dark = re.compile(r"rgb\(2\d\d,"), re.compile(r"rgb\(\d\d,")
        expect(page.locator("body")).to_have_css("background-color", light)
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", dark)
        page.locator("#theme").click()
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", light)
