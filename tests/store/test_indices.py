from hypothesis import given, settings
from hypothesis import strategies as st

from decnef.core.indices import Indices

SETS = st.sets(st.integers(0, 3000))


@settings(derandomize=True, max_examples=50)
@given(SETS, SETS, st.integers(0, 100_000))
def test_indices_behave_as_a_set(added, dropped, by):
    indices, left = Indices(added), added - dropped
    for index in dropped:
        indices.discard(index)
    assert list(indices) == sorted(left) and len(indices) == len(left)
    assert all((index in indices) == (index in left) for index in {*added, -1, None})
    assert set(indices.shifted(by)) == {index + by for index in left}
