import subprocess

import numpy as np
import pandas as pd
import pytest

from benchmarks.layouts.run import NAMES
from benchmarks.peers import run, table
from benchmarks.peers.gains import best_peers, overall_gain, pair
from benchmarks.peers.samples import draws, load_study
from benchmarks.peers.store import PEERS, PEERS_PYTHON, ROOT, read_fit, write_fit, write_sample
from doselab.models.arrays import child_seed
from doselab.models.designs import DESIGNS, make_design

needs_peers = pytest.mark.skipif(not PEERS_PYTHON.exists(), reason="run benchmarks/peers/install.sh")


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("designs: [{design: vcnet, parameters: {rows: 400}}]\nreplicates: 3\nseed: 7\n")
    return path


def test_gains_are_paired_capped_and_against_the_best_peer():
    peers = pd.DataFrame(
        [
            *[
                ("a", 0, "steady", 8),
                ("a", 1, "steady", 16),
                ("a", 0, "fragile", 5),
                ("a", 1, "fragile", np.nan),
            ],
            *[("b", 0, "steady", 500), ("b", 0, "fragile", 900)],
        ],
        columns=["scenario", "replicate", "peer", "curve_mse"],
    )
    ours = pd.DataFrame({"scenario": [*"aaab"], "replicate": [0, 1, 2, 0], "curve_mse": [1, 5, 100, 1]})
    pairs = pair(peers, ours)
    best = best_peers(pairs, "curve_mse")
    assert best.loc["a"].tolist() == ["steady", 2, 12, 3, 4]
    assert overall_gain(pairs, "curve_mse") == pytest.approx((4 * 10) ** 0.5)


def test_table_scores_stored_curves_and_shows_failures(config, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.peers.gains.RESAMPLES", 5)
    zigzag = np.array([1, -1] * 12 + [0]) * (25 / 24) ** 0.5  # mean 0, variance 1
    for _, replicate, draw in draws(load_study(config), 3):
        fit = {"curve": list(draw.truth(draw.doses) + 2 + zigzag)} if replicate else {"failure": "ValueError"}
        write_fit(write_sample(tmp_path / "fits", draw), "causal_curve", fit)
    ours = {
        "scenario": "vcnet",
        "estimator": "dr",
        "replicate": [0, 1, 2],
        "curve_mse": 2.0,
        "shape_mse": 0.25,
    }
    seeds = [child_seed(7, "replicate", replicate) for replicate in range(3)]
    pd.DataFrame(ours).assign(seed=seeds).to_csv(tmp_path / "replicates.csv")
    arguments = [str(config), str(tmp_path), "--fits", str(tmp_path / "fits")]

    table.main(arguments)
    printed = capsys.readouterr().out
    assert "| vcnet | causal_curve | 2 | 5 | 2 | 2.5 |" in printed
    assert "| vcnet | causal_curve | 2 | 1 | 0.25 | 4 |" in printed
    assert "causal_curve failed on 1 of 3 samples of vcnet" in printed

    pd.DataFrame(ours).assign(seed=1).to_csv(tmp_path / "replicates.csv")
    with pytest.raises(SystemExit):
        table.main(arguments)
    assert "another seed" in capsys.readouterr().err

    config.write_text(config.read_text().replace("seed: 7", "seed: 8"))
    with pytest.raises(SystemExit):
        table.main(arguments)
    assert "holds no fit to this study's samples" in capsys.readouterr().err


def test_the_benchmarks_hold_every_design():
    kinds = ["", "_varied", "_held_out", "_tables", "_hard", "_unseen_first", "_unseen_second"]
    studies = [load_study(f"benchmark{kind}") for kind in kinds]
    used = {scenario.design_name for study in studies for scenario in study.scenarios.values()}
    assert used == DESIGNS.keys() - {"rehearsal", *NAMES}


@pytest.mark.slow
@needs_peers
def test_every_peer_finds_the_curve_and_a_second_run_refits_nothing(config, tmp_path):
    arguments = [str(config), "--replicates", "1", "--fits", str(tmp_path / "fits")]
    run.main(arguments)
    [folder] = (tmp_path / "fits").iterdir()
    [(_, _, draw)] = draws(load_study(config), 1)
    fits, truth = [read_fit(folder, peer) for peer in PEERS], draw.truth(draw.doses)
    for fit in fits:
        assert np.mean((fit["curve"] - truth) ** 2) < truth.var() / 2
    run.main(arguments)
    assert [read_fit(folder, peer) for peer in PEERS] == fits


@pytest.mark.slow
@needs_peers
def test_the_sum_over_leaves_gives_skcausals_own_curve(tmp_path):
    script = """
import pathlib, sys
from benchmarks.peers import estimators, store, tree_means
sample = store.read_sample(pathlib.Path(sys.argv[1]))
quick = estimators.skcausal_dr(**sample, estimator=tree_means.QuickPseudoOutcome)
print(abs(quick - estimators.skcausal_dr(**sample)).max())
"""
    folder = write_sample(tmp_path, make_design("jump_at_zero", {"rows": 300}).draw(0))
    assert float(subprocess.check_output([PEERS_PYTHON, "-c", script, folder], cwd=ROOT)) < 1e-9
