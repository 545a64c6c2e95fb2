"""Random variates that stay exact, and finite in logarithms, at extreme parameters.

References
----------
Devroye (1986), Non-Uniform Random Variate Generation, sections 7.2 (log-concave densities),
9.3 (gamma) and 10.3 (Poisson).
Marsaglia and Tsang (2000), A simple method for generating gamma variables, ACM Transactions on
Mathematical Software 26.
Robert (1995), Simulation of truncated normal variables, Statistics and Computing 5.
Michael, Schucany and Haas (1976), Generating random variates using transformations with multiple
roots, The American Statistician 30.
"""

from collections.abc import Callable
from math import exp, expm1, log, log1p, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnp.base import Floats
from bnp.numerics.compiler import inline, inner, jit


def log_gamma(shape: Any, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Draw logarithms of Gamma(shape, 1) variables; a zero shape gives minus infinity.

    A Gamma(a) variable is a Gamma(a + 1) one times U^(1 / a). Only the second factor underflows
    at a small a, and its logarithm is an exponential over -a.
    """
    with np.errstate(divide="ignore"):
        larger_shape = np.log(rng.standard_gamma(np.add(shape, 1), size))
        return larger_shape - rng.standard_exponential(size) / shape


@inner
def one_log_gamma(shape: float, rng: np.random.Generator) -> float:
    """Draw the logarithm of one Gamma(shape, 1) variable, as `log_gamma` does, in compiled code."""
    if shape >= 1:
        return log(rng.standard_gamma(shape))
    return log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape


@inner
def _is_accepted(z: float, shape: float, rng: np.random.Generator) -> bool:
    """Test a normal variable, as Marsaglia and Tsang do before they make a gamma one of it."""
    if shape < 1:
        return False
    d = shape - 1 / 3
    t = z / sqrt(9 * d)
    return t > -1 and 3 * d * (log1p(t) - t + t * t / 2 - t**3 / 3) > -rng.standard_exponential()


@inner
def normal_to_log_gamma(z: float, shape: float, rng: np.random.Generator) -> float:
    """Turn a standard normal variable into the log of a gamma one, which mostly grows with it.

    It is a rejection sampler whose first trial is z, so it needs no quantile to be exact.
    """
    if not _is_accepted(z, shape, rng):
        return one_log_gamma(shape, rng)
    d = shape - 1 / 3
    return log(d) + 3 * log1p(z / sqrt(9 * d))


@inner
def log_gamma_to_normal(log_x: float, shape: float, rng: np.random.Generator) -> float:
    """Draw the first trial of `normal_to_log_gamma`, given its result.

    Whether that trial failed is independent of the result, so a new trial decides it.
    """
    z = rng.standard_normal()
    if not _is_accepted(z, shape, rng):
        return z
    d = shape - 1 / 3
    return sqrt(9 * d) * expm1((log_x - log(d)) / 3)


@inner
def overshoot(z: float, by: float, rng: np.random.Generator) -> float:
    """Draw a standard normal variable whose correlation with z is minus `by`."""
    return sqrt(1 - by * by) * rng.standard_normal() - by * z


@inner
def truncated_normal(low: float, high: float, rng: np.random.Generator) -> float:
    """Draw a standard normal variable between two ends, by rejection (Robert, 1995).

    The proposal is uniform on a short interval, exponential in a tail, and otherwise normal.
    """
    sign = 1.0
    if low + high < 0:
        sign = -1.0
        low, high = -high, -low
    nearest = max(low, 0.0)
    short = (high - low) * (high + 1) < 3
    rate = (low + sqrt(low * low + 4)) / 2 if not short else 0.0
    while True:
        if short:
            x = low + (high - low) * rng.random()
            fall = (x - nearest) * (x + nearest) / 2
        elif low > 0:
            excess = rng.standard_exponential() / rate
            x = low + excess
            fall = (excess - 1 / rate) ** 2 / 2
        else:
            x = rng.standard_normal()
            fall = 0.0
        if not (x < low or x > high or fall > rng.standard_exponential()):
            return sign * x


def log_inverse_gaussian(
    log_a: ArrayLike, size: tuple[int, ...], rng: np.random.Generator
) -> Floats:
    """Draw logarithms of IG(a, 1) variables, by the method of Michael, Schucany and Haas.

    (X - a)^2 / X is a chi-square, so X is one of two roots. Their product is a^2, which gives the
    small root from the large one; the usual formula for it cancels.
    """
    a = np.exp(log_a)
    chi_square = rng.standard_normal(size) ** 2
    large = a + chi_square / 2 + np.sqrt(chi_square * (chi_square + 4 * a)) / 2
    log_large = np.log(large)
    takes_small = rng.random(size) * (a + large) < large
    return np.where(takes_small, np.multiply(2, log_a) - log_large, log_large)


@jit
def poisson(mean: float, rng: np.random.Generator) -> float:
    """Draw a Poisson count, of any mean.

    NumPy's acceptance test rounds badly at a huge mean. So first draw the time of an arrival that
    comes 12 standard deviations early, and count only in the time that is left.
    """
    count = 0.0
    while mean > 1e7:
        arrivals = np.floor(mean - 12 * sqrt(mean))
        count += arrivals
        mean -= rng.standard_gamma(arrivals)
    return count + rng.poisson(mean)


@inline
def _reach(f: Callable[..., float], args: Any, mode: float, top: float, step: float) -> float:
    """Halve or double a signed step from the mode, until f falls over it by about 1."""
    while top - f(mode + step, args) > 3:
        step /= 2
    while top - f(mode + step, args) < 0.5:
        step *= 2
    return step


@inline
def log_concave(
    f: Callable[..., float], args: Any, mode: float, scale: float, rng: np.random.Generator
) -> float:
    """Draw from the density exp(f(x, args)), for a concave f, by rejection.

    The envelope is flat from mode - left to mode + right. Outside it follows the chords from the
    mode, under which a concave function stays. `scale` is a first guess of the spread: it changes
    the cost, not the law.
    """
    top = f(mode, args)
    left = -_reach(f, args, mode, top, -scale)
    right = _reach(f, args, mode, top, scale)
    left_drop = top - f(mode - left, args)
    right_drop = top - f(mode + right, args)
    left_tail = left * exp(-left_drop) / left_drop
    right_tail = right * exp(-right_drop) / right_drop
    while True:
        # Lay the areas end to end: the flat top, then the right tail, then the left one.
        x = rng.random() * (left + right + left_tail + right_tail) - left
        fall = 0.0
        if x >= right + right_tail:
            fall = left_drop + rng.standard_exponential()
            x = -left * fall / left_drop
        elif x > right:
            fall = right_drop + rng.standard_exponential()
            x = right * fall / right_drop
        if top - fall + log(rng.random()) < f(mode + x, args):
            return mode + x
