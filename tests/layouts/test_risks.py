import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

from doselab import DoseResponse, InputError
from doselab.models.families.censoring import at_horizons
from tests.layouts.conftest import RISK, ROLES, covers, risk, spells
from tests.samples import sample_of
from tests.serving import load


@pytest.fixture(scope="module")
def cohort():
    frame = spells(3000, 0)
    return frame, DoseResponse().fit(frame, **RISK | {"horizon": [2, 0.5]})


def test_dropout_that_follows_the_dose_is_no_effect():
    frame = spells(4000, 1, effect=0)
    assert DoseResponse().fit(frame, **ROLES).contrast(1, -1).upper.item() < -0.05
    assert covers(DoseResponse().fit(frame, **RISK).contrast(1, -1), 0)


def test_under_independent_censoring_the_mean_is_kaplan_and_meiers():
    frame, lost = spells(3000, 2), np.random.default_rng(2).exponential(3, 3000)
    frame["time"] = np.random.default_rng(3).exponential(3 / np.exp(0.5 * frame.x))
    frame = frame.assign(y=1 * (frame.time <= lost), time=np.minimum(frame.time, lost))
    estimate = SurvfuncRight(frame.time, frame.y)
    [rows] = at_horizons(sample_of(frame, **RISK), 0)
    assert rows.outcome.mean() == pytest.approx(
        1 - estimate.surv_prob[estimate.surv_times <= 2][-1], abs=0.006
    )


def test_without_censoring_it_is_the_curve_of_the_flag():
    frame = spells(500, 3)
    frame["time"] = np.where(frame.y == 1, frame.time, 3)
    flagged = DoseResponse().fit(frame.assign(y=frame.y * (frame.time <= 2)), **ROLES)
    risks, flags = DoseResponse().fit(frame, **RISK).curve([-1, 0, 1]), flagged.curve([-1, 0, 1])
    assert (abs(risks.estimate - flags.estimate) < flags.std_error / 4).all()


def test_each_horizon_has_its_risk_and_none_is_above_a_later_one(cohort):
    frame, model = cohort
    table = model.curve([-1, 1])
    assert table.horizon.tolist() == [0.5, 0.5, 2, 2]
    assert covers(table, [risk(frame, row.dose, row.horizon) for row in table.itertuples()])
    assert (model.at_horizon(0.5).curve().estimate <= model.at_horizon(2).curve().estimate).all()
    assert [text.get_text() for text in model.plot().axes[0].get_legend().texts][:2] == ["By 2", "By 0.5"]
    with pytest.raises(InputError, match=r"no horizon 1: it has 0\.5, 2"):
        model.at_horizon(1)


def test_every_question_is_answered_by_horizon(cohort):
    frame, model = cohort
    changes = [risk(frame, frame.t - 0.3, each) - risk(frame, frame.t, each) for each in (0.5, 2)]
    assert covers(model.policy(shift=-0.3), changes)
    assert model.contrast(1, 0, "ratio", by=frame.x > 0).horizon.tolist() == [0.5, 0.5, 2, 2]
    assert model.predict(frame.head(1), [0]).estimate.is_monotonic_increasing
    high = frame[frame.x > 0]
    assert covers(model.for_population(high).curve([0]), [risk(high, 0, each) for each in (0.5, 2)])
    assert "By each horizon" in model.report()


def test_a_stored_model_keeps_every_horizon(cohort, tmp_path):
    frame, model = cohort
    model.save(tmp_path / "m")
    assert (
        DoseResponse.load(tmp_path / "m").predict(frame.head(), [0]).equals(model.predict(frame.head(), [0]))
    )
    served = load(tmp_path / "m")
    answers = [
        served.predict({"dose": [1.0]}, params=params).estimate.item() for params in ({"horizon": 0.5}, {})
    ]
    assert answers == model.curve([1]).estimate.tolist()


def test_a_gap_in_a_confounder_is_imputed_from_the_times():
    frame = spells(1500, 4)
    truth = risk(frame, 1, 2) - risk(frame, 0, 2)
    frame.loc[::5, "x"] = np.nan
    assert covers(DoseResponse().fit(frame, **RISK).contrast(1, 0), truth)


@pytest.mark.parametrize(
    ("column", "value", "words"), [("time", -1, "cannot be negative"), ("y", 2, "flags the event")]
)
def test_an_impossible_cell_is_named(column, value, words):
    frame = spells(200, 5)
    frame.loc[17, column] = value
    with pytest.raises(InputError, match=words) as refusal:
        DoseResponse().fit(frame, **RISK)
    assert (refusal.value.cell.column, "17" in str(refusal.value)) == (column, True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"horizon": 3.5}, "Hardly anyone reaches the horizon 3.5.*up to 3"),
        ({"horizon": 1e-9}, "No event comes by"),
        ({"horizon": "soon"}, "times above zero"),
        ({"horizon": None}, "needs a `horizon`"),
        ({"follow_up": None}, "needs `follow_up`"),
        ({"exposure": "time"}, "not both"),
        ({"covariates": ["x", "time"]}, "part of the outcome"),
    ],
)
def test_roles_that_give_no_risk_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        DoseResponse().fit(spells(200, 5), **RISK | changes)
