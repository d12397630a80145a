"""The manual: what it names exists, and what comes from the code is current."""

import re
from functools import cache

import click
import pytest

from git_grind.group import grind
from gitstate.settings import SETTINGS
from scripts import make_docs
from tests.support.examples import FENCE, PAGES, ROOT, blocks, examples

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

FLAG = re.compile(r"(?<![\w-])--?[a-zA-Z][\w-]*")
# Those of other programs, and of examples, that a page names with no command before them.
FOREIGN_FLAGS = {"--sandbox", "--auto", "--approval-mode", "--filter", "--hello", "--variant", "--thinking"}


def prose(page):
    return FENCE.sub("", page.read_text())


def snippets(page):
    """Each code span, and each line of a shell block."""
    text = prose(page)
    if page.name == "coming-from.md":  # The first column is the other tools'.
        text = re.sub(r"^\|.*?(?<!\\)\|", "", text, flags=re.MULTILINE)
    lines = examples(page) + "".join(blocks(page, "crontab") + blocks(page, "ini")).splitlines()
    spans = (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text))
    return [*spans, *lines]


@cache
def commands():
    """The flags of each command and group, by its words."""

    def walk(command, words):
        ctx = click.Context(command, help_option_names=["-h", "--help"])
        options = [option for option in command.get_params(ctx) if isinstance(option, click.Option)]
        yield words, {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        for name in command.list_commands(ctx) if isinstance(command, click.Group) else ():
            yield from walk(command.get_command(ctx, name), (*words, name))

    return dict(walk(grind, ()))


def mistakes(snippet):
    """The words and flags in it that git grind does not have."""
    text = re.sub(r"""(?<= )('[^']*'|"[^"$]*")""", "TEXT", snippet)
    calls = re.findall(r"\bgit (?:-C \S+ |--no-pager )?grind\b(.*?)(?= [|>&]|[;)]|$)", text)
    if calls:
        return [mistake for call in calls for mistake in _mistakes_in_call(call)]
    words, flags = tuple(text.split()), {flag for flag in FLAG.findall(text) if flag.startswith("--")}
    if text.startswith("--"):
        return sorted(flags - FOREIGN_FLAGS - set().union(*commands().values()))
    # A command without `git grind` before it may also be without its group, as in a table of subcommands.
    meant = [known for path, known in commands().items() for n in range(1, 5) if path[-n:] == words[:n] != ()]
    meant += [known for path, known in commands().items() if words[:1] == path[:-1] != ()]  # Or be a group.
    return min((sorted(flags - known) for known in meant), key=len, default=[])


def _mistakes_in_call(call):
    path = ()
    for word in call.split():
        below = {known[-1] for known in commands() if known and known[:-1] == path}
        if not below or not re.fullmatch(r"[a-z][a-z-]*", word):
            break
        if word not in below:
            return [word]
        path += (word,)
    return sorted(set(FLAG.findall(call)) - commands()[path] - FOREIGN_FLAGS)


@pytest.mark.parametrize(
    ("snippet", "expected"),
    [
        ("git grind run -j 2 --no-review | tee --append log", []),
        ("git grind create --title 'Add --colour'", []),
        ("git grind walk", ["walk"]),
        ("git -C PATH grind note burn ID", ["burn"]),
        ("git grind list --jobs 2", ["--jobs"]),
        ("merge ID [--resume]", ["--resume"]),
        ("--no-such-flag", ["--no-such-flag"]),
    ],
)
def test_a_wrong_command_is_noticed(snippet, expected):
    assert mistakes(snippet) == expected


@every_page
def test_every_command_and_flag_exists(page):
    assert {snippet: wrong for snippet in snippets(page) if (wrong := mistakes(snippet))} == {}


@every_page
def test_every_setting_and_source_path_exists(page):
    text = " ".join(snippets(page))
    known = {name for setting in SETTINGS.values() for name in (setting.key, setting.variable)}
    names = set(re.findall(r"(?<![\w./-])(?:grind\.[a-z][a-zA-Z]+|TG_[A-Z_]+)\b", text))
    paths = re.findall(r"(?<![\w./-])(?:gitstate|cli|scripts(?!/ralph)|tests)/[\w./-]*", text)
    assert names - known - {"grind.alias", "TG_INSTANCE_ID"} == set()
    assert [path for path in paths if not (ROOT / path).exists()] == []


def links(page):
    """Each local link as its file and anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]+`", "", prose(page))):
        name, _, anchor = link.partition("#")
        if "://" not in name:
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_every_link_leads_somewhere(page):
    broken = [
        (to, anchor)
        for to, anchor in links(page)
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set((ROOT / "docs").glob("*.md")) - {to for to, _ in links(ROOT / "README.md")} == set()


@pytest.mark.parametrize("page", make_docs.PARTS)
def test_what_comes_from_the_code_is_current(page):
    is_current = (make_docs.DOCS / page).read_text() == make_docs.current(page)
    assert is_current, "make it again with: .venv/bin/python scripts/make_docs.py"
