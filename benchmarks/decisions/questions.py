"""One fit's answers about groups, policies and rows, each beside its truth."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.decisions.rows import DESIGNS, errors, test_rows
from doselab import DoseResponse
from doselab.models.data.sample import Sample
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.personalising import rival_doses
from doselab.models.rows.building import row_model

Record = dict[str, object]


def fit(frame: pd.DataFrame) -> DoseResponse:
    covariates = [name for name in frame.columns[:-2] if frame[name].nunique() > 1]
    return DoseResponse().fit(frame, dose="dose", outcome="outcome", covariates=covariates)


@cache
def population(name: str) -> pd.DataFrame:
    return DESIGNS[name].draw(10**6, 100_000)


@cache
def doses_and_truths(name: str) -> tuple[np.ndarray, pd.DataFrame]:
    """The 15th, 50th and 85th dose percentiles, and each row's mean there."""
    doses = np.quantile(population(name).dose, [0.15, 0.5, 0.85], method="lower")
    return doses, pd.DataFrame(DESIGNS[name].means(population(name), doses))


def scored(question: str, answer: pd.Series, truth: float, null: float | None = 0.0, **more: float) -> Record:
    return {
        "question": question,
        "z": (answer.estimate - truth) / (answer.std_error or 1),
        "square": (answer.estimate - truth) ** 2,
        "covers": float(answer.lower <= truth <= answer.upper),
        "width": answer.upper - answer.lower,
        "power": np.nan if null is None else float(not answer.lower <= null <= answer.upper),
    } | more


def groups(name: str, frame: pd.DataFrame, model: DoseResponse, alone: bool) -> Iterator[Record]:
    """With `alone`, each group is also fitted by itself, for its intervals' width."""
    by, (doses, means) = DESIGNS[name].by, doses_and_truths(name)
    yield scored(
        "ratio", model.contrast(doses[2], doses[0], "ratio").iloc[0], means[2].mean() / means[0].mean(), 1
    )
    yield {"question": "same effect", "power": float(model.same_effect_p_value(by) < 0.05)}
    sizes = population(name)[by].value_counts()
    for size, group in (("small", sizes.index[-1]), ("large", sizes.index[0])):
        truth, own = means[population(name)[by] == group].mean(), frame[frame[by] == group]
        questions = {
            "level": (lambda m, **by: m.curve(doses[1], **by), truth[1], None),
            "contrast": (lambda m, **by: m.contrast(doses[2], doses[0], **by), truth[2] - truth[0], 0),
            "bend": (lambda m, **by: m.contrast(doses[1], doses[0], **by), truth[1] - truth[0], 0),
            "ratio": (lambda m, **by: m.contrast(doses[2], doses[0], "ratio", **by), truth[2] / truth[0], 1),
        }
        single = fit(own) if alone else None
        for question, (ask, value, null) in questions.items():
            answer = ask(model, by=by).set_index("group").loc[group]
            wider = (
                (answer.upper - answer.lower) / np.ptp(ask(single)[["lower", "upper"]].to_numpy())
                if single
                else np.nan
            )
            yield scored(f"{size} group's {question}", answer, value, null, wider=wider)


def policies(name: str, frame: pd.DataFrame, model: DoseResponse) -> Iterator[Record]:
    design, everyone, (low, middle, high) = DESIGNS[name], population(name), doses_and_truths(name)[0]
    step, usual = (high - low) / 5, everyone[design.by].mode()[0]
    rules = {
        "cap": ({"cap": middle}, lambda table: table.dose.clip(upper=middle)),
        "floor": ({"floor": middle}, lambda table: table.dose.clip(lower=middle)),
        "shift": ({"shift": step}, lambda table: table.dose + step),
        "times": ({"times": 0.9}, lambda table: table.dose * 0.9),
        "own rule": ({}, lambda table: table.dose.where(table[design.by] == usual, high)),
    }
    observed = np.mean(design.mean(everyone, everyone.dose.to_numpy()))
    for question, (keywords, rule) in rules.items():
        new = rule(everyone).clip(frame.dose.min(), frame.dose.max()).to_numpy()
        answer = model.policy(**keywords) if keywords else model.policy(rule)
        yield scored(question, answer.iloc[0], np.mean(design.mean(everyone, new)) - observed)


def rows(name: str, model: DoseResponse) -> Iterator[Record]:
    new, doses, truth = test_rows(DESIGNS[name])
    table = model.predict(new, doses, baseline=doses[0])
    estimates, effects = table.estimate.to_numpy().reshape(truth.shape), (truth - truth[:, :1]).ravel()
    covers, moved = (table.lower <= truth.ravel()) & (truth.ravel() <= table.upper), table.dose != doses[0]
    yield {
        "question": "row's level",
        "covers": covers.mean(),
        "width": np.mean(table.upper - table.lower),
    } | errors(estimates, truth)
    low, high = table.contrast_lower[moved], table.contrast_upper[moved]
    yield {
        "question": "row's effect",
        "covers": np.mean((low <= effects[moved]) & (effects[moved] <= high)),
        "width": np.mean(high - low),
        "power": np.mean((low > 0) | (high < 0)),
    }


@cache
def best_allocations(name: str) -> tuple[pd.DataFrame, float, float]:
    """5,000 new rows, and their mean payoff at the best single dose and at each row's best.

    The doses run from the 2.5th to the 97.5th percentile.
    """
    design, new = DESIGNS[name], population(name).head(5000)
    doses = np.unique(np.quantile(population(name).dose, np.linspace(0.025, 0.975, 96), method="lower"))
    payoffs = Payoff(*design.payoff)(design.means(new, doses), doses)
    return new, payoffs.mean(axis=0).max(), payoffs.max(axis=1).mean()


def recommendations(name: str, model: DoseResponse) -> Iterator[Record]:
    design, (new, even, best) = DESIGNS[name], best_allocations(name)
    doses = model.recommend(new, *design.payoff).dose.fillna(new.dose).to_numpy()
    gain = np.mean(Payoff(*design.payoff)(np.asarray(design.mean(new, doses)), doses)) - even
    answer = model.personalising_gain(*design.payoff).iloc[0]
    yield {"question": "recommend", "share": gain / (best - even) if best > even + 1e-9 else np.nan}
    own, payoff = row_model(model.result), Payoff(*design.payoff)
    rivals = rival_doses(own, Sample.from_arrays(own.read(new), new.dose.to_numpy()), payoff, None)
    each, one = (np.mean(payoff(np.asarray(design.mean(new, rival)), rival)) for rival in rivals)
    yield scored("personalising", answer, each - one) | {"power": float(answer.beats_one_dose)}


def ask_all(name: str, frame: pd.DataFrame, model: DoseResponse, alone: bool) -> list[Record]:
    parts = (
        groups(name, frame, model, alone),
        policies(name, frame, model),
        rows(name, model),
        recommendations(name, model),
    )
    return [{"design": name} | record for part in parts for record in part]
