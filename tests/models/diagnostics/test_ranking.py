import numpy as np
import pytest
from scipy.stats import ttest_rel

from doselab.models.diagnostics.ranking import Entry, rank

NOISE = np.random.default_rng(0).normal(size=(2, 20))


def entry(key, losses, digest="d", scorer="1", blocked=False):
    return Entry(key, digest, scorer, list(losses), key, blocked)


@pytest.mark.parametrize("gap", [0.3, 0.45, 0.6, 2.0])
def test_ties_follow_the_paired_t_test(gap):
    best = 10 * (NOISE[0] - NOISE[0].mean())
    other = best + NOISE[1] - NOISE[1].mean() + gap
    first, second = rank([entry("other", other), entry("best", best)])
    test = ttest_rel(other, best)
    assert (first.key, first.verdict, second.rank) == ("best", "chosen", 2)
    assert second.gap / second.gap_se == pytest.approx(test.statistic)
    assert second.verdict == ("tied" if test.pvalue > 0.05 else "worse")


def test_near_identical_losses_are_tied_however_regular_their_gap():
    losses = 5 + NOISE[0]
    standings = rank([entry("a", losses), entry("same", losses), entry("near", losses + 0.01)])
    assert [each.verdict for each in standings] == ["chosen", "tied", "tied"]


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
        ("a", "chosen", True),
        ("none", "not scored", False),
        ("nan", "not scored", False),
    ]


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        (0.1, [("dr", "chosen"), ("gbm", "tied"), ("nn", "tied")]),
        (2.0, [("gbm", "chosen"), ("nn", "tied"), ("dr", "worse")]),
    ],
)
def test_dr_leads_a_tie_and_only_a_tie(gap, expected):
    noise = NOISE - NOISE.mean(axis=1, keepdims=True)
    standings = rank([entry("nn", noise[0] + 0.05), entry("dr", noise[1] + gap), entry("gbm", [0.0] * 20)])
    assert [(each.key, each.verdict) for each in standings] == expected


def test_a_blocked_entry_comes_last_and_sets_no_standard_for_the_others():
    standings = rank(
        [entry("dr", NOISE[0] - 9, blocked=True), entry("a", NOISE[0]), entry("b", NOISE[0] + 5)]
    )
    assert [(each.key, each.verdict) for each in standings] == [
        ("a", "chosen"),
        ("b", "worse"),
        ("dr", "blocked"),
    ]
    assert [each.gap for each in standings] == pytest.approx([0, 5, -9])
