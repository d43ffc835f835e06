from threading import get_ident

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from doselab.models.learners.outcome import design, fit_outcome
from doselab.models.runtime.threads import batch_threads, in_threads
from tests.samples import sample_of


@pytest.mark.parametrize("allowed", [1, 2])
def test_batches_keep_their_order_and_use_threads_only_if_blas_may(allowed):
    with threadpool_limits(allowed), batch_threads(), batch_threads():
        numbers, threads = zip(*in_threads(lambda item: (item, get_ident()), range(50), 10**6), strict=True)
    assert numbers == tuple(range(50))
    assert (get_ident() in threads) == (allowed == 1)


@pytest.mark.parametrize("kept_entries", [0, design.KEPT_ENTRIES])
def test_the_number_of_threads_changes_no_digit(confounded, monkeypatch, kept_entries):
    monkeypatch.setattr(design, "KEPT_ENTRIES", kept_entries)
    table = confounded.sample(9000, replace=True, random_state=0)
    table["outcome"] += np.random.default_rng(0).normal(size=len(table))
    sample, found = sample_of(table, dose="dose", outcome="outcome", covariates=["region"]), []
    for allowed in (1, 3):
        with threadpool_limits(allowed):
            found.append(fit_outcome(sample, 0).surface.coefficients)
    np.testing.assert_array_equal(*found)
