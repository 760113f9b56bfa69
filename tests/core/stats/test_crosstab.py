import numpy as np
import pytest

from core.stats.crosstab import cross_tabulate


@pytest.mark.parametrize("shape", [(3, 2), (127, 100, 2), (127, 100, 6)])
def test_int8_codes_match_numpy(shape):
    rng = np.random.default_rng(0)
    columns, row_weights = [rng.integers(0, size, 5000, np.int8) for size in shape], rng.random(5000)
    expected = np.zeros(shape)
    np.add.at(expected, tuple(columns), row_weights)
    np.testing.assert_allclose(cross_tabulate(columns, shape, row_weights), expected)
