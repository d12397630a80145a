"""What a notice says, whichever way it is sent."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from gitstate.actions.envelope import Document
from gitstate.model.text import flat, safe, shortened
from gitstate.runner.context import Run
from gitstate.runner.updates import Update
from gitstate.views.overview import need

_MESSAGE_LIMIT = 500
_LINE_LIMIT = 300
_LISTED = 10


class Notice(NamedTuple):
    """One call to a person. Each field is also a variable of the notify command."""

    event: str
    repository: str
    subject: str
    message: str
    """One short line."""
    body: str
    link: str
    reason: str = ""
    task: str = ""
    title: str = ""
    question: str = ""
    landed_tasks: str = ""
    concerns: str = ""

    def variables(self) -> dict[str, str]:
        return {f"GRIND_{name.upper()}": value for name, value in self._asdict().items()}


def needs_you(run: Run, update: Update) -> Notice:
    repository, id, board = _repository(run), update.task, run.settings.board_url
    question, title, command = update.text, "", ""
    for card in run.store.board.named(id)[:1] if id else ():
        asked = need(run.workspace, card.task)
        question, title, command = asked["reason"] or question, asked["title"], asked["command"]
    link = f"{board}?{urlencode({'task': id})}" if board and id else board
    notice = Notice(
        "needs_you",
        repository,
        f"{repository}: {id or 'the run'} needs you",
        f"{id}: {update.text}" if id else update.text,
        _paragraphs(title, question, link or command),
        link,
        task=id,
        title=title,
        question=question,
    )
    return _cleaned(run, notice)


def ended(run: Run, reason: str, text: str, summary: Document | None) -> Notice:
    """There is no summary of a run that failed before it could make one."""
    repository, board, usage = _repository(run), run.settings.board_url, run.meter.usage
    landed, waiting = (summary["landed"], summary["waiting"]) if summary else ([], [])
    titles = _lines(run, [f"{item['id']}: {item['title']}" for item in landed])
    concerns = _lines(run, [f"{item['id']}: {x}" for item in (*landed, *waiting) for x in item["concerns"]])
    sections = {
        "Landed": titles,
        "Concerns": concerns,
        "Waiting": _lines(run, [f"{item['id']}: {item['reason']}" for item in waiting]),
    }
    body = _paragraphs(
        text,
        *(f"{heading}:\n{lines}" for heading, lines in sections.items() if lines),
        f"{run.tally.sessions} session(s); {usage.describe()}",
        board,
    )
    has_failed = not summary or summary["exit_code"] == 1
    subject = f"{repository}: the run {'failed' if has_failed else 'ended'}"
    notice = Notice("ended", repository, subject, text, body, board, reason)
    return _cleaned(run, notice._replace(landed_tasks=titles, concerns=concerns))


def _repository(run: Run) -> str:
    folder = run.repository.common_dir.resolve()
    return (folder.parent if folder.name.startswith(".") else folder).name.removesuffix(".git")


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _lines(run: Run, texts: Sequence[str]) -> str:
    # A secret that was cut in two would no longer be recognised, so it is masked first.
    lines = [shortened(run.store.redact(text), _LINE_LIMIT) for text in texts[:_LISTED]]
    if len(texts) > _LISTED:
        lines.append(f"and {len(texts) - _LISTED} more")
    return "\n".join(lines)


def _cleaned(run: Run, notice: Notice) -> Notice:
    notice = Notice(*(run.store.redact(safe(text)) for text in notice))
    return notice._replace(subject=flat(notice.subject), message=flat(notice.message)[:_MESSAGE_LIMIT])
