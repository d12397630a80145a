"""Chooses where an entry from another version of a file goes in this one."""

from msgspec import Struct

from gitstate.sources.tasksmd.entries import Entry, Section
from gitstate.sources.tasksmd.syntax import priority_of


class Place(Struct, frozen=True):
    """Where in a queue file to insert an entry, and the headings that have to be added for it."""

    after: Section  # The entry follows this section's own text, ahead of the next heading of any level.
    new_headings: tuple[str, ...]  # Markdown lines to write first.


def find_place(sections: tuple[Section, ...], entry: Entry) -> Place:
    parent, depth = _deepest_match(sections, entry)
    missing = list(zip(entry.headings, entry.heading_levels, strict=True))[depth:]
    if not missing:
        return Place(parent, ())

    family = _family(sections, parent)
    ranked = [section for section in family[1:] if priority_of(section.headings[-1])]
    if depth == 0 and ranked and entry.priority and missing[0][1] == 1 and not priority_of(missing[0][0]):
        del missing[0]  # The file's title was changed or removed; a second one would be wrong.

    if ranked and (priority := priority_of(missing[0][0])):
        lower = next((section for section in ranked if (section.priority or "") > priority), None)
        after = sections[sections.index(lower) - 1] if lower else _family(sections, ranked[-1])[-1]
        level = (lower or ranked[-1]).level
    else:
        after = family[-1]
        # Any deeper than the last subsection, and the new heading would become part of that.
        level = after.heading_levels[len(parent.headings)] if family[1:] else 6
        level = max(min(level, missing[0][1]), parent.level + 1)
    shift = level - missing[0][1]
    return Place(after, tuple(f"{'#' * min(own + shift, 6)} {text}".rstrip() for text, own in missing))


def _deepest_match(sections: tuple[Section, ...], entry: Entry) -> tuple[Section, int]:
    """The section that stands for the most of the entry's headings, and for how many."""
    for depth in range(len(entry.headings), 0, -1):
        path = entry.headings[:depth]
        for same in (tuple, _from_priority):
            wanted = same(path)
            if found := [section for section in sections if same(section.headings) == wanted]:
                return found[-1], depth
    if not entry.headings and sections[1:] and sections[1].level == 1 and not sections[1].priority:
        return sections[1], 0  # Below the title, not above it.
    return sections[0], 0


def _from_priority(headings: tuple[str, ...]) -> tuple[str, ...]:
    """A path that stays the same when a P heading is reworded, or the headings above it are."""
    for depth in reversed(range(len(headings))):
        if priority := priority_of(headings[depth]):
            return (priority, *headings[depth + 1 :])
    return headings


def _family(sections: tuple[Section, ...], head: Section) -> tuple[Section, ...]:
    """A section and all its subsections."""
    start = sections.index(head)
    ends = (at for at in range(start + 1, len(sections)) if sections[at].level <= head.level)
    return sections[start : next(ends, len(sections))]
