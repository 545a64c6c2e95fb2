"""Peel a part off a heavy cluster, or put one back, with the labels between the two summed out.

A part of far more than sqrt(n) points cannot simply be born: the likelihood would see it. It can
hide inside a heavy cluster only if that cluster shifts to make up for it, and single labels build
or undo such a pair in about as many sweeps as the part has points. So propose both at once.

Let the whole have m points and the jump J. Draw the part's share w of J, evenly in log w, and its
density g from the posterior given a few of the points. With f a draw for the whole, thin out each
point with the chance w g / f, and draw the rest's density h from the posterior given those that
remain. Against the whole, whose parameter is integrated out, the pair has the target

    [v(k + 1) / v(k)] [r(w J) r((1 - w) J) / r(J)] J^(-sigma) (w (1 - w))^(-sigma - 1)
        prod_i (w g(y_i) + (1 - w) h(y_i)) / (Gamma(1 - sigma) m(whole)).

Against the base measure, a draw eta from the posterior given some sums s has the density
exp(eta . s) / m(s), so the Metropolis-Hastings ratio is known. The reverse move takes w from two
clusters' jumps, g and h from their posteriors, and draws the few points, f and the thinning in the
same way. Either costs two passes in vector code, and labels are drawn only for an accepted split.

References
----------
Richardson and Green (1997), whose splits also keep the moments of the whole.
"""

from math import exp, lgamma, log, log1p, sqrt

import numpy as np

from bnp.base import Floats
from bnp.mixture.moves import clusters
from bnp.mixture.moves.atoms import Atoms
from bnp.mixture.moves.clusters import Clusters, add, marginal
from bnp.mixture.steps import Steps
from bnp.numerics.compiler import inner, int64, uint32, vectorized
from bnp.numerics.vectors import CHUNK, add_up, greater, log_densities, log_product, quick_exp
from bnp.priors.augmented import SIGMA

#: The rows of the working space's `eta` that hold f, g, h, and a difference of two of those.
WHOLE, PART, REST, TILT = range(4)
GOLDEN = (sqrt(5) - 1) / 2  # its multiples fill the unit interval evenly


@inner
def _least_share(m: float) -> float:
    """Return the least w. Lighter parts are left to births."""
    return 0.3 / sqrt(m)


@vectorized
def _gather(c: Clusters, room: Atoms, one: int, two: int) -> int:
    """List two clusters' points, copy their statistics, and return their number."""
    m = clusters.list_members(c, one, two)
    for q in range(1, c.trial.size):
        for place in range(m):
            room.statistics[q, place] = c.statistics[q, uint32(c.members[place])]
    return m


@inner
def _tilt(room: Atoms, eta: Floats, log_factor: float) -> None:
    """Write the coefficients of the log of a factor times g, over another density."""
    for q in range(room.eta.shape[1]):
        room.eta[TILT, q] = room.eta[PART, q] - eta[q]
    room.eta[TILT, 0] += log_factor


@vectorized
def _thin(c: Clusters, room: Atoms, m: int, slot: int, offset: float) -> None:
    """Take each point out of a slot's sums, with the chance that the tilt gives it."""
    for first in range(0, m, CHUNK):
        taken = room.scratch[0, : min(CHUNK, m - first)]
        work = room.scratch[1, : taken.size]
        log_densities(room.eta[TILT], room.statistics, first, taken)
        for i in range(taken.size):
            u = offset + GOLDEN * np.int32(first + i)
            taken[i] = u - np.floor(u) < quick_exp(taken[i])
        c.sums[slot, 0] -= add_up(taken)
        for q in range(1, c.trial.size):
            statistics = room.statistics[q, first:]
            for i in range(taken.size):
                work[i] = taken[i] * statistics[i]
            c.sums[slot, q] -= add_up(work)


@vectorized
def _add_softplus(room: Atoms, m: int) -> float:
    """Return the sum over the points of log(1 + the exponential of the tilt)."""
    total = 0.0
    for first in range(0, m, CHUNK):
        logs = room.scratch[0, : min(CHUNK, m - first)]
        factors = room.scratch[1, : logs.size]
        log_densities(room.eta[TILT], room.statistics, first, logs)
        for i in range(logs.size):
            factors[i] = 1.0 + quick_exp(-abs(logs[i]))
            logs[i] = greater(logs[i], 0.0)
        total += add_up(logs) + log_product(factors)
    return total


@inner
def _log_likelihood(c: Clusters, slot: int, eta: Floats) -> float:
    total = 0.0
    for q in range(eta.size):
        total += eta[q] * c.sums[slot, q]
    return total


@inner
def _log_odds_peeled(
    c: Clusters,
    steps: Steps,
    room: Atoms,
    m: int,
    w: float,
    splitting: bool,
    rng: np.random.Generator,
) -> float:
    """Return the log ratio for a split, but for the jumps; if `splitting`, draw g and h.

    The whole is in the first slot after the used ones.
    """
    whole = c.used[0]
    given = whole + 1
    odds = -marginal(c, steps, whole)

    # The heavier the part, the nearer to the whole it must be, if it is to hide.
    clusters.clear(c.sums, given)
    start = int(rng.random() * m)
    for step in range(int((m * w * w) ** (1 / 3) / 3) + 1):
        add(c.sums, given, c.statistics, int64(c.members[(start + step) % m]))
    if splitting:
        clusters.draw(c, steps, given, room.eta[PART], rng)
    odds += marginal(c, steps, given) - _log_likelihood(c, given, room.eta[PART])

    clusters.draw(c, steps, whole, room.eta[WHOLE], rng)
    clusters.copy(c, whole, given)
    _tilt(room, room.eta[WHOLE], log(w))
    _thin(c, room, m, given, rng.random())
    if splitting:
        clusters.draw(c, steps, given, room.eta[REST], rng)
    odds += marginal(c, steps, given) - _log_likelihood(c, given, room.eta[REST])

    _tilt(room, room.eta[REST], log(w) - log1p(-w))
    odds += _log_likelihood(c, whole, room.eta[REST]) + m * log1p(-w) + _add_softplus(room, m)
    return odds + log(w * log(0.5 / _least_share(m)))  # the density of w


@inner
def _log_jumps_odds(c: Clusters, steps: Steps, k: int, w: float, log_jump: float) -> float:
    """Return the rest of that log ratio, for splitting one of k clusters."""
    sigma = c.numbers[SIGMA]
    odds = steps.log_opening(c.numbers, k) - lgamma(1 - sigma)
    odds -= sigma * log_jump + (sigma + 1) * log(w * (1 - w))
    for share, sign in ((w, 1), (1 - w, 1), (1.0, -1)):
        odds += sign * steps.log_departure(c.numbers, log_jump + log(share))
    return odds + log((1 - w) / (k + 1))  # the choices of the clusters


@inner
def _separate(
    c: Clusters, room: Atoms, m: int, heavy: int, w: float, rng: np.random.Generator
) -> None:
    """Draw the labels of an accepted split. If they leave a side empty, nothing changes."""
    part = c.used[0]
    clusters.clear(c.sums, part)
    log_odds = room.totals[:m]
    log_densities(room.eta[TILT], room.statistics, int64(0), log_odds)
    for place in range(m):
        if rng.random() * (1 + quick_exp(log_odds[place])) > 1:
            c.labels[c.members[place]] = part
            add(c.sums, part, c.statistics, int64(c.members[place]))
    if 0 < c.sums[part, 0] < m:
        for q in range(c.trial.size):
            c.sums[heavy, q] -= c.sums[part, q]
        c.log_jumps[part] = c.log_jumps[heavy] + log(w)
        c.log_jumps[heavy] += log1p(-w)
        c.used[0] += 1
    else:
        for place in range(m):
            c.labels[c.members[place]] = heavy


@inner
def peel(c: Clusters, steps: Steps, room: Atoms, rng: np.random.Generator) -> None:
    """Choose a cluster by its jump; propose to split it, or to merge any lighter one into it."""
    k = c.used[0]
    chances = c.weights[:k]
    for j in range(k):
        chances[j] = c.log_jumps[j]
    clusters.accumulate(chances)
    heavy = clusters.choose(chances, rng)
    splitting = rng.random() < 0.5
    if splitting:
        part = heavy
        clusters.copy(c, heavy, k)
        w = 0.5 * (2 * _least_share(c.sums[k, 0])) ** rng.random()
    else:
        part = int(rng.random() * k)
        clusters.unite(c, heavy, part, k)
        w = exp(c.log_jumps[part] - c.log_jumps[k])
        if part == heavy or not _least_share(c.sums[k, 0]) < w < 0.5:
            return
        clusters.draw(c, steps, part, room.eta[PART], rng)
        clusters.draw(c, steps, heavy, room.eta[REST], rng)

    m = _gather(c, room, heavy, part)
    odds = _log_jumps_odds(c, steps, k if splitting else k - 1, w, c.log_jumps[k])
    odds += _log_odds_peeled(c, steps, room, m, w, splitting, rng)
    if not (odds if splitting else -odds) > -rng.standard_exponential():
        return
    if splitting:
        _separate(c, room, m, heavy, w, rng)
    else:
        clusters.merge(c, heavy, part)
