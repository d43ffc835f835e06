import numpy as np
import pytest
from scipy.stats import ttest_rel

from doselab.models.diagnostics.ranking import Entry, rank

NOISE = np.random.default_rng(0).normal(size=(2, 20))


def entry(key, losses, digest="d", scorer="1"):
    return Entry(key, digest, scorer, list(losses))


@pytest.mark.parametrize("gap", [0.3, 0.45, 0.6, 2.0])
def test_ties_follow_the_paired_t_test(gap):
    best = 10 * (NOISE[0] - NOISE[0].mean())
    other = best + NOISE[1] - NOISE[1].mean() + gap
    first, second = rank([entry("other", other), entry("best", best)])
    test = ttest_rel(other, best)
    assert (first.key, first.verdict, second.rank) == ("best", "best", 2)
    assert second.gap / second.gap_se == pytest.approx(test.statistic)
    assert second.verdict == ("tied" if test.pvalue > 0.05 else "worse")


def test_near_identical_losses_are_tied_however_regular_their_gap():
    losses = 5 + NOISE[0]
    standings = rank([entry("a", losses), entry("same", losses), entry("near", losses + 0.01)])
    assert [each.verdict for each in standings] == ["best", "tied", "tied"]


def test_other_data_and_other_scorers_are_ranked_apart():
    standings = rank(
        [
            entry("a", 5 + NOISE[0]),
            entry("other data", NOISE[0][:7], digest="e"),
            entry("other scorer", NOISE[0], scorer="2"),
            entry("b", 9 + NOISE[0]),
        ]
    )
    assert [(each.key, each.rank) for each in standings] == [
        ("a", 1),
        ("b", 2),
        ("other data", 1),
        ("other scorer", 1),
    ]


def test_entries_without_a_score_come_last_and_tie_with_nothing():
    standings = rank([entry("none", []), entry("nan", [np.nan] * 20), entry("a", NOISE[0])])
    assert [(each.key, each.verdict, each.tied) for each in standings] == [
        ("a", "best", True),
        ("none", "not scored", False),
        ("nan", "not scored", False),
    ]
