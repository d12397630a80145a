"""Sessions as text and tool calls."""

from git_grind import rendering
from git_grind.figures import money
from git_grind.markdown import escaped, fenced
from git_grind.terminal import Document, line, paint
from gitstate.model.text import safe

_MARKS = {"tool": ("→ ", "cyan"), "error": ("! ", "red")}


def as_text(document: Document) -> str:
    blocks = [f"{paint(line(document['id']), bold=True)}  {document['state']}  {line(document['title'])}"]
    blocks += [piece_as_text(piece, is_first=True) for piece in document["transcripts"]]
    blocks.append("\n".join(map(line, _summary(document))))
    return "\n\n".join(filter(None, blocks))


def as_markdown(document: Document) -> str:
    blocks = [f"# {escaped(document['title'])}"]
    blocks += [piece_as_markdown(piece, is_first=True) for piece in document["transcripts"]]
    return "\n\n".join((*blocks, *map(escaped, _summary(document))))


def piece_as_text(piece: Document, *, is_first: bool) -> str:
    heading = [paint(line(_heading(piece)), "yellow")] if is_first else []
    steps = (paint(rendering.indented(text), colour) for text, colour in _steps(piece))
    return "\n".join((*heading, *steps))


def piece_as_markdown(piece: Document, *, is_first: bool) -> str:
    steps = "\n".join(text for text, _ in _steps(piece))
    blocks = [f"## {escaped(_heading(piece))}"] if is_first else []
    if steps:
        blocks.append(fenced(steps))
    return "\n\n".join(blocks)


def _heading(piece: Document) -> str:
    return f"{piece['task']}: {piece['purpose']}, {str(piece['started'])[:-1].replace('T', ' ')} UTC"


def _steps(piece: Document) -> list[tuple[str, str | None]]:
    steps: list[tuple[str, str | None]] = []
    if piece["left_out"]:
        steps.append((f"[{piece['left_out']:,} earlier steps are in {line(piece['path'])}]", "bright_black"))
    for step in piece["steps"]:
        mark, colour = _MARKS.get(step["kind"], ("", None))
        steps.append((mark + safe(step["text"]).strip("\n").replace("\n", "\n" + " " * len(mark)), colour))
    return steps


def _summary(document: Document) -> list[str]:
    lines = []
    for session in document["sessions"]:
        agent = session["backend"] + (f" ({session['model']})" if session["model"] else "")
        agent += f" on {session['host']}" if session["host"] else ""
        lines.append(
            f"{session['role']} by {agent}: "
            f"{rendering.span(session['seconds'])}, cost {money(session['usage']['cost_usd'])}"
            + (f", failed: {session['failure']}" if session["failure"] else "")
        )
    if not document["transcripts"]:
        lines.append(
            "Transcripts stay in the clone that ran them." if lines else "No session has run for it."
        )
    return lines
