"""The normal-inverse-Wishart base measure, compiled.

Under it, cov ~ InvWishart(df, df W) and mean ~ Normal(m0, cov / k0), so that W is a typical
covariance of a cluster. It acts like k0 earlier points at m0, whose scatter is df W; adding their
sums of statistics to a cluster's gives the posterior's.

The constants are, in order: d; k0, df, m0 and W, which are the hyperparameters; what `refresh`
derives from them; whatever else the kernel needs; and, from the end backwards, the marginal
likelihood's term for each size of cluster, which is NaN until it is first needed.

References
----------
Gelman et al. (2013), Bayesian Data Analysis, third edition, section 3.6.
"""

from math import exp, isnan, log, log1p, sqrt

import numpy as np

from bnp.base import Floats
from bnp.numerics.compiler import allocating, inline, inner, tiny, uint32, vectorized
from bnp.numerics.packed import bartlett_column, factor, packed
from bnp.numerics.scalars import log_rising
from bnp.numerics.variates import log_gamma_to_normal, normal_to_log_gamma

DIMENSION, MOST_POINTS, LOG_DET, K0, DF, M0 = range(6)
#: Where the prior's sums and its pivot lie when d = 1.
_LINE_SUMS, _LINE_PIVOT = M0 + 2, M0 + 5


@inline
def centre(constants: Floats, d: int) -> Floats:
    """Return m0."""
    return constants[M0 : M0 + d]


@inline
def typical(constants: Floats, d: int) -> Floats:
    """Return W."""
    return constants[M0 + d : M0 + d + packed(d, 0)]


@inline
def _prior_sums(constants: Floats, d: int) -> Floats:
    start = M0 + d + packed(d, 0)
    return constants[start : start + packed(d + 1, 0)]


@inline
def least_pivots(constants: Floats, d: int) -> Floats:
    """Return the pivots of df W, below which those of a posterior's scale cannot lie."""
    start = M0 + d + packed(d, 0) + packed(d + 1, 0)
    return constants[start : start + d]


@inline
def extras(constants: Floats, d: int) -> Floats:
    """Return the constants from the kernel's own on."""
    return constants[M0 + 2 * d + packed(d, 0) + packed(d + 1, 0) :]


def count_hyperparameters(d: int) -> int:
    """Count the constants up to the end of W."""
    return M0 + d + d * (d + 1) // 2


def lay_out(n: int, m0: Floats, k0: float, df: float, w: Floats, own: Floats) -> Floats:
    """Arrange the constants for clusters of up to n points, which `refresh` must then complete."""
    d = m0.size
    derived = np.zeros((d + 1) * (d + 2) // 2 + d)
    return np.concatenate(
        [[d, n, 0, k0, df], m0, w[np.tril_indices(d)], derived, own, np.zeros(n + 1)]
    )


@vectorized
def _forget(size_terms: Floats) -> None:
    for m in range(size_terms.size):
        size_terms[m] = np.nan


@inner
def refresh(constants: Floats) -> None:
    """Derive the prior's sums of statistics, and forget the terms for each size."""
    d = int(constants[DIMENSION])
    k0 = constants[K0]
    m0 = centre(constants, d)
    w = typical(constants, d)
    sums = _prior_sums(constants, d)
    pivots = least_pivots(constants, d)
    scale = sums[1 + d :]
    for q in range(w.size):
        scale[q] = constants[DF] * w[q]
    for i in range(d):
        pivots[i] = 1e-15 * scale[packed(i, i)]
    constants[LOG_DET] = factor(scale, pivots)
    sums[0] = k0
    for i in range(d):
        pivots[i] = scale[packed(i, i)]
        sums[1 + i] = k0 * m0[i]
        for j in range(i + 1):
            scale[packed(i, j)] = constants[DF] * w[packed(i, j)] + k0 * m0[i] * m0[j]
    _forget(constants[constants.size - 1 - int(constants[MOST_POINTS]) :])


@inner
def to_posterior(constants: Floats, sums: Floats) -> float:
    """Turn a cluster's sums into the posterior's k, k times its mean, and its factored scale.

    Returns the log determinant of that scale.
    """
    d = int(constants[DIMENSION])
    prior = _prior_sums(constants, d)
    for q in range(sums.size):
        sums[q] += prior[q]
    scale = sums[1 + d :]
    for i in range(d):
        mean = sums[1 + i] / sums[0]
        for j in range(i + 1):
            scale[packed(i, j)] -= mean * sums[1 + j]
    return factor(scale, least_pivots(constants, d))


@inner
def size_term(constants: Floats, m: float) -> float:
    """Return the part of a log marginal likelihood that depends on the size m alone."""
    d = int(constants[DIMENSION])
    df = constants[DF]
    term = df / 2 * constants[LOG_DET] + d / 2 * (m * log(2) - log1p(m / constants[K0]))
    for j in range(d):
        term += log_rising((df - j) / 2, m / 2)
    return term


@tiny
def _line_scale(constants: Floats, sums: Floats) -> float:
    """Return the posterior's scale on the line, where there is nothing to factor."""
    k = sums[0] + constants[_LINE_SUMS]
    total = sums[1] + constants[_LINE_SUMS + 1]
    scale = sums[2] + constants[_LINE_SUMS + 2] - total * total / k
    return max(scale, constants[_LINE_PIVOT])


@tiny
def log_marginal(constants: Floats, sums: Floats) -> float:
    """Return a cluster's log marginal likelihood."""
    m = sums[0]
    place = uint32(constants.size - 1 - int(m))
    if isnan(constants[place]):
        constants[place] = size_term(constants, m)
    log_det = log(_line_scale(constants, sums)) if sums.size == 3 else to_posterior(constants, sums)
    return constants[place] - (constants[DF] + m) / 2 * log_det


@allocating
def draw_in_space(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
    """Draw a component, with its precision P as a sum of r r' over d columns r.

    Given P, the projections r' mean of the mean on those columns are independent normals.
    """
    d = int(constants[DIMENSION])
    r = np.empty(d)
    df = constants[DF] + sums[0]
    log_det = to_posterior(constants, sums)
    k = sums[0]
    for q in range(eta.size):
        eta[q] = 0.0
    eta[0] = -log_det / 2
    for c in range(d):
        chi_squared = bartlett_column(sums[1 + d :], df, c, rng, r)
        projection = rng.standard_normal() / sqrt(k)
        for i in range(d):
            projection += r[i] * sums[1 + i] / k
        eta[0] += (log(chi_squared) - projection**2) / 2
        for i in range(d):
            eta[1 + i] += projection * r[i]
            for j in range(i):
                eta[1 + d + packed(i, j)] -= r[i] * r[j]
            eta[1 + d + packed(i, i)] -= r[i] * r[i] / 2


@inner
def from_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
    """On the line, turn the noise for the mean and that for the precision into a component."""
    k = sums[0] + constants[_LINE_SUMS]
    log_gamma = normal_to_log_gamma(eta[2], (constants[DF] + sums[0]) / 2, rng)
    precision = max(2 * exp(log_gamma) / _line_scale(constants, sums), 1e-300)
    mean = (sums[1] + constants[_LINE_SUMS + 1]) / k + eta[1] / sqrt(k * precision)
    eta[0] = (log(precision) - precision * mean * mean) / 2
    eta[1] = precision * mean
    eta[2] = -precision / 2


@inner
def to_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
    """Undo `from_noise`."""
    k = sums[0] + constants[_LINE_SUMS]
    precision = -2 * eta[2]
    log_gamma = log(precision * _line_scale(constants, sums) / 2)
    deviation = eta[1] / precision - (sums[1] + constants[_LINE_SUMS + 1]) / k
    eta[1] = deviation * sqrt(k * precision)
    eta[2] = log_gamma_to_normal(log_gamma, (constants[DF] + sums[0]) / 2, rng)


@inner
def draw(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
    """Draw a component from the posterior given a cluster."""
    if sums.size > 3:
        draw_in_space(constants, sums, rng, eta)
        return
    eta[1] = rng.standard_normal()
    eta[2] = rng.standard_normal()
    from_noise(constants, sums, rng, eta)
