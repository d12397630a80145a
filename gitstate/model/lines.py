"""Telling quickly that a long file has only lost some lines, as a queue file does at each landing."""

from bisect import bisect_left


def lost_lines_only(old: bytes, new: bytes) -> bool:
    """Whether `new` is `old` without one run of whole lines."""
    if len(new) >= len(old):
        return False
    view = memoryview(new)
    shared = bisect_left(range(1, len(new) + 1), True, key=lambda size: not old.startswith(view[:size]))
    start = new.rfind(b"\n", 0, shared) + 1
    end = start + len(old) - len(new)
    return old.endswith(view[start:]) and (start == len(new) or old[end - 1 : end] == b"\n")
