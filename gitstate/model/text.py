"""Bounding text."""


def clip(text: str, limit: int) -> str:
    """Keeps both ends: a task says most at its start, a failed check at its end."""
    if len(text) <= limit:
        return text
    start, end = text[: limit // 4], text[-(limit - limit // 4) :]
    return f"{start}\n[... {len(text) - limit:,} characters left out ...]\n{end}"
