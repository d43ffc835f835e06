from dataclasses import replace

import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.nodes import with_atoms
from doselab.models.data.sample import Sample
from doselab.models.data.trimming import Trim, trimmed
from doselab.models.densities.normal import Normal
from doselab.models.errors import InputError
from doselab.models.settings import Settings
from doselab.pipelines.report.concerns import assess_design

X, NOISE = np.random.default_rng(0).normal(size=(2, 1000))
SAMPLE = Sample.from_arrays(X[:, None], X + NOISE)
CENSORED = with_atoms(replace(SAMPLE, dose=SAMPLE.dose.clip(0)), "auto")


def test_trimming_by_dose_says_what_went_and_that_the_population_changed():
    analysis = Analysis(SAMPLE, Settings(density="normal", trim={"dose": (5, 95)}))
    np.testing.assert_array_equal(np.sort(analysis.sample.dose), np.sort(SAMPLE.dose)[49:950])
    [message] = [each.message for each in assess_design(analysis).concerns if each.code == "trimmed"]
    assert "99 of 1,000 rows" in message and "population changed" in message


def test_trimming_by_gps_removes_the_surprising_doses():
    kept = np.isin(SAMPLE.dose, trimmed(SAMPLE, Trim(gps=(10, 100)), Normal(), 0).dose)
    assert kept.sum() == 901 and np.abs(NOISE[~kept]).min() > np.quantile(np.abs(NOISE), 0.8)


def test_trimming_by_gps_does_not_depend_on_the_units_of_the_dose():
    scaled = replace(CENSORED, dose=1000 * CENSORED.dose)
    first, second = (trimmed(each, Trim(gps=(10, 100)), Normal(), 0) for each in (CENSORED, scaled))
    np.testing.assert_array_equal(first.covariates, second.covariates)


def test_an_atom_goes_with_its_rows():
    assert trimmed(CENSORED, Trim(dose=(1, 99)), Normal(), 0).atoms == (0.0,)
    assert trimmed(CENSORED, Trim(dose=(60, 100)), Normal(), 0).atoms == ()


@pytest.mark.parametrize("kept", [(0.01, 0.99), (95, 5), (-1, 50), (5, 101)])
def test_a_range_that_is_not_of_percentiles_is_refused(kept):
    with pytest.raises(InputError, match="percentiles"):
        Trim(dose=kept)


def test_trimming_nearly_everything_is_refused():
    with pytest.raises(InputError, match="Trim less"):
        trimmed(SAMPLE, Trim(dose=(50, 51)), Normal(), 0)
