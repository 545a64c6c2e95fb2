"""The partition that the moves work on, with the sums of each cluster's statistics."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from bnp.base import Floats, Ints
from bnp.mixture.data import Labels
from bnp.mixture.steps import Steps
from bnp.numerics.compiler import inner, tiny, uint32, vectorized
from bnp.numerics.variates import one_log_gamma
from bnp.numerics.vectors import quick_exp
from bnp.priors.augmented import SIGMA


class Clusters(NamedTuple):
    """A chain's working state.

    Clusters live in the first `used[0]` slots. A move builds its proposals in those that follow.
    """

    statistics: Floats  # (p, n), at the imputed values
    constants: Floats  # the kernel's
    numbers: Floats  # the urn's
    labels: Labels  # (n,) slots
    used: Ints
    sums: Floats  # (slots, p); the first column is the size
    log_jumps: Floats  # (slots,)
    noise: Floats  # (slots, p) for `overrelax`, in the first `noisy[0]` slots
    noisy: Ints
    marginals: Floats  # (slots,) log m(C_j), kept by the moves that need it
    weights: Floats  # (slots,) scratch space
    trial: Floats  # (p,) scratch space
    members: Labels  # (n,) scratch space


@inner
def clear(sums: Floats, j: int) -> None:
    """Empty slot j."""
    for q in range(sums.shape[1]):
        sums[j, q] = 0.0


@tiny
def add(sums: Floats, j: int, statistics: Floats, i: int) -> None:
    """Add point i to slot j."""
    for q in range(sums.shape[1]):
        sums[j, q] += statistics[q, i]


@tiny
def marginal_with(c: Clusters, steps: Steps, j: int, i: int) -> float:
    """Return the log marginal likelihood of slot j, with point i added."""
    for q in range(c.trial.size):
        c.trial[q] = c.sums[j, q] + c.statistics[q, i]
    return steps.log_marginal(c.constants, c.trial)


@tiny
def load(c: Clusters, j: int) -> None:
    """Copy the sums of slot j to `c.trial`, where a kernel's step may overwrite them."""
    for q in range(c.trial.size):
        c.trial[q] = c.sums[j, q]


@inner
def marginal(c: Clusters, steps: Steps, j: int) -> float:
    """Return the log marginal likelihood of slot j."""
    load(c, j)
    return steps.log_marginal(c.constants, c.trial)


@inner
def copy(c: Clusters, source: int, j: int) -> None:
    """Give slot j the sums and the jump of another."""
    for q in range(c.trial.size):
        c.sums[j, q] = c.sums[source, q]
    c.log_jumps[j] = c.log_jumps[source]


@inner
def unite(c: Clusters, a: int, b: int, j: int) -> None:
    """Give slot j the sums and the jump of two slots together."""
    for q in range(c.trial.size):
        c.sums[j, q] = c.sums[a, q] + c.sums[b, q]
    c.log_jumps[j] = np.logaddexp(c.log_jumps[a], c.log_jumps[b])


@vectorized
def list_members(c: Clusters, one: int, two: int) -> int:
    """List the points of two slots, or of one, in `c.members`, and return their number."""
    m = 0
    for i in range(c.labels.size):
        c.members[uint32(m)] = i
        m += (c.labels[i] == one) | (c.labels[i] == two)
    return m


@vectorized
def merge(c: Clusters, kept: int, lost: int) -> None:
    """Merge two clusters, and move the last one into the slot that this frees."""
    last = c.used[0] - 1
    unite(c, kept, lost, kept)
    copy(c, last, lost)
    for i in range(c.labels.size):
        j = kept if c.labels[i] == lost else c.labels[i]
        c.labels[i] = lost if j == last else j
    c.used[0] = last


@inner
def draw(c: Clusters, steps: Steps, j: int, eta: Floats, rng: np.random.Generator) -> None:
    """Draw a parameter from the posterior given slot j."""
    load(c, j)
    steps.draw(c.constants, c.trial, rng, eta)


@inner
def recount(c: Clusters) -> None:
    """Rebuild the sums from the labels, which also clears their rounding errors."""
    for j in range(c.used[0]):
        clear(c.sums, j)
    for i in range(c.labels.size):
        add(c.sums, uint32(c.labels[i]), c.statistics, i)


@inner
def accumulate(log_weights: Floats) -> float:
    """Replace log weights by their running sums, in units of the greatest; return its log."""
    top = log_weights[0]
    for j in range(log_weights.size):
        top = log_weights[j] if log_weights[j] > top else top
    total = 0.0
    for j in range(log_weights.size):
        total += float(quick_exp(log_weights[j] - top))
        log_weights[j] = total
    return top


@inner
def choose(running_sums: Floats, rng: np.random.Generator) -> int:
    """Draw a place, with the chances whose running sums are given."""
    u = rng.random() * running_sums[running_sums.size - 1]
    place = 0
    for j in range(running_sums.size - 1):
        place += running_sums[j] <= u
    return place


@inner
def share_jump(c: Clusters, first: int, k: int, log_total: float, rng: np.random.Generator) -> None:
    """Share a total jump among k slots from `first` on, in Dirichlet(n_j - sigma) proportions."""
    log_sum = -np.inf
    for j in range(first, first + k):
        c.log_jumps[j] = one_log_gamma(c.sums[j, 0] - c.numbers[SIGMA], rng)
        log_sum = np.logaddexp(log_sum, c.log_jumps[j])
    for j in range(first, first + k):
        c.log_jumps[j] += log_total - log_sum


@inner
def log_total_weight(size: float, k: int, sigma: float, log_total: float) -> float:
    """Weigh k clusters that hold `size` points and a total jump T, against `share_jump`.

    The target's product of J_j^(n_j - sigma - 1), over the density of the Dirichlet proportions,
    is the product of the Gamma(n_j - sigma) times T^(size - 1 - k sigma) / Gamma(size - k sigma).
    This is the log of the part of the last factor that depends on k.
    """
    return -k * sigma * log_total - lgamma(size - k * sigma)
