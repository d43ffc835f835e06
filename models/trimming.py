"""Optional removal of rows by dose or by GPS. It changes the population that the curve describes."""

from doselab.models.options import Options


class Trim(Options):
    """Percentile ranges of the rows to keep."""

    dose: tuple[float, float] | None = None
    gps: tuple[float, float] | None = None
