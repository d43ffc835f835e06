"""Each kind of report, printed on A4 and shown on a phone."""

import re
import unicodedata
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from tests.layouts.conftest import counts, spells, stores
from tests.service.harness import Terminal

pytestmark = pytest.mark.slow

PAGES = [
    "millions/report",
    "rate/report",
    "risk/report",
    "panel/report",
    "design/report",
    "compared/report",
    "refit/changes",
]


def shops(seed):
    rng = np.random.default_rng(seed)
    frame = (
        pd.DataFrame(rng.normal(size=(400, 15)))
        .add_prefix("x")
        .assign(region=rng.choice(["north", "south"], 400))
    )
    frame["t"] = 2005 + 2 * frame.x0 + 3 * rng.normal(size=400)
    return frame.assign(y=5e8 + 1e7 * (frame.t - 2005 + 4 * frame.x0 + 3 * rng.normal(size=400)))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("reports"))
    tables = {
        "shops": shops(0),
        "next": shops(1),
        "rate": counts(500, 0),
        "risk": spells(900, 0),
        "panel": stores(60, 5, 0),
    }
    for name, frame in tables.items():
        frame.to_csv(terminal.folder / f"{name}.csv")
    fit = "fit --dose t --outcome y --density normal --resamples 20 --jobs 1"
    commands = [
        f"{fit} shops.csv --covariates x*,region --estimator dr,ipw,unadjusted --by region --policy cap=2006 "
        "--payoff cost=1e7 --contrast 2007,2003 --label outcome=revenue --label outcome_unit=EUR "
        "--register m --out millions",
        f"{fit} shops.csv --covariates x1,region",
        "compare --out compared",
        "promote m",
        "retrain m next.csv --jobs 1 --out refit",
        "diagnose shops.csv --dose t --covariates x* --out design",
        f"{fit} rate.csv --covariates x --exposure years --scale ratio --out rate",
        f"{fit} risk.csv --covariates x --follow-up time --horizon 1,2 --policy shift=-0.3 --out risk",
        f"{fit} panel.csv --covariates x --fixed-effects store,week --out panel",
    ]
    script = f"from doselab.cli import main; assert not any(main(each.split()) for each in {commands!r})"
    terminal.run("python", "-c", script)
    return terminal.folder


@pytest.mark.parametrize("name", PAGES)
def test_the_printed_page_holds_every_table_cell(page, reports, name):
    page.goto((reports / f"{name}.html").as_uri())
    rows = page.evaluate("[...document.querySelectorAll('tr')].map(row => row.textContent)")
    printed = "".join(
        "".join(each.extract_text() for each in PdfReader(BytesIO(page.pdf(format="A4"))).pages).split()
    )
    assert len(rows) > 5
    assert [row for row in rows if "".join(row.split()) not in unicodedata.normalize("NFKC", printed)] == []

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 900})  # A4 less its margins
    edges = page.eval_on_selector_all("td", "cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= 680


@pytest.mark.parametrize("name", PAGES)
def test_on_a_phone_no_text_is_under_10_px_and_the_effects_are_on_screen(page, reports, name):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((reports / f"{name}.html").as_uri())
    sizes = page.evaluate(
        "[...document.querySelectorAll('main *')].map(each => parseFloat(getComputedStyle(each).fontSize))"
    )
    for source, width in page.evaluate("[...document.images].map(image => [image.src, image.width])"):
        drawing = b64decode(source.partition(",")[2]).decode()
        points = float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
        fonts = re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)
        assert len(fonts) == drawing.count("<text")
        sizes += [float(size) * width / points for size in fonts]
    assert min(sizes) >= 10
    rights = page.evaluate(
        "[...document.querySelectorAll('.key')].map(cell => cell.getBoundingClientRect().right)"
    )
    assert max(rights) <= 390 >= page.evaluate("document.documentElement.scrollWidth")


@pytest.mark.parametrize("media, width", [("screen", 390), ("print", 680)])
@pytest.mark.parametrize("name", PAGES)
def test_no_number_or_heading_is_broken_across_lines(page, reports, name, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((reports / f"{name}.html").as_uri())
    broken = page.eval_on_selector_all(
        "th, td:not(.text)",
        r"""cells => cells.flatMap(({firstChild: text}) => [...(text?.data ?? '').matchAll(/\w[\w,.]*/g)]
            .filter(word => {
                const range = new Range();
                range.setStart(text, word.index);
                range.setEnd(text, word.index + word[0].length);
                return range.getClientRects().length > 1;
            }).map(word => word[0]))""",
    )
    assert broken == []


def test_other_covariates_are_shown_side_by_side(page, reports):
    page.goto((reports / "compared/report.html").as_uri())
    first, second = (row.split("\t") for row in page.locator(".variants tbody tr").all_inner_texts())
    assert (first[0], first[3][:6], second[0], second[3]) == ("A: dr", "x0, x2", "B: dr", "nothing")
    assert first[1] != second[1]
    assert "All adjust for x1, region." in page.locator(".variants").inner_text()
    titles = page.locator("h2").all_inner_texts()
    assert len(set(titles)) == len(titles) == 3 and [title[0] for title in titles[1:]] == ["A", "B"]
