from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure

from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.drawing import for_page, png, saved
from doselab.pipelines.report.plots import plot_curve, plot_curves

GRID = np.arange(1.0, 21)
CURVE = Curve(
    dose_name=r"price $\frac{$ <b>&",
    outcome_name="売上 $ per $\x07",
    measure="mean 売上 $ per $\x07",
    grid=GRID,
    atoms=np.array([0.0]),
    estimates=np.append(GRID / 10, -1),
    covariance=np.diag(np.append(np.where(GRID > 17, 1e8, 0.01), 0.01)),
    supported=np.append(GRID <= 17, True),
    overlap=np.append(np.where(GRID < 4, 0.2, 1), 1),
    shares=np.append(np.full(20, 0.03), 0.4),
    point_critical=2,
    band_critical=3,
    step=1,
)


def texts(figure):
    return {
        node.text for node in ElementTree.fromstring(saved(figure, "svg")).iter() if node.tag.endswith("text")
    }


@pytest.mark.filterwarnings("error")
def test_names_are_drawn_as_written_and_no_setting_is_left_changed():
    before = dict(rcParams.copy())
    figure = plot_curves({"_mine $1 or $2": CURVE, "other": CURVE})
    assert {CURVE.dose_name, "Mean 売上 $ per $", "_mine $1 or $2"} <= texts(figure)
    assert png(figure, dpi=30).startswith(b"\x89PNG") and dict(rcParams.copy()) == before


def test_weak_stretches_and_atoms_are_marked_and_an_exploding_tail_is_cut():
    main, doses = plot_curve(CURVE).axes
    spans = {patch.get_label(): tuple(patch.get_bbox().intervalx) for patch in main.patches}
    assert spans == {"Too little data": (17, 20), "Low overlap": (1, 3.5)}
    assert [line.get_xydata().tolist() for line in main.lines if line.get_marker() == "o"] == [[[0, -1]]]
    low, high = main.get_ylim()
    assert -2 < low < -1.3 and 2 < high < 3
    assert sum(bar.get_height() for bar in doses.patches) == pytest.approx(60)


def test_a_curve_without_intervals_draws_on_the_users_own_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert plot_curve(replace(CURVE, covariance=np.full((21, 21), np.nan)), left) is figure
    assert left.lines and not right.lines and not any("95%" in text for text in texts(figure))


def test_nothing_that_is_shaded_is_cut_off_and_one_weak_dose_shows():
    wide = np.diag(np.append(np.where(GRID > 14, 100, 0.01), 0.01))
    main, doses = plot_curve(
        replace(CURVE, covariance=wide, overlap=np.append(np.where(GRID == 9, 0.2, 1), 0.1))
    ).axes
    heights = np.concatenate(
        [path.vertices[:, 1] for each in main.collections[:2] for path in each.get_paths()]
    )
    assert main.get_ylim()[0] < heights.min() < -28 and heights.max() < main.get_ylim()[1]
    assert [tuple(patch.get_bbox().intervalx) for patch in main.patches[1:]] == [(8.5, 9.5), (-0.2, 0.2)]
    assert doses.texts[0].get_position()[1] > max(bar.get_height() for bar in doses.patches)


def test_a_long_cjk_name_is_wrapped_whole_within_the_figure():
    name = "一日あたりの平均的な喫煙本数の変化量と健康診断の結果における差"
    figure = for_page(plot_curve(replace(CURVE, dose_name=name, measure=name)))
    figure.draw_without_rendering()
    for label in (figure.axes[0].yaxis.label, figure.axes[1].xaxis.label):
        assert label.get_text().replace("\n", "") == name
        assert all(figure.bbox.contains(*corner) for corner in label.get_window_extent().corners())
