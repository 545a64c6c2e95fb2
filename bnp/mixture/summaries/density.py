"""The density of a mixture, whole or by parts, at points on the kernel's line."""

from typing import NamedTuple

import numpy as np
import scipy

from bnp.base import Floats, Ints
from bnp.mixture.model import Model
from bnp.mixture.steps import Steps, set_hyperparameters
from bnp.mixture.summaries.mixtures import Posterior
from bnp.numerics.compiler import jit
from bnp.numerics.vectors import CHUNK, greater, log_densities, quick_exp

#: The prior predictive density is averaged over so many draws of the hyperparameters.
BASE_DRAWS = 32


class Points(NamedTuple):
    """Points as the kernel sees them. One that is impossible, or past all doubles, has no base."""

    statistics: Floats
    log_base: Floats


def describe(model: Model, z: Floats) -> Points:
    """Compute the statistics of points on the line, less the origin."""
    with np.errstate(all="ignore"):
        statistics = np.array(model.kernel.statistics(z), dtype=float, order="C")
        log_base = model.kernel.log_base(z)
    possible = (np.abs(statistics).max(axis=0) < 1e280) & np.isfinite(log_base)
    if model.kernel.discrete:
        possible &= (z + model.origin == np.round(z + model.origin)).all(axis=1)
    statistics[:, ~possible] = model.statistics[:, :1]
    return Points(statistics, np.where(possible, log_base, -np.inf))


@jit
def _group_sums(
    eta: Floats, log_weights: Floats, groups: Ints, statistics: Floats, out: Floats
) -> Floats:
    """Add each atom's weighted density to its group's row of `out`; return the log units."""
    n = statistics.shape[1]
    log_units = np.full(n, -1e300)
    work = np.empty(CHUNK)
    for first in range(0, n, CHUNK):
        units = log_units[first : first + CHUNK]
        logs = work[: units.size]
        for atom in range(groups.size):
            log_densities(eta[atom], statistics, first, logs)
            log_weight = log_weights[atom]
            for i in range(units.size):
                units[i] = greater(logs[i] + log_weight, units[i])
        for atom in range(groups.size):
            log_densities(eta[atom], statistics, first, logs)
            log_weight = log_weights[atom]
            sums = out[groups[atom], first : first + CHUNK]
            for i in range(units.size):
                sums[i] += quick_exp(logs[i] + log_weight - units[i])
    return log_units


def by_group(
    posterior: Posterior, atoms: Ints, groups: Ints, count: int, points: Points
) -> tuple[Floats, Floats]:
    """Add some atoms' weighted densities by group: (groups, points) sums, and their log units."""
    sums = np.zeros((count, points.log_base.size))
    log_weights = np.log(posterior.weights[atoms] + 1e-320)
    log_units = _group_sums(posterior.eta[atoms], log_weights, groups, points.statistics, sums)
    return sums, log_units + points.log_base


@jit
def _log_marginals(
    steps: Steps, constants: Floats, hyperparameters: Floats, statistics: Floats
) -> Floats:
    """Return each point's log marginal likelihood, in a row for each of the hyperparameters."""
    p, n = statistics.shape
    out = np.empty((len(hyperparameters), n))
    trial = np.empty(p)
    for s in range(len(out)):
        set_hyperparameters(steps, constants, hyperparameters[s])
        for i in range(n):
            for q in range(p):
                trial[q] = statistics[q, i]
            out[s, i] = steps.log_marginal(constants, trial)
    return out


def log_unseen(model: Model, posterior: Posterior, points: Points) -> Floats:
    """Return the log of the unoccupied atoms' mean density: their mass times the prior predictive.

    Far from the data this is all of the density, and the drawn atoms would give it only roughly.
    """
    masses = posterior.add_up(~posterior.occupied)
    if not masses.any():
        return np.full(points.log_base.size, -np.inf)
    evenly = (np.arange(BASE_DRAWS) + 0.5) / BASE_DRAWS * masses.sum()
    chosen = posterior.hyperparameters[np.searchsorted(masses.cumsum(), evenly)]
    chosen = chosen[:1] if (chosen == chosen[0]).all() else chosen
    logs = _log_marginals(model.steps, model.constants.copy(), chosen, points.statistics)
    log_mean = scipy.special.logsumexp(logs, axis=0) - np.log(len(chosen))
    return np.log(masses.mean()) + log_mean + points.log_base


def density(
    model: Model, posterior: Posterior, z: Floats, log_jacobians: Floats
) -> tuple[Floats, Floats]:
    """Return the mean density at some points, and its (points, draws) draws."""
    points = describe(model, z)
    points.log_base[:] += log_jacobians
    groups = posterior.owners + posterior.draws * ~posterior.occupied
    sums, log_units = by_group(
        posterior, np.arange(groups.size), groups, 2 * posterior.draws, points
    )
    seen, unseen = np.split(sums * np.exp(log_units), 2)
    mean = seen.mean(axis=0) + np.exp(log_unseen(model, posterior, points))
    return mean, (seen + unseen).T
