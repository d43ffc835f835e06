"""The columns that say when, or among how many, the outcome's events were counted."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.validation.cells import Cells, counted
from doselab.models.errors import InputError

LEAST_REACHING, LEAST_REACHING_SHARE = 10, 0.05  # of the rows without the event by the horizon


def check_counts(events: Cells, counts: Floats, exposures: Cells, exposure: Floats) -> list[str]:
    """Returns notes."""
    events.refuse(counts < 0, "With an exposure the outcome counts events, and cannot be negative.")
    exposures.refuse(exposure < 0, "An exposure cannot be negative. Correct it, or drop the row.")
    exposures.refuse(
        (exposure == 0) & (counts > 0),
        f"An exposure of zero cannot have events, yet {events.name!r} counts some. Correct either.",
    )
    note = (
        f"{events.name!r} is not in whole numbers. It is divided by {exposures.name!r}, so it must be a "
        "count or a total, and not yet a rate."
    )
    return [note] if (counts % 1 > 0).any() else []


def check_times(events: Cells, flags: Floats, follow_up: Cells, times: Floats) -> None:
    follow_up.refuse(times < 0, "A time to the event or to censoring cannot be negative. Correct it.")
    events.refuse(
        ~np.isin(flags, (0, 1)) & ~np.isnan(flags),
        f"With `follow_up` the outcome flags the event: 1 or yes if it came at {follow_up.name!r}, and 0 or "
        "no if the row was censored then. Recode it.",
    )


def check_horizons(name: str, flags: Floats, times: Floats, horizons: tuple[float, ...]) -> None:
    """Beyond the follow-up a risk is the model's guess, and before the first event there is none to show."""
    if not flags[times <= horizons[0]].any():
        first = f"The first comes at {times[flags == 1].min():g}." if flags.any() else "No row has one."
        raise InputError(f"No event comes by the horizon {horizons[0]:g} of {name!r}. {first}")
    ordered, event_times = np.sort(times), np.sort(times[flags == 1])

    def reaching(at: Floats) -> Floats:
        return np.asarray(len(times) - np.searchsorted(ordered, at), float)

    def needed(at: Floats) -> Floats:
        spared = len(times) - np.searchsorted(event_times, at)
        return np.asarray(np.maximum(LEAST_REACHING_SHARE * spared, LEAST_REACHING))

    if reaching(last := np.array(horizons[-1])) < needed(last):
        latest = ordered[reaching(ordered) >= needed(ordered)].max()
        raise InputError(
            f"Hardly anyone reaches the horizon {horizons[-1]:g}: {name!r} is that long in "
            f"{counted(int(reaching(last)), 'row')} of {len(times):,}. Choose a horizon up to {latest:.6g}."
        )
