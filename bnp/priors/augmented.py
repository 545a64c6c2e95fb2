"""A prior as a sampler needs it: an urn, in which each cluster carries the size of its atom.

Every prior here can be augmented with a jump J_j for each of its k clusters, and perhaps a latent
variable, so that a partition with sizes n_j and its jumps have the joint density

    v(k) prod_j J_j^(n_j - sigma - 1) exp(-J_j) r(J_j) / Gamma(1 - sigma).                   (1)

Under a prior of Gibbs type, v(k) = V(n, k) and r = 1: integrating the jumps out gives back the
product of the (1 - sigma)_(n_j - 1). Under a normalized random measure, J_j is U_n times the atom's
own jump, and r says how far the Levy density departs from a power law.

So a point joins cluster j with the weight J_j, and opens another with the weight v(k + 1) / v(k).
No step but the update of U_n needs an integral.

References
----------
James, Lijoi and Prünster (2009); Favaro and Teh (2013).
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import exp, inf, lgamma, log
from typing import NamedTuple

import numpy as np

from bnp.base import Floats, Ints
from bnp.numerics import integrate
from bnp.numerics.compiler import jit, lean
from bnp.numerics.scalars import softplus
from bnp.numerics.tabulate import Table, height
from bnp.numerics.variates import (
    log_gamma_to_normal,
    normal_to_log_gamma,
    one_log_gamma,
    overshoot,
)
from bnp.priors import weights

#: The places in an urn's `numbers`. Those from REST on never change, and are the family's own.
SIGMA, THETA, LATENT, SIZE, REST = range(5)


def no_term(numbers: Floats, x: float) -> float:
    """Add nothing to the log density."""
    return 0.0


def gamma_jump(
    numbers: Floats, size: float, log_jump: float, by: float, rng: np.random.Generator
) -> float:
    """Redraw log J given a cluster's size, when r = 1."""
    shape = size - numbers[SIGMA]
    z = log_gamma_to_normal(log_jump, shape, rng)
    return normal_to_log_gamma(overshoot(z, by, rng), shape, rng)


@dataclass(frozen=True)
class Urn:
    """What a mixture's sampler asks of a prior. numba compiles the functions.

    Attributes
    ----------
    numbers : array
        Sigma, theta, the latent variable and n, then whatever else the functions need.
    log_opening : callable
        ``(numbers, k)`` gives the log weight of opening cluster k + 1, log(v(k + 1) / v(k)).
    log_density : callable
        ``(numbers, k)`` gives log v(k), up to terms that are free of whatever is sampled.
    log_departure : callable
        ``(numbers, log_jump)`` gives log r(J).
    redraw_jump : callable
        ``(numbers, size, log_jump, by, rng)`` returns another log J, and keeps its law given the
        size. It may aim at the correlation ``-by`` with the old one.
    domains : dict
        For "sigma" or "theta", if it can be learned, the ends of its domain.
    latent_width : float
        About the spread of the latent variable, or 0 if there is none.
    period : int
        The number of iterations between updates of these variables.
    """

    numbers: Floats
    log_opening: Callable[..., float]
    log_density: Callable[..., float] = no_term
    log_departure: Callable[..., float] = no_term
    redraw_jump: Callable[..., float] = gamma_jump
    domains: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    latent_width: float = 0.0
    period: int = 1


class UrnDraws(NamedTuple):
    """States of an urn with n points, one in each place of the arrays."""

    n: int
    k: Ints
    log_seen: Floats  # the log of the sum of the clusters' jumps
    sigma: Floats
    theta: Floats
    latent: Floats


def alike(*columns: np.ndarray) -> Iterator[Ints]:
    """Yield the places of each group of draws that agree in all these columns."""
    groups = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
    yield from np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


# Any Gibbs weights: the ratios V(n, k + 1) / V(n, k) are listed.


def _listed_opening(numbers: Floats, k: float) -> float:
    return numbers[REST + int(k)]


def listed_urn(sigma: float, ratios: Floats) -> Urn:
    """Build the urn whose ratios of weights are given for k = 1, ..., n - 1."""
    with np.errstate(divide="ignore"):
        log_openings = np.log(np.concatenate([[1], ratios, [0]]))
    return Urn(np.concatenate([[sigma, 0, 0, ratios.size + 1], log_openings]), _listed_opening)


# The Pitman-Yor process.


def _pitman_yor_opening(numbers: Floats, k: float) -> float:
    return log(numbers[THETA] + k * numbers[SIGMA]) if k else 0.0


def _pitman_yor_density(numbers: Floats, k: float) -> float:
    return weights.pitman_yor(numbers[SIGMA], numbers[THETA], numbers[SIZE], k)


def pitman_yor_urn(sigma: float, theta: float, n: int, domains: Mapping) -> Urn:
    """Build the urn of a Pitman-Yor process with sigma at least 0."""
    numbers = np.array([sigma, theta, 0, n], dtype=float)
    return Urn(numbers, _pitman_yor_opening, _pitman_yor_density, domains=domains)


# The normalized generalized gamma. Its latent variable is log x, where x = psi(U_n).


@lean
def _ngg_b(numbers: Floats) -> float:
    tau = numbers[REST]
    return numbers[THETA] * tau ** numbers[SIGMA] if tau else 0.0


def _ngg_opening(numbers: Floats, k: float) -> float:
    return log(_ngg_b(numbers) + numbers[SIGMA] * exp(numbers[LATENT]))


def _ngg_density(numbers: Floats, k: float) -> float:
    log_x = numbers[LATENT]
    law = numbers[SIGMA], _ngg_b(numbers), numbers[SIZE], k
    return log_x + weights.log_latent(exp(log_x), law)


def ngg_urn(sigma: float, theta: float, tau: float, n: int, domains: Mapping) -> Urn:
    """Build the urn of a normalized generalized gamma process."""
    numbers = np.array([sigma, theta, 1, n, tau], dtype=float)
    return Urn(numbers, _ngg_opening, _ngg_density, domains=domains, latent_width=1.0)


# Any Levy density. The latent variable is log U_n, and sigma is the density's index at 0.

_PIECES, _LEFT_RATE, _RIGHT_RATE, _LOG_UPPER, _BREAKS = range(REST, REST + 5)


@jit
def _levy_table(numbers: Floats) -> Table:
    pieces = int(numbers[_PIECES])
    end = _BREAKS + pieces + 1
    coefficients = numbers[end:].reshape(pieces, -1)
    rates = numbers[_LEFT_RATE], numbers[_RIGHT_RATE]
    return Table(numbers[_BREAKS:end], coefficients, rates[0], rates[1], numbers[_LOG_UPPER])


def _levy_opening(numbers: Floats, k: float) -> float:
    return log(numbers[THETA]) + numbers[SIGMA] * numbers[LATENT]


@jit
def _psi(numbers: Floats) -> float:
    table = _levy_table(numbers)
    log_integral = integrate.panels(table, integrate.LAPLACE, numbers[LATENT], -inf, inf)[0]
    return numbers[THETA] * exp(log_integral)


def _levy_density(numbers: Floats, k: float) -> float:
    return k * (log(numbers[THETA]) + numbers[SIGMA] * numbers[LATENT]) - _psi(numbers)


@jit
def _log_r(numbers: Floats, log_jump: float) -> float:
    """Return log(Gamma(1 - sigma) s^(1 + sigma) rho(s)), at s = J / u."""
    table = _levy_table(numbers)
    log_s = log_jump - numbers[LATENT]
    if log_s >= table.log_upper:
        return -inf
    if table.log_upper == inf:
        log_s_rho = height(table, log_s)
    else:  # the table's variable is the logit of s / upper
        share = log_s - table.log_upper
        z = share - log(-np.expm1(share))
        log_s_rho = height(table, z) + softplus(z)
    return log_s_rho + numbers[SIGMA] * log_s + lgamma(1 - numbers[SIGMA])


def _levy_departure(numbers: Floats, log_jump: float) -> float:
    return _log_r(numbers, log_jump)


def _levy_jump(
    numbers: Floats, size: float, log_jump: float, by: float, rng: np.random.Generator
) -> float:
    """Make two Metropolis steps: a draw as if r were 1, then a small step for when it is not."""
    shape = size - numbers[SIGMA]
    log_r = _log_r(numbers, log_jump)
    drawn = one_log_gamma(shape, rng)
    drawn_log_r = _log_r(numbers, drawn)
    if not drawn_log_r - log_r < -rng.standard_exponential():
        log_jump = drawn
        log_r = drawn_log_r
    near = log_jump + 2 * rng.standard_normal() / np.sqrt(shape)
    change = shape * (near - log_jump) - exp(near) + exp(log_jump) + _log_r(numbers, near) - log_r
    return near if change > -rng.standard_exponential() else log_jump


def levy_urn(table: Table, theta: float, log_u: float, n: int, domains: Mapping) -> Urn:
    """Build the urn of a normalized random measure, from its tabulated Levy density."""
    sigma = -table.left_rate
    shape = [len(table.coefficients), table.left_rate, table.right_rate, table.log_upper]
    parts = [sigma, theta, log_u, n], shape, table.breaks, table.coefficients.ravel()
    return Urn(
        np.concatenate(parts),
        _levy_opening,
        _levy_density,
        _levy_departure,
        _levy_jump,
        domains,
        latent_width=1 + 1 / (theta + sigma),
        period=8,  # each step of U_n costs some integrals
    )
