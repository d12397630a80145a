from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from git_grind.web.charts import TimeAxis
from git_grind.web.graph_layout import BOX, draw

IDS = list("abcdefgh")
MOMENTS = st.integers(1, 2**33)


@given(st.lists(st.tuples(st.sampled_from(IDS), st.sampled_from(IDS)), unique=True))
def test_any_graph_is_drawn_with_no_overlap(edges):
    size, corners, lines = draw(IDS, edges)
    assert [line.edge for line in lines] == edges
    assert all(
        0 <= x <= size.width - BOX.width and 0 <= y <= size.height - BOX.height for x, y in corners.values()
    )
    for (x1, y1), (x2, y2) in combinations(corners.values(), 2):
        assert abs(x1 - x2) >= BOX.width or abs(y1 - y2) >= BOX.height


@given(st.lists(st.sampled_from(list(combinations(IDS, 2))), unique=True), st.permutations(IDS))
def test_without_a_cycle_every_arrow_points_right(edges, ids):
    _, corners, lines = draw(ids, edges)
    assert not any(line.closes_cycle for line in lines)
    assert all(corners[blocker][0] < corners[dependant][0] for blocker, dependant in edges)


@given(MOMENTS, st.integers(10, 24 * 3600))
def test_any_timeline_has_labels_that_fit(start, seconds):
    ticks = TimeAxis(start, start + seconds).ticks()
    assert ticks and all(0 < tick.place < 100 for tick in ticks)
