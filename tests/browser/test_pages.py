"""The reports and MLflow's own pages, as a real browser shows them."""

import json
import re
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.service.harness import Terminal

pytestmark = pytest.mark.slow

DOSE, OUTCOME = "<img src=x onerror=alert(1)> $ads$", "売上 <script>alert(2)</script>"
ESTIMATORS = ["dr", "ipw", "unadjusted"]


@pytest.fixture(scope="module")
def analyst(tmp_path_factory, confounded):
    terminal = Terminal(tmp_path_factory.mktemp("analyst"))
    table = confounded.rename(columns={"dose": DOSE, "outcome": OUTCOME})
    table.to_csv(terminal.folder / "shops.csv", index=False)
    roles = ["--dose", DOSE, "--outcome", OUTCOME, "--covariates", "age,region"]
    settings = ["--estimator", ",".join(ESTIMATORS), "--density", "normal", "--resamples", 20]
    settings += ["--by", "region", "--policy", "cap=1", "--payoff", "cost=1"]
    printed = terminal.run("doselab", "fit", "shops.csv", *roles, *settings, "--out", "fit")
    (terminal.folder / "printed.txt").write_text(printed, encoding="utf-8")
    terminal.run("doselab", "compare", "--out", "comparison")
    return terminal


@pytest.fixture(scope="module")
def summary(analyst):
    return pd.read_csv(analyst.folder / "fit/summary.csv").set_index("estimator")


@pytest.fixture(scope="module")
def server(analyst):
    with analyst.server() as server:
        yield server


def assert_drawn(picture):
    expect(picture).to_have_js_property("complete", True)
    assert picture.evaluate("image => image.naturalWidth") > 400


@pytest.mark.parametrize("folder", ["fit", "comparison"])
def test_a_report_stands_alone_and_fits_a_phone(page, analyst, folder):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(address := (analyst.folder / folder / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [address] and not messages

    picture, finding = page.locator("img").first, page.locator(".finding")
    assert_drawn(picture)
    expect(finding).to_contain_text(f"If everyone's {DOSE} were")
    expect(finding).to_contain_text(f"mean {OUTCOME} would be")
    doubts = page.get_by_role("heading", name="What could make it wrong")
    tops = [part.bounding_box()["y"] for part in (finding, picture, doubts)]
    assert tops == sorted(tops) and tops[-1] < 1000
    expect(page.get_by_role("row").filter(has_text="blocked").last).to_contain_text("unadjusted")

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_report_draws_groups_policies_and_the_payoff(page, analyst):
    page.goto((analyst.folder / "fit/report.html").as_uri())
    for name in ("The curve of a group", "The effect of each policy", "The mean payoff at each dose"):
        assert_drawn(page.get_by_alt_text(name).last)
    expect(page.locator("table.groups tbody tr")).to_have_count(3)
    expect(page.locator("#decision")).to_contain_text(f"The payoff is {OUTCOME} × 1 − 1 × {DOSE}.")


def test_the_report_shows_in_mlflows_artifact_viewer(page, server, summary):
    page.goto(f"{server.url}/#/experiments/0/runs/{summary.run_id['dr']}/artifacts/report.html")
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", level=1)).to_have_text(f"The effect of {DOSE} on {OUTCOME}")
    assert_drawn(report.locator("#curve img"))
    expect(report.locator("#effect")).to_have_css("border-left-width", "4px")


def test_mlflows_comparison_shows_the_scores_that_rank_the_runs(page, server, summary):
    chosen = f"runs={quote(json.dumps(list(summary.run_id)))}&experiments={quote(json.dumps(['0']))}"
    page.goto(f"{server.url}/#/compare-runs?{chosen}")
    # The plot above it moves the link as it loads, so a pointer's click may miss.
    page.get_by_role("link", name="curve_risk", exact=True).dispatch_event("click")
    risks = {}
    for name in ESTIMATORS:
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name=re.compile(f"^{name} ")))
        expect(row).to_contain_text("step=0")
        risks[name] = float(row.inner_text().partition("(step=0)")[0].split()[-1])
    assert risks == pytest.approx(summary["curve_risk"].to_dict())
    assert max(risks, key=risks.get) == "unadjusted"


def test_the_printed_link_overlays_the_curves_against_the_dose(page, server, analyst):
    [view] = re.findall(r"/#/experiments/\S+", (analyst.folder / "printed.txt").read_text(encoding="utf-8"))
    page.goto(server.url + view)
    chart = page.locator(".js-plotly-plot").filter(has=page.locator(".scatterlayer .trace")).first
    expect(chart.locator(".scatterlayer .js-line").nth(len(ESTIMATORS) - 1)).to_be_attached()
    curves = pd.read_csv(analyst.folder / "fit/curve.csv")
    drawn = chart.evaluate("chart => chart.data.map(line => [Array.from(line.x), Array.from(line.y)])")
    for _, curve in curves.groupby("estimator"):
        assert any(
            np.allclose(line, curve[["dose", "estimate"]].T) for line in drawn if len(line[0]) == len(curve)
        )


def test_the_views_first_row_is_the_commands_choice_and_its_page_says_why(page, server, summary):
    assert summary.verdict.iloc[0] == "chosen"
    page.goto(re.search(r"http\S+viewStateShareKey\S+", server.log.read_text())[0])
    names = page.get_by_role("link", name=re.compile(" · "))
    expect(names).to_have_text(
        [f"{name} {row.run_id[:4]} · {row.verdict}" for name, row in summary.iterrows()]
    )
    names.first.click()
    expect(page.get_by_text(f"If everyone's {DOSE} were").first).to_be_visible()
