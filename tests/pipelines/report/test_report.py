import re
from dataclasses import replace
from html import escape, unescape

import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.diagnostics.assessment import Concern
from doselab.models.settings import Settings
from doselab.pipelines.report.concerns import assess, assess_design
from doselab.pipelines.report.effect import disagreement, effect_sentence, main_contrast, qualifications
from doselab.pipelines.report.fit import design_report, fit_report
from doselab.pipelines.report.wording import dose_ranges, fixed, number
from tests.samples import sample_of

DOSE, OUTCOME, LEVEL = "<img src=x onerror=alert(1)> $a$", '{{ 7*7 }}" onload="x', "</td><script>1</script>"


@pytest.fixture(scope="module")
def results(confounded):
    table = confounded.rename(columns={"dose": DOSE, "outcome": OUTCOME}).replace("west", LEVEL)
    sample = sample_of(table, dose=DOSE, outcome=OUTCOME, covariates=["age", "region"])
    return Analysis(sample, Settings(density="normal", resamples=20)).fit(["unadjusted", "dr"])


@pytest.fixture
def line(results):
    """A curve of 10 − t, whose contrasts have a standard error of √2."""
    curve = results[1].curve
    changes = {"estimates": 10 - curve.nodes, "covariance": np.eye(len(curve.nodes)), "point_critical": 2.0}
    return replace(curve, dose_name="price", outcome_name="sales", **changes)


def test_the_report_is_one_file_in_which_names_stay_text(results):
    page = fit_report(results, [assess(each) for each in results], data_name="<b>.csv")
    assert not re.search(r"<script|<link|<b>\.|<img src=x|\" onload|https?://", page)
    assert all(source.startswith("data:") for source in re.findall(r'<img src="([^"]*)', page))
    assert all(text in unescape(page) for text in (DOSE, OUTCOME, LEVEL, "<b>.csv"))
    order = [page.index(f'id="{part}"') for part in ("curve", "effect", "concerns", "ranking")]
    assert order == sorted(order)


def test_the_report_leads_with_the_best_curve_that_has_no_serious_concern(results):
    unadjusted, dr = map(assess, results)
    flattered = replace(unadjusted, block_losses=(-9.0,) * 20)
    page = fit_report(results, [flattered, dr])
    assert "estimator dr" in page and "dr is chosen. A serious concern rules out unadjusted" in page
    broken = replace(dr, concerns=[Concern("x", "A <serious> one.", blocking=True)])
    page = fit_report(results[1:], [broken])
    assert "Do not act on this yet" in page and escape("A <serious> one.") in page


def test_both_reports_cover_atoms_weights_and_clusters(confounded):
    table = confounded.assign(
        dose=confounded["dose"].clip(-0.125), w=1 + confounded.index % 3, shop=confounded.index % 40
    )
    sample = sample_of(table, dose="dose", outcome="outcome", covariates=["age"], weights="w", cluster="shop")
    analysis = Analysis(sample, Settings(density="normal", trim={"gps": [1, 100]}))
    [result] = analysis.fit()
    assert analysis.sample.atoms == (-0.125,)
    for page in (fit_report([result], [assess(result)]), design_report(analysis, assess_design(analysis))):
        assert "-0.125" in page and ">shop<" in page


def test_the_sentence_gives_the_direction_the_interval_and_the_levels(line):
    grid = np.linspace(-2, 2, len(line.grid))
    line = replace(line, grid=grid, estimates=10 - grid, measure="mean sales")
    assert effect_sentence(line, 2, -2) == (
        "If everyone's price were 2 rather than -2, mean sales would be 4.00 lower "
        "(95% interval: 1.17 to 6.83 lower): 8.00 against 12.00."
    )
    assert "2.00 higher (95% interval: 0.83 lower to 4.83 higher)" in effect_sentence(line, -2, 0)
    assert "includes zero" in " ".join(qualifications(line, -2, 0))


def test_without_intervals_nothing_is_claimed_about_chance(line):
    bare = replace(line, covariance=line.covariance * np.nan)
    text = " ".join([effect_sentence(bare, 1, 0), *qualifications(bare, 1, 0)])
    assert "switched off" in text and not re.search(r"nan|n/a|95%|\(p ", text)


def test_the_contrast_is_between_the_quartiles_or_from_no_dose(results, line):
    quartiles = np.percentile(results[0].analysis.sample.dose, [75, 25])
    assert main_contrast(line) == pytest.approx(quartiles, abs=0.1)
    with_atom = replace(line, atoms=np.array([-9.0]), shares=np.append(0.9 * line.shares, 0.1))
    assert main_contrast(with_atom)[1] == -9


def test_tied_curves_that_disagree_are_named(line):
    rivals = {
        "near": replace(line, estimates=line.estimates + 50),
        "far": replace(line, estimates=9 * line.nodes),
    }
    assert "far gives 9.0" in (warning := disagreement(line, rivals, 1, 0)) and "near" not in warning
    assert disagreement(line, {"near": rivals["near"]}, 1, 0) == ""


def test_numbers_read_as_a_person_writes_them():
    values = [22379.4, 0.00012345, -2.5, 100, -0.0, np.nan]
    assert [number(value) for value in values] == ["22,379", "0.000123", "-2.5", "100", "0", "n/a"]
    assert [fixed(value, 2) for value in (1210.456, -0.001)] == ["1,210.46", "0.00"]
    years, marked = np.array([2000, 2000.25, 2000.5, 2001]), np.array([True, False, False, True])
    assert dose_ranges(years, 1, marked, widened=True) == "2,000 to 2,000.25, or 2,001"
