import pickle
from itertools import pairwise
from pkgutil import resolve_name

import numpy as np
import pytest
from scipy import stats

from doselab.models.designs import DESIGNS, make_design
from doselab.models.designs.mechanism import Mechanism
from doselab.models.errors import InputError

MECHANISMS = [name for name, path in DESIGNS.items() if issubclass(resolve_name(path), Mechanism)]
VARIANTS = [("colangelo_lee", {"poor_overlap": True}), ("turkel_linear", {"sparsity": 0.05})]
every_design = pytest.mark.parametrize(
    ("name", "parameters"), [*((name, {}) for name in MECHANISMS), *VARIANTS], ids=str
)


def realised(name, parameters):
    rng = np.random.default_rng(0)
    design = make_design(name, parameters).realise(rng)
    return design, rng


@every_design
def test_curve_agrees_with_an_intervention(name, parameters):
    design, rng = realised(name, parameters)
    rows = 100_000
    x = design.covariates(rng, rows)
    doses = np.unique(design.scored_doses(design.sample(rng))[::4])
    for dose, truth in zip(doses, design.curve(doses), strict=True):
        outcomes = design.outcome(rng, np.full(rows, dose), x)
        assert outcomes.mean() == pytest.approx(truth, abs=4 * stats.sem(outcomes))


@every_design
def test_oracle_is_the_density_of_the_drawn_doses(name, parameters):
    """Between the quartiles of any group of rows, the oracle integrates to the share of doses drawn there."""
    if name == "kim_wang":
        pytest.skip("Its density has poles at both ends, which quadrature cannot integrate.")
    extra = {"clusters": 10**6} if name == "clustered" else {}
    draw = make_design(name, {**parameters, **extra, "rows": 4000}).draw(0)
    t, x = draw.sample.dose, draw.sample.design
    values, counts = np.unique(t, return_counts=True)
    atoms = values[counts > 40]

    def mass_between(low, high):
        masses = [draw.oracle(np.full(len(t), atom), x) for atom in atoms if low <= atom <= high]
        if len(atoms) < len(values):
            nodes, weights = np.polynomial.legendre.leggauss(24)
            half = (high - low) / 2
            for node, weight in zip(low + half * (nodes + 1), half * weights, strict=True):
                masses.append(weight * draw.oracle(np.full(len(t), node), x))
        return np.sum(masses, axis=0)

    cuts = np.unique(np.quantile(t, [0.01, 0.25, 0.5, 0.75, 0.97], method="lower"))
    for low, high in pairwise(cuts):
        expected, inside = mass_between(low, high), (t >= low) & (t <= high)
        # Halves by expected mass: a density that ignored or misread the covariates would miss in both.
        for rows in np.array_split(np.argsort(expected), 2):
            spread = np.sqrt(np.sum(expected[rows] * (1 - expected[rows])))
            assert inside[rows].sum() == pytest.approx(expected[rows].sum(), abs=4 * spread + 2)


@every_design
def test_a_draw_depends_on_its_seed_alone(name, parameters):
    design = make_design(name, {**parameters, "rows": 120})
    first, again, other = design.draw(1), pickle.loads(pickle.dumps(design.draw(1))), design.draw(2)
    assert len(first.sample) == len(first.test) == 120
    assert np.array_equal(first.sample.outcome, again.sample.outcome)
    assert np.array_equal(first.truth(first.doses), again.truth(again.doses))
    assert not np.array_equal(first.sample.covariates, other.sample.covariates)
    assert not np.array_equal(first.sample.covariates, first.test.covariates)


@pytest.mark.parametrize(
    ("name", "parameters", "dose", "value"),
    [
        ("hirano_imbens", {}, 1.0, 1.25),
        ("colangelo_lee", {}, 2.0, 6.4),
        ("vcnet", {}, 0.5, 0.74685),
        ("wu", {}, 10.0, -15.9),
        ("fong", {}, 1.0, 3.5),
        ("kang_schafer", {}, 0.0, 210.5),
        ("turkel_linear", {"sparsity": 1}, 2.0, 8.0),
        ("turkel_nonlinear", {"sparsity": 1}, 2.0, 5.0),
    ],
)
def test_published_curves(name, parameters, dose, value):
    assert make_design(name, parameters).draw(0).truth(np.array([dose])) == pytest.approx([value], abs=1e-5)


def test_kang_schafer_oracle_recovers_the_hidden_normals():
    z = np.random.default_rng(3).normal(size=(4, 500))
    design = make_design("kang_schafer")
    x = design.covariates(np.random.default_rng(3), 500)
    expected = stats.norm.pdf(0.3, z[0] - 0.5 * z[1] + 0.25 * z[2] + 0.1 * z[3])
    assert design.oracle(np.full(500, 0.3), x) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("sparsity", [0.05, 0.5, 0.9])
def test_the_papers_curve_misses_a_constant_that_each_replicate_redraws(sparsity):
    design = make_design("turkel_linear", {"sparsity": sparsity, "rows": 20})
    draws = [design.draw(seed) for seed in range(150)]
    gaps = np.array([draw.truth(draw.doses) - draw.stated(draw.doses) for draw in draws])
    assert np.ptp(gaps, axis=1).max() < 1e-9
    assert np.mean(gaps[:, 0] ** 2) == pytest.approx(20 * (1 - sparsity), abs=4 * stats.sem(gaps[:, 0] ** 2))
    assert sum(np.sum(part == 0) for part in design.coefficients()) == round(420 * sparsity)


def test_scoring_grids():
    paper = make_design("turkel_linear", {"grid": "paper"}).draw(0)
    assert paper.doses[0] == 0
    assert np.diff(paper.doses) == pytest.approx(0.05)
    assert 0 <= np.percentile(paper.sample.dose, 90) - paper.doses[-1] < 0.05
    benchmark = make_design("wu").draw(0)
    assert benchmark.doses == pytest.approx(np.linspace(*np.percentile(benchmark.sample.dose, [5, 95]), 25))
    poor = make_design("colangelo_lee", {"poor_overlap": True}).draw(0)
    assert list(poor.doses) == [0]
    assert np.mean(poor.sample.dose < 0) < 0.03


def test_each_cluster_has_one_dose():
    sample = make_design("clustered").draw(0).sample
    assert len(np.unique(sample.dose)) == sample.cluster_count == 80
    assert len(set(zip(sample.clusters, sample.dose, strict=True))) == 80


def test_only_the_weighted_survey_shows_the_population():
    design = make_design("weighted", {"rows": 200_000})
    draw = design.draw(0)
    sample, t = draw.sample, draw.sample.dose
    near = np.abs(t - 0.5) < 0.05
    balance = 1 / draw.oracle(t, sample.design)[near]
    [truth] = draw.truth(np.array([0.5]))
    assert np.average(sample.outcome[near], weights=balance * sample.weights[near]) == pytest.approx(
        truth, abs=0.15
    )
    assert np.average(sample.outcome[near], weights=balance) > truth + 0.5


def test_a_users_design_is_found_by_import_path(tmp_path, monkeypatch):
    source = "from doselab.models.designs.published import Fong\nclass Mine(Fong):\n    shift: float = 0\n"
    (tmp_path / "my_designs.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    design = make_design("my_designs:Mine", {"shift": 2, "rows": 50})
    assert (design.shift, len(design.draw(0).sample)) == (2, 50)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("hirano", {}, "Did you mean 'hirano_imbens'"),
        ("wu", {"row": 5}, "Did you mean 'rows'"),
        ("wu", {"rows": 5}, "'rows' is 5"),
        ("turkel_linear", {"sparsity": 2}, "'sparsity' is 2"),
        ("no_such_module:Design", {}, "Cannot import"),
        ("json:NoSuchClass", {}, "Cannot import"),
        ("json:dumps", {}, "not a subclass"),
        ("doselab.models.designs.mechanism:Mechanism", {}, "must define covariates, curve"),
    ],
)
def test_a_wrong_design_is_named(name, parameters, message):
    with pytest.raises(InputError, match=message):
        make_design(name, parameters)
