"""Each question's time, and a served row's: python -m benchmarks.decisions.speed [ROWS ...]."""

import logging
import sys
from collections.abc import Callable
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from mlflow import pyfunc

from benchmarks.decisions.questions import fit
from benchmarks.decisions.rows import DESIGNS

DESIGN = DESIGNS["hotel_rates"]


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


def measure(rows: int) -> dict[str, str]:
    frame, million, models = DESIGN.draw(0, rows), DESIGN.draw(1, 10**6), []
    whole = seconds(lambda: models.append(fit(frame)))
    [model], (low, high), thousand = models, frame.dose.quantile([0.2, 0.8]), frame.head(1000)
    questions = {
        "a ratio": lambda: model.contrast(high, low, "ratio"),
        "the best dose": lambda: model.best_dose(*DESIGN.payoff),
        "four groups, with their test": lambda: model.curve(by=DESIGN.by),
        "another population": lambda: model.for_population(frame[frame[DESIGN.by] == "resort"]),
        "the rows' model, built once": lambda: model.predict(frame.head(1), low),
        "a cap": lambda: model.policy(cap=high),
        "1,000 rows at two doses": lambda: model.predict(thousand, [low, high]),
        "whether personalising wins": lambda: model.personalising_gain(*DESIGN.payoff),
    }
    found = {"the fit": f"{whole:.2g} s"} | {
        name: f"{seconds(ask) / whole:.0%}" for name, ask in questions.items()
    }
    for name, budget in (
        ("a million rows recommended", None),
        ("the same, under a budget", 10**6 * (low + high) / 2.5),
    ):
        found[name] = (
            f"{seconds(lambda budget=budget: model.recommend(million, *DESIGN.payoff, budget)):.2g} s"
        )
    with TemporaryDirectory() as folder:
        model.save(folder)
        served, row = pyfunc.load_model(folder), frame.head(1)
        for name, params in (("one row served", None), ("one row recommended", {"recommend": True})):
            times = [seconds(lambda params=params: served.predict(row, params)) for _ in range(200)]
            found[name] = f"{1000 * median(times):.2g} ms"
    return found


if __name__ == "__main__":
    logging.getLogger("doselab").setLevel(logging.ERROR)
    fit(DESIGN.draw(0, 500)).predict(DESIGN.draw(0, 1), 100)  # the imports
    columns = [measure(int(rows)) for rows in sys.argv[1:] or (3000, 100_000)]
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
