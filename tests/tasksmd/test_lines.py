from hypothesis import given
from hypothesis import strategies as st

from gitstate.model.lines import lost_lines_only

texts = st.lists(st.sampled_from([b"a", b"b", b"\n"]), max_size=9).map(b"".join)


@given(texts, st.integers(0, 9), st.integers(0, 9), st.sampled_from([b"", b"", b"a"]))
def test_only_the_loss_of_whole_lines_counts(old, start, length, added):
    new, lines = old[:start] + added + old[start + length :], old.splitlines(keepends=True)
    spans = ((first, end) for first in range(len(lines)) for end in range(first + 1, len(lines) + 1))
    assert lost_lines_only(old, new) == any(new == b"".join(lines[:i] + lines[j:]) for i, j in spans)
