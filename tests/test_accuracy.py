import numpy as np
import pytest

from tests.sweeps import SWEEPS


@pytest.mark.parametrize("name", SWEEPS)
def test_agrees_with_a_high_precision_oracle_over_the_stated_range(name):
    error, tolerance = SWEEPS[name]
    assert np.max([error(np.random.default_rng(seed)) for seed in range(8)]) < tolerance
