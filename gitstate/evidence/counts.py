"""Reading how many tests ran, and how many were skipped, from what a check printed."""

import re

from gitstate.model.text import safe
from gitstate.model.values import Counts

_NUMBER = r"(\d{1,9})"
# Summaries that give a number for each outcome: pytest, Jest, Vitest, Cargo and Mocha.
_OUTCOMES = re.compile(
    r"(?m)^(?:=* ?\d+ [a-z]+(?:, \d+ [a-z ]+)* in [\d.]+s.*| *Tests:? +\d+ [a-z]+.*|test result: .*"
    r"| +\d+ (?:passing \(.*|pending|failing))$"
)
_RAN = re.compile(rf"{_NUMBER} (?:passed|passing|failed|failing|xpassed)\b")
_SKIPPED = re.compile(rf"{_NUMBER} (?:skipped|pending|ignored|todo|xfailed|deselected)\b")
# Summaries that give a total, and then how many of those were skipped.
_TOTALS = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"^Ran {_NUMBER} tests? in .*\n\n\w+(?: \(.*?skipped={_NUMBER})?",  # unittest
        rf"^[#ℹ] tests {_NUMBER}\n(?:[#ℹ] \w+ \d+\n)*?[#ℹ] skipped {_NUMBER}",  # noqa: RUF001 - Node
        rf"^{_NUMBER} (?:examples?|tests?), \d+ failures?(?:, {_NUMBER} (?:pending|skipped))?",  # RSpec
        rf"^{_NUMBER} runs, \d+ assertions, .* {_NUMBER} skips",  # Minitest
        rf"Tests run: {_NUMBER}, Failures: \d+, Errors: \d+, Skipped: {_NUMBER}$",  # Maven
        rf"^(?:OK \(|Tests: ){_NUMBER}(?: tests?, \d+ a|, A)ssertion(?:.*Skipped: {_NUMBER})?",  # PHPUnit
    )
)
_GO = re.compile(r"(?m)^--- (PASS|FAIL|SKIP): ")


def count_tests(output: str) -> Counts | None:
    """The sum over every summary in it, or None if it has none that is known."""
    text = safe(output)
    found = [
        (sum(map(int, _RAN.findall(line))), sum(map(int, _SKIPPED.findall(line))))
        for line in _OUTCOMES.findall(text)
    ]
    for pattern in _TOTALS:
        found += [(int(total) - int(x or 0), int(x or 0)) for total, x in pattern.findall(text)]
    found += [(0, 1) if outcome == "SKIP" else (1, 0) for outcome in _GO.findall(text)]
    return Counts(sum(ran for ran, _ in found), sum(skipped for _, skipped in found)) if found else None
