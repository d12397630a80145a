"""The help that a newcomer reads first."""

import click

from git_grind import help_pages
from git_grind.group import PURPOSES
from git_grind.output import Command
from tests.cli.parsing import every_command, parse
from tests.support.repo import queue


def test_the_first_page_is_short_and_the_rest_is_one_command_away(repo, home):
    short, full = (repo.grind(*words, cwd=home).stdout for words in (["-h"], ["help", "--all"]))

    assert len(short.splitlines()) <= 40
    assert "git grind add " in short and "git grind help --all" in short and "verified  " not in short
    assert [name for names in PURPOSES.values() for name in names.split() if f"\n  {name} " not in full] == []


def test_every_command_shows_an_example_that_it_accepts():
    """For a new command with required arguments, add a row to `EXAMPLES` in cli/git_grind/help_pages.py."""
    names = set()
    for ctx in every_command():
        name, page = help_pages.command_words(ctx), ctx.get_help()
        names.add(name)
        for example in help_pages.examples(ctx):
            assert f"\n  {example}\n" in page
            assert parse(example.removeprefix("git grind "))[0].startswith(name), example
    assert set(help_pages.EXAMPLES) - names == set()


def test_options_are_grouped_with_the_common_ones_first_and_none_is_lost():
    for ctx in every_command():
        shown = [option for options in help_pages.option_groups(ctx).values() for option in options]
        declared = [x for x in ctx.command.get_params(ctx) if isinstance(x, click.Option) and not x.hidden]
        assert sorted(x.opts for x in shown) == sorted(x.opts for x in declared)
    run = next(every_command())
    groups = help_pages.option_groups(run)
    assert groups["Options"][0].opts == ["-j", "--jobs"]
    assert max(map(len, groups.values())) <= 15

    run.command = Command("run", params=[click.Option(["--brand-new"])])
    assert "--brand-new" in run.get_help()


def test_with_no_command_it_shows_how_to_begin_and_later_the_status(repo, home):
    assert "not a git repository" in repo.grind(cwd=home).stdout
    assert 'git grind add "' in repo.grind().stdout

    repo.write({"TASKS.md": queue("a")})

    assert "1 open, 1 ready" in repo.grind().stdout
    assert repo.json()["ready"] == 1
