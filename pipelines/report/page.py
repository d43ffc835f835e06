"""The templates' environment. Everything is escaped, so column names and values stay text."""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from doselab.models.diagnostics.balance import BALANCED, is_unbalanced
from doselab.models.estimands.curve import LOW_OVERLAP, Curve
from doselab.pipelines.report.wording import capital, covariate_label, dose_number, fixed, number, score_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def picture(curves: Curve | dict[str, Curve]) -> str:
    """A plot as the source of an `img`."""
    from doselab.pipelines.report.plots import plot_curve, plot_curves

    return image_source(plot_curve(curves) if isinstance(curves, Curve) else plot_curves(curves))


def image_source(figure: "Figure") -> str:
    from doselab.pipelines.report.drawing import for_page, saved

    return f"data:image/svg+xml;base64,{b64encode(saved(for_page(figure), 'svg')).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "capital": capital,
        "fixed": fixed,
        "score": score_text,
        "dose": dose_number,
        "percent": lambda share, decimals=0: f"{share:.{decimals}%}",
        "records": lambda table: table.to_dict("records"),
    }
    environment.globals |= {
        "covariate_label": covariate_label,
        "LOW_OVERLAP": LOW_OVERLAP,
        "BALANCED": BALANCED,
        "is_unbalanced": is_unbalanced,
    }
    return environment
