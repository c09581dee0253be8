import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from msmodels.distances.cyclic_edit import cyclic_edit_distances

strings = st.lists(st.integers(-180, 180), min_size=1, max_size=7)


def edit_distance(a, b):
    table = 45 * np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        table[i + 1, j + 1] = min(table[i, j] + abs(a[i] - b[j]), table[i, j + 1] + 45, table[i + 1, j] + 45)
    return table[-1, -1]


def slow_twin(a, b):
    return min(edit_distance(a, np.roll(b, turn)) for turn in range(len(b)))


@given(strings, strings)
def test_it_is_the_least_edit_distance_over_rotations(a, b):
    assert cyclic_edit_distances(np.array([a]), np.array([b])).item() == slow_twin(a, b)


def test_references_beyond_one_block_of_lanes_keep_their_places():
    rng = np.random.default_rng(0)
    queries, references = rng.integers(-60, 60, (2, 5)), rng.integers(-60, 60, (70, 4))
    assert cyclic_edit_distances(queries, references).tolist() == [
        [slow_twin(a, b) for b in references] for a in queries
    ]
