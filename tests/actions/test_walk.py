"""Each output's `commands` lead through the whole workflow."""

from tests.support.walk import ARROWS, through_cli, through_mcp, walk


def test_every_arrow_by_the_command_line(repo):
    assert walk(repo, through_cli(repo)) == ARROWS


def test_every_arrow_by_the_sdks_mcp_client(repo):
    with through_mcp(repo) as driver:
        assert walk(repo, driver) == ARROWS
