import numpy as np
import pytest

from doselab.models.arrays import glance


@pytest.mark.parametrize("waves", [2, 4, 10])
def test_a_glance_sees_every_wave_of_a_sorted_panel(waves):
    seen = glance(np.tile(np.arange(waves), 5_000 * waves))
    assert np.bincount(seen) / len(seen) == pytest.approx(np.full(waves, 1 / waves), abs=0.03)
