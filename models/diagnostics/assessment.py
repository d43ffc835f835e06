"""What the diagnostics find, in a form that a run can store."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from doselab.models.errors import DoselabError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Concern:
    """Something that could make the curve wrong. A blocking one stops a promotion."""

    code: str
    message: str
    blocking: bool = False


def is_blocked(concerns: Iterable[Concern]) -> bool:
    return any(concern.blocking for concern in concerns)


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """Summaries only: nothing here belongs to a single row of the data."""

    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]
    concerns: list[Concern]
    block_losses: tuple[float, ...] = ()  # their mean is `curve_risk`; none at the design stage
    scorer: str = ""

    def __repr__(self) -> str:
        lines = [f"{name:<26}{value:.4g}" for name, value in self.metrics.items()]
        lines += [f"Tables: {', '.join(self.tables)}", *(f"- {each.message}" for each in self.concerns)]
        return "\n".join(lines)

    def to_state(self) -> dict[str, Any]:
        """Plain values for JSON, which `from_state` reads back exactly."""
        return {
            "format_version": FORMAT_VERSION,
            "metrics": self.metrics,
            "tables": {name: table.to_dict("list") for name, table in self.tables.items()},
            "concerns": [asdict(concern) for concern in self.concerns],
            "block_losses": list(self.block_losses),
            "scorer": self.scorer,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if (version := state.get("format_version")) != FORMAT_VERSION:
            raise DoselabError(
                f"These diagnostics have format {version}; this doselab reads {FORMAT_VERSION}. Upgrade it."
            )
        return cls(
            metrics=dict(state["metrics"]),
            tables={name: pd.DataFrame(columns) for name, columns in state["tables"].items()},
            concerns=[Concern(**concern) for concern in state["concerns"]],
            block_losses=tuple(state["block_losses"]),
            scorer=state["scorer"],
        )
