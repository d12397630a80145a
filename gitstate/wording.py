"""Small pieces of English that messages share."""


def counted(number: int, noun: str) -> str:
    """As in `1 task` and `2 tasks`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
