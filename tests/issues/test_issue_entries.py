"""What is read from an issue's labels and text."""

import pytest

from gitstate.actions.lookup import issue_number, may_mean
from gitstate.sources.fetched_issues import FetchedIssue
from gitstate.sources.issue_entries import blockers_of, priority_of, visible_body


def test_priority_labels():
    labels = ["P0", "priority: high", "Priority/Medium", "low priority", "p1-important", "high", "p10", "bug"]
    assert [priority_of([label]) for label in labels] == ["P0", "P1", "P2", "P3", "P1", None, None, None]
    assert priority_of(["P3", "priority/critical"]) == "P0"


def test_blockers():
    body = "Blocked by #3, #4 and #5. See #6.\n**Depends on**:\n- #7\n- #9\n"
    body += "blocked by other/repo#8, unblocked by #2\n"
    body += "Blocked by https://host/o/r/issues/10, https://host/o/r/pull/11 and https://host/x/r/issues/12"
    issue = FetchedIssue(9, "", "https://host/o/r/issues/9", body=body)
    assert blockers_of(issue) == [3, 4, 5, 7, 10, 11]


@pytest.mark.parametrize(
    ("body", "visible"),
    [
        ("a<!-- x\n\ny -->b\r\nc", "ab\nc"),
        ("a\n<!-- never closed\n\nx", "a"),
        ("`<!-- a -->` <!-- a -->\n\n```\n<!-- b -->\n```", "`<!-- a -->` \n\n```\n<!-- b -->\n```"),
        ("<!--\n```\n<!-- x\n```\n-->b", "b"),
        ("a\U000e0041\u202e\x1b[2Jb", "ab"),
    ],
)
def test_what_the_page_hides_is_left_out(body, visible):
    assert visible_body(body) == visible


def test_names_of_issues():
    url = "https://github.com/o/r/issues/12"
    names = ["#12", "issue-12", url, f"{url}/#issuecomment-1", "12", "#12x", "https://github.com/o/r/pull/12"]
    assert list(map(issue_number, names)) == [12, 12, 12, 12, 0, 0, 0]
    assert may_mean("https://www.github.com/O/R/issues/12?x#y", url)
    assert not may_mean("https://github.com/other/r/issues/12", url)
