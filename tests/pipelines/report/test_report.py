import re
from dataclasses import replace
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse, diagnose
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
    order = [page.index(f'id="{part}"') for part in ("effect", "curve", "concerns", "ranking")]
    assert order == sorted(order)


def test_the_report_leads_with_the_best_curve_that_has_no_serious_concern(results):
    unadjusted, dr = map(assess, results)
    flattered = replace(unadjusted, block_losses=(-9.0,) * 20)
    page = fit_report(results, [flattered, dr])
    assert "estimator dr" in page and "dr is chosen. A serious concern rules out unadjusted" in page
    broken = replace(dr, concerns=[Concern("x", "A <serious> one.", blocking=True)])
    page = fit_report(results[1:], [broken])
    assert (
        "Do not act on this" in page and escape("A <serious> one.") in page and 'class="finding"' not in page
    )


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
        "If everyone's price were 2 rather than -2, mean sales would be 8.00 rather than 12.00: "
        "a change of -4.00 (95% interval: -6.83 to -1.17)."
    )
    assert "+2.00 (95% interval: -0.83 to +4.83)" in effect_sentence(line, -2, 0)
    assert "rule out a fall of more than 0.83 and a rise of more than 4.83" in " ".join(
        qualifications(line, -2, 0)
    )
    unshown = replace(line, unshrunk_p_value=0.4, unshrunk_slope=(0.1, 0.2, 2.0))
    assert (
        "the average slope may be anything from -0.300 to +0.500 per unit"
        in qualifications(unshown, -2, 0)[-1]
    )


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
    assert "far gives +9.0" in (warning := disagreement(line, rivals, 1, 0)) and "near" not in warning
    assert disagreement(line, {"near": rivals["near"]}, 1, 0) == ""


def test_numbers_read_as_a_person_writes_them():
    values = [22379.4, 0.00012345, -2.5, 100, -0.0, np.nan]
    assert [number(value) for value in values] == ["22,379", "0.000123", "-2.5", "100", "0", "n/a"]
    assert [fixed(value, 2) for value in (1210.456, -0.001)] == ["1,210.46", "0.00"]
    assert (fixed(-39_081_579, 8e7), fixed(2.5e9, 1e9)) == ("-39.1M", "2.50bn")
    years, marked = np.array([2000, 2000.25, 2000.5, 2001]), np.array([True, False, False, True])
    assert dose_ranges(years, 1, marked, widened=True) == "2000 to 2000.25, or 2001"


def two_confounders(seed, rows=200):
    a, b, luck, noise = np.random.default_rng(seed).normal(size=(4, rows))
    return pd.DataFrame({"a": a, "b": b, "t": 0.6 * (a + b) + luck, "y": a + b + noise})


@pytest.mark.parametrize("seed", range(4))
def test_the_text_and_the_table_agree_on_balance(seed):
    model = DoseResponse(estimator="ipw", intervals=False).fit(
        two_confounders(seed), dose="t", outcome="y", covariates="a,b"
    )
    page = model.report()
    assert ('class="key weak"' in page) == ("Even after weighting" in page)
    assert not ('class="key weak"' in page and "found nothing" in page)
    assert "shaded" not in page


def test_a_yes_no_outcome_is_a_risk_in_points_with_the_users_words():
    frame = two_confounders(0, 600).assign(
        y=lambda table: table.y + table.t > 1, t=lambda table: 2009 + 3 * table.t
    )
    labels = {"dose": "year of <birth>", "dose_unit": "AD", "outcome": "death"}
    model = DoseResponse(labels=labels).fit(frame, dose="t", outcome="y", covariates="a,b")
    text = unescape(re.sub(r"<[^>]*>", " ", model.report(contrast=(2010, 2008))))
    risks, change = 100 * model.curve([2010, 2008]).estimate, 100 * model.contrast(2010, 2008).estimate.item()
    assert (
        f"If everyone's year of <birth> were 2010 rather than 2008 AD, the risk of death would be "
        f"{risks[0]:.1f}% rather than {risks[1]:.1f}%: a change of +{change:.1f} percentage points"
    ) in text
    assert f"To erase the effect of +{change:.1f} percentage points" in text
    assert not re.search(r"2,0\d\d|[Cc]urve.risk|[Mm]ean y", text)
    assert model.plot().axes[1].get_xlabel() == "year of <birth> (AD)"


def test_the_diagnostics_plot_their_tables():
    found = diagnose(two_confounders(1), dose="t", covariates="a,b")
    balance, overlap, _ = found.plot().axes
    assert {text.get_text() for text in balance.get_yticklabels()} == {"a", "b"}
    assert overlap.lines[0].get_ydata().tolist() == found.tables["overlap"].overlap.tolist()
