"""A shareable report as Markdown with YAML front matter."""

import json

from git_grind.figures import money
from git_grind.markdown import escaped
from git_grind.rendering import span
from git_grind.terminal import Document

_LEFT_OUT = "Findings, commands, logs, prompts, model names and full hashes are never included."


def as_markdown(document: Document) -> str:
    front = [name for name in ("schema", "mode", "id", "state", "generated_at") if name in document]
    blocks = [
        "\n".join(("---", *(f"{name}: {json.dumps(document[name])}" for name in front), "---")),
        f"# {escaped(document['title']) or 'Untitled task'}",
        *_planning(document["planning"]),
    ]
    if "implementation" in document:
        blocks += [*_implementation(document["implementation"]), *_outcome(document)]
    counts = {name.replace("_", " ").capitalize(): count for name, count in document["redactions"].items()}
    blocks += ["## Redactions and Omissions", _facts(counts) or "Nothing was redacted.", _LEFT_OUT]
    return "\n\n".join(filter(None, blocks))


def _planning(planning: Document) -> list[str]:
    blocks = [
        "## Planning Context",
        _facts({"Priority": planning["priority"]}),
        _quoted(planning["description"]),
    ]
    blocks += ["### Plan", _quoted(planning["plan"])] if planning["plan"] else []
    for number, part in enumerate(planning["slices"], 1):
        facts = {
            "After slice": ", ".join(map(str, part["after"])),
            "Expected files": ", ".join(part["expected_files"]),
        }
        blocks += [f"### Slice {number}: {escaped(part['title'])}", _quoted(part["goal"]), _facts(facts)]
    return blocks if any(blocks[1:]) else [blocks[0], "The title is the whole request."]


def _implementation(work: Document) -> list[str]:
    progress = {
        f"Slice {number}": ": ".join(filter(None, (part["status"], part["summary"])))
        for number, part in enumerate(work["slices"], 1)
    }
    usage = work["usage"]
    totals = {
        "Agent sessions": work["sessions"],
        "Time in sessions": "unknown" if work["seconds"] is None else span(work["seconds"]),
        "Rework rounds": work["rework_rounds"],
        "Slices added by rework": work["rework_slices"] or None,
        "Output tokens": "unknown" if usage["output_tokens"] is None else f"{usage['output_tokens']:,}",
        "Cost": money(usage["cost_usd"]),
    }
    slices = _facts(progress) or "The task has no slices."
    return ["## Implementation", slices, "## Implementation Summary", _facts(totals)]


def _outcome(document: Document) -> list[str]:
    outcome = document["outcome"]
    result, landing = outcome["verification"], outcome["landing"]
    verification = "none recorded"
    if result:
        verification = "passed" if result["passed"] else "failed"
        if result["reported"]:
            verification += ", as reported"
    facts = {
        "State": document["state"].replace("_", " "),
        "Blocked at": outcome["blocked_at"],
        "Verification": verification,
        "Pull request": outcome["pull_request"],
        "Landed": landing and f"{landing['commit']} on {landing['target']}, {landing['at']}",
        "Gates not passed": landing and ", ".join(landing["bypassed"]).replace("_", " "),
    }
    blocks = ["## Review and Outcome", _facts(facts)]
    for review in outcome["reviews"]:
        verdict = "approved" if review["approved"] else "changes requested"
        findings = ", ".join(f"{count} {severity}" for severity, count in review["findings"].items())
        blocks += [
            f"### {review['reviewer'].capitalize()} review",
            _facts(
                {
                    "Verdict": verdict + ("" if review["is_current"] else ", for an earlier change"),
                    "Findings": findings or "none",
                }
            ),
            _quoted(review["summary"]),
        ]
    return blocks


def _facts(facts: Document) -> str:
    return "\n".join(
        f"- {name}: {escaped(value)}" for name, value in facts.items() if value not in (None, "")
    )


def _quoted(text: str) -> str:
    return "\n".join(f"> {escaped(part)}".rstrip() for part in text.split("\n")) if text else ""
