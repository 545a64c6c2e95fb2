"""Loops that a compiler can turn into vector instructions, which it cannot do with libm's calls."""

from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnp.base import Floats
from bnp.numerics.compiler import tiny, vectorized

#: Long arrays are worked through so many entries at a time, which stay in the fastest cache.
CHUNK = 512
#: The bytes in a line of that cache. A register that straddles two lines costs two reads.
LINE = 64

single = np.float32


def aligned_rows(rows: int, length: int, dtype: type = np.float64) -> NDArray[Any]:
    """Allocate rows of at least this length, each of which starts on a line of the cache."""
    item = np.dtype(dtype).itemsize
    padded = length + -length % (LINE // item)
    space: NDArray[Any] = np.empty(rows * padded + LINE, dtype)
    start = -space.ctypes.data % LINE // item
    return space[start : start + rows * padded].reshape(rows, padded)


@tiny
def greater(x: float, y: float) -> float:
    """Return the greater number, for a loop that writes it over one of the two.

    Without the added zero, LLVM writes only where that one changes, which is slow on AMD chips.
    """
    return (x if x > y else y) + 0.0


@tiny
def quick_exp(x: float) -> np.float32:
    """Return exp(x) in single precision: 0 below exp(-80), and at most exp(80)."""
    clipped = single(x)
    clipped = clipped if clipped > single(-80) else single(-80)
    clipped = clipped if clipped < single(80) else single(80)
    # Write exp(x) = 2^whole exp(r), with |r| at most log(2) / 2, and expand the second factor.
    whole = np.floor(clipped * single(1 / log(2)) + single(0.5))
    r = clipped - whole * single(log(2))
    series = single(1 / 120) + r * (single(1 / 720) + r * single(1 / 5040))
    series = single(1 / 2) + r * (single(1 / 6) + r * (single(1 / 24) + r * series))
    series = single(1) + r * (single(1) + r * series)
    power = np.int32(np.int32(np.int32(whole) + 127) << 23).view(np.float32)
    return series * power if clipped > single(-80) else single(0)


@vectorized
def exponentiate(logs: Floats, log_units: Floats, out: NDArray[np.float32]) -> None:
    """Write exp(logs - log_units). A loop over singles alone fills a register twice as well."""
    for i in range(out.size):
        out[i] = logs[i] - log_units[i]
    for i in range(out.size):
        out[i] = quick_exp(out[i])


@vectorized
def log_densities(eta: Floats, statistics: Floats, start: int, out: Floats) -> None:
    """Write eta . statistics for the points from `start` on. The first statistic is 1."""
    last = eta.size - 1
    # Each pass takes two statistics, which halves the traffic to memory; an odd one is spare.
    constant = eta[0]
    a = eta[last]
    b = eta[last - 1] if last % 2 == 0 else 0.0
    x = statistics[last, start:]
    y = statistics[max(last - 1, 1), start:]
    for i in range(out.size):
        out[i] = constant + a * x[i] + b * y[i]
    for q in range(1, last - 1, 2):
        a = eta[q]
        b = eta[q + 1]
        x = statistics[q, start:]
        y = statistics[q + 1, start:]
        for i in range(out.size):
            out[i] += a * x[i] + b * y[i]


def _log_product(factors: Floats) -> float:
    """Return the log of a product of factors of at least 1, with one logarithm if it can be."""
    product = 1.0
    for i in range(factors.size):
        product *= factors[i]
    if product < inf:
        return log(product)
    total = 0.0
    product = 1.0
    for i in range(factors.size):
        product *= factors[i]
        if product > 1e150:
            total += log(product)
            product = 1.0
        if total == inf:
            break
    return total + log(product)


log_product = vectorized(_log_product, fastmath={"reassoc"})


def _add_up(terms: Floats) -> float:
    """Return a sum, taken in whatever order is fastest."""
    total = 0.0
    for i in range(terms.size):
        total += terms[i]
    return total


add_up = vectorized(_add_up, fastmath={"reassoc"})
