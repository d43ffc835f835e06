"""The compiled sums over pairs of rows.

Each call serves one block of query rows, a row to a SIMD lane, while the reference rows stream past.
No sum crosses lanes, so a row's result depends on neither its companions nor the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from doselab.models.arrays import Floats, Ints

LANES = 256
TILE = 512  # references summed in float32 before the sum moves to float64
GROUP = 4  # references whose slopes are added in one pass over the sums, which outgrow the cache
FAR = 1e6  # coordinates are clipped here, and atoms are coded as doses beyond it
GAUSSIAN_REACH = 80.0  # float32 underflows soon after exp(-80)

ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-10)
compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")


class Points(NamedTuple):
    """Rows in kernel coordinates."""

    covariates: Floats  # (rows, covariates) float32
    dose: Floats  # (rows,) float32
    weights: Floats  # (rows,) float32
    clusters: Ints  # (rows,) int32; a query skips the references with its own code

    def take(self, rows: Ints) -> "Points":
        return Points(self.covariates[rows], self.dose[rows], self.weights[rows], self.clusters[rows])


class ProductKernel(NamedTuple):
    """Each factor is exp(-u) or max(1 - u, 0), with u = sharpness × min(gap², cap)."""

    gaussian: bool
    sharpness: Floats  # (covariates,) float32; 0 smooths it away
    caps: Floats  # (covariates,) float32; 1 for a category, so that all other levels are equally far
    dose_sharpness: np.float32
    mirrors: Floats  # (images, 2) float32: sign and shift of a dose and of its reflections in the bounds
    tie: np.float32  # references this near a query's dose are skipped; negative keeps them all


@inlined
def _exp_minus(u: np.float32) -> np.float32:
    """exp(-u) to float32 precision. The library's own exp would keep a loop from vectorising."""
    power = min(u, np.float32(GAUSSIAN_REACH)) * np.float32(-1.4426950408889634)
    whole = np.rint(power)
    r = (power - whole) * np.float32(0.6931471805599453)
    tail = np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    series = ONE + r * (ONE + r * (np.float32(1 / 2) + r * (np.float32(1 / 6) + r * tail)))
    value: np.float32 = series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return value if u < np.float32(GAUSSIAN_REACH) else ZERO


@inlined
def _reach(kernel: ProductKernel) -> np.float32:
    return np.float32(GAUSSIAN_REACH * 1.001 if kernel.gaussian else 1.001)


@inlined
def _columns_and_box(block: Points) -> tuple[Floats, Floats, Floats]:
    """The block's covariates as (covariates, LANES), and the box around them."""
    columns = np.ascontiguousarray(block.covariates.T)
    low, high = np.empty(len(columns), np.float32), np.empty(len(columns), np.float32)
    for c in range(len(columns)):
        low[c], high[c] = columns[c].min(), columns[c].max()
    return columns, low, high


@inlined
def _out_of_reach(x: Floats, j: int, low: Floats, high: Floats, kernel: ProductKernel) -> bool:
    farthest = ZERO
    for c in range(len(low)):
        gap = max(low[c] - x[j, c], x[j, c] - high[c], ZERO)
        farthest = max(farthest, kernel.sharpness[c] * min(gap * gap, kernel.caps[c]))
    return bool(farthest > _reach(kernel))


@inlined
def _multiply_by_kernel(
    k: Floats, columns: Floats, x: Floats, j: int, kernel: ProductKernel, work: Floats
) -> None:
    if kernel.gaussian:
        for i in range(LANES):
            work[i] = ZERO
    for c in range(len(columns)):
        a, cap, centre = kernel.sharpness[c], kernel.caps[c], x[j, c]
        if a == ZERO:
            continue
        if kernel.gaussian:
            for i in range(LANES):
                gap = columns[c, i] - centre
                work[i] += a * min(gap * gap, cap)
        else:
            for i in range(LANES):
                gap = columns[c, i] - centre
                k[i] *= max(ONE - a * min(gap * gap, cap), ZERO)
    if kernel.gaussian:
        for i in range(LANES):
            k[i] *= _exp_minus(work[i])


@inlined
def _dose_kernel(
    doses: Floats, centre: np.float32, low: np.float32, high: np.float32, kernel: ProductKernel, out: Floats
) -> None:
    """Put the kernel at `doses` in out[0], and its derivative by log sharpness in out[1]."""
    for i in range(len(doses)):
        out[0, i], out[1, i] = ONE if centre > FAR and doses[i] == centre else ZERO, ZERO
    a = kernel.dose_sharpness
    for m in range(0 if centre > FAR else len(kernel.mirrors)):
        image = kernel.mirrors[m, 0] * centre + kernel.mirrors[m, 1]
        nearest = max(low - image, image - high, ZERO)
        if a * nearest * nearest > _reach(kernel):
            continue
        if kernel.gaussian:
            for i in range(len(doses)):
                u = a * (doses[i] - image) * (doses[i] - image)
                value = _exp_minus(u)
                out[0, i] += value
                out[1, i] -= u * value
        else:
            for i in range(len(doses)):
                u = a * (doses[i] - image) * (doses[i] - image)
                out[0, i] += max(ONE - u, ZERO)
                out[1, i] -= u if u < ONE else ZERO


@inlined
def _move(partial: Floats, sums: Floats) -> None:
    for term in range(len(sums)):
        for i in range(LANES):
            sums[term, i] += partial[term, i]
            partial[term, i] = ZERO


@inlined
def _square(gap: np.float32, cap: np.float32) -> np.float32:
    return min(gap * gap, cap)


@inlined
def _add_slopes(
    partial: Floats, k: Floats, kl: Floats, places: Ints, columns: Floats, x: Floats, kernel: ProductKernel
) -> None:
    """`k` and `kl` are (GROUP, LANES). The references in `places` are spelt out so that lanes vectorise."""
    for c in range(len(columns)):
        a, cap = kernel.sharpness[c], kernel.caps[c]
        x0, x1, x2, x3 = x[places[0], c], x[places[1], c], x[places[2], c], x[places[3], c]
        compact, of_k, of_kl = not kernel.gaussian and a != ZERO, 3 + 2 * c, 4 + 2 * c
        for i in range(LANES):
            own = columns[c, i]
            r0, r1 = _square(own - x0, cap), _square(own - x1, cap)
            r2, r3 = _square(own - x2, cap), _square(own - x3, cap)
            if compact:
                r0, r1 = r0 / max(ONE - a * r0, TINY), r1 / max(ONE - a * r1, TINY)
                r2, r3 = r2 / max(ONE - a * r2, TINY), r3 / max(ONE - a * r3, TINY)
            partial[of_k, i] += k[0, i] * r0 + k[1, i] * r1 + k[2, i] * r2 + k[3, i] * r3
            partial[of_kl, i] += kl[0, i] * r0 + kl[1, i] * r1 + kl[2, i] * r2 + kl[3, i] * r3


@compiled
def pair_sums(block: Points, references: Points, kernel: ProductKernel, slopes: bool) -> Floats:
    """(3, LANES): ΣK, ΣKL and ∂ΣKL/∂log dose sharpness, for the covariate kernel K and dose kernel L.

    With `slopes`, (3 + 2·covariates, LANES): -∂ΣK and -∂ΣKL by each sharpness follow.
    """
    columns, low, high = _columns_and_box(block)
    x, doses, own = references.covariates, block.dose, block.clusters
    first, last = doses.min(), doses.max()
    sums = np.zeros((3 + 2 * len(columns) * slopes, LANES))
    partial = np.zeros(sums.shape, np.float32)
    k, kl, dose = np.empty(LANES, np.float32), np.empty(LANES, np.float32), np.empty((2, LANES), np.float32)
    held_k, held_kl = np.empty((GROUP, LANES), np.float32), np.empty((GROUP, LANES), np.float32)
    places, count = np.zeros(GROUP, np.intp), 0
    for j in range(len(x)):
        if j % TILE == 0:
            _move(partial, sums)
        if _out_of_reach(x, j, low, high, kernel):
            continue
        t, weight, cluster = references.dose[j], references.weights[j], references.clusters[j]
        tie = kernel.tie if t <= FAR else -ONE
        for i in range(LANES):
            k[i] = weight if (own[i] != cluster) & (abs(doses[i] - t) > tie) else ZERO
        _multiply_by_kernel(k, columns, x, j, kernel, kl)
        _dose_kernel(doses, t, first, last, kernel, dose)
        for i in range(LANES):
            kl[i] = k[i] * dose[0, i]
        for i in range(LANES):
            partial[0, i] += k[i]
            partial[1, i] += kl[i]
            partial[2, i] += k[i] * dose[1, i]
        if slopes:
            for i in range(LANES):
                held_k[count, i], held_kl[count, i] = k[i], kl[i]
            places[count] = j
            count += 1
            if count == GROUP:
                _add_slopes(partial, held_k, held_kl, places, columns, x, kernel)
                count = 0
    if count:
        held_k[count:], held_kl[count:] = ZERO, ZERO
        _add_slopes(partial, held_k, held_kl, places, columns, x, kernel)
    _move(partial, sums)
    return sums


@compiled
def grid_sums(block: Points, references: Points, kernel: ProductKernel, doses: Floats) -> Floats:
    """(1 + doses, LANES): ΣK, then ΣKL at each of `doses`. References come sorted by dose."""
    columns, low, high = _columns_and_box(block)
    x, own = references.covariates, block.clusters
    sums = np.zeros((1 + len(doses), LANES))
    partial = np.zeros(sums.shape, np.float32)
    k, work, run = np.empty(LANES, np.float32), np.empty(LANES, np.float32), np.zeros(LANES, np.float32)
    dose = np.empty((2, len(doses)), np.float32)
    first, last, pending = doses.min(), doses.max(), False
    for j in range(len(x)):
        if not _out_of_reach(x, j, low, high, kernel):
            weight, cluster = references.weights[j], references.clusters[j]
            for i in range(LANES):
                k[i] = weight if own[i] != cluster else ZERO
            _multiply_by_kernel(k, columns, x, j, kernel, work)
            for i in range(LANES):
                run[i] += k[i]
            pending = True
        # A run of tied references is spread over the doses once.
        tile_ends = (j + 1) % TILE == 0 or j + 1 == len(x)
        if pending and (tile_ends or references.dose[j + 1] != references.dose[j]):
            _dose_kernel(doses, references.dose[j], first, last, kernel, dose)
            for d in range(len(doses)):
                value = dose[0, d]
                if value > ZERO:
                    for i in range(LANES):
                        partial[d + 1, i] += value * run[i]
            for i in range(LANES):
                partial[0, i] += run[i]
                run[i] = ZERO
            pending = False
        if tile_ends:
            _move(partial, sums)
    return sums
