"""The sampler's four moves. Each leaves the posterior of the partition invariant by itself."""

from collections.abc import Callable
from math import exp, inf, log
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bnp.base import Floats, Ints, fused, inline, jit, lean
from bnp.mixture.urn import BASE, LEVY, SIGMA, SLOPE, Urn, log_block, log_moment
from bnp.special import _log_rising

Labels: TypeAlias = NDArray[np.int32]
Marginal: TypeAlias = Callable[[Floats, Floats], float]
Draw: TypeAlias = Callable[[Floats, Floats, np.random.Generator, Floats], None]
CHUNK = 256


class Clusters(NamedTuple):
    """A partition into clusters 0, ..., k - 1, with all that the moves need; they pass k beside it."""

    statistics: Floats  # (p, n)
    alone: Floats  # each point's log marginal likelihood as a singleton
    constants: Floats
    opens: Floats
    values: Floats
    memory: Floats
    labels: Labels
    sums: Floats  # (n + 2, p); the first column is the size
    marginals: Floats
    joins: Floats
    tags: Ints  # the sum of the members' indices, which names a singleton's point
    leavers: Ints  # this and the next two are scratch space
    weights: Floats
    trial: Floats


@inline
def _open_weight(c: Clusters, k: int) -> float:
    return c.opens[min(k, c.opens.size - 1)] + c.values[BASE] + c.values[SLOPE] * k


@jit
def _levy_join(urn: Urn, values: Floats, memory: Floats, m: int) -> float:
    return m * exp(log_moment(urn, values, memory, m + 1) - log_moment(urn, values, memory, m))


@inline
def _join_weight(c: Clusters, urn: Urn, m: float) -> float:
    return _levy_join(urn, c.values, c.memory, int(m)) if urn.kind == LEVY else m - c.values[SIGMA]


@inline
def _marginal_with(c: Clusters, marginal: Marginal, j: int, i: int, sign: float) -> float:
    """Return cluster j's log marginal likelihood with point i added `sign` times."""
    for q in range(c.trial.size):
        c.trial[q] = c.sums[j, q] + sign * c.statistics[q, i]
    return marginal(c.constants, c.trial)


@inline
def _add(c: Clusters, j: int, i: int, sign: int) -> None:
    for q in range(c.trial.size):
        c.sums[j, q] += sign * c.statistics[q, i]
    c.tags[j] += sign * i


@inline
def _clear(c: Clusters, j: int) -> None:
    for q in range(c.trial.size):
        c.sums[j, q] = 0.0
    c.tags[j] = 0


@lean
def refresh(c: Clusters, urn: Urn, marginal: Marginal, j: int) -> None:
    """Recompute what is remembered about cluster j."""
    c.marginals[j], c.joins[j] = _marginal_with(c, marginal, j, 0, 0.0), _join_weight(c, urn, c.sums[j, 0])


@lean
def recount(c: Clusters) -> int:
    """Rebuild the sums from the labels, which also clears their rounding errors, and return k."""
    k = 0
    for i in range(c.labels.size):
        k = max(k, c.labels[i] + 1)
    for j in range(k):
        _clear(c, j)
    for i in range(c.labels.size):
        _add(c, np.uint32(c.labels[i]), i, 1)
    return k


@lean
def _renumber(c: Clusters, old: int, new: int) -> None:
    if c.sums[old, 0] == 1:
        c.labels[c.tags[old]] = new
    else:
        for i in range(c.labels.size):
            c.labels[i] = new if c.labels[i] == old else c.labels[i]
    _copy(c, old, new)


@inline
def _copy(c: Clusters, source: int, j: int) -> None:
    for q in range(c.trial.size):
        c.sums[j, q] = c.sums[source, q]
    c.marginals[j], c.joins[j], c.tags[j] = c.marginals[source], c.joins[source], c.tags[source]


@inline
def _unite(c: Clusters, one: int, two: int, j: int) -> None:
    for q in range(c.trial.size):
        c.sums[j, q] = c.sums[one, q] + c.sums[two, q]
    c.tags[j] = c.tags[one] + c.tags[two]


@lean
def _move(c: Clusters, urn: Urn, marginal: Marginal, k: int, i: int, j: int) -> int:
    """Move point i to cluster j, which is new if j is k, and return the number of clusters."""
    own, c.labels[i] = np.int64(c.labels[i]), j
    if j == k:
        _clear(c, j)
        k += 1
    _add(c, j, i, 1)
    _add(c, own, i, -1)
    refresh(c, urn, marginal, j)
    if c.sums[own, 0]:
        refresh(c, urn, marginal, own)
        return k
    if own < k - 1:
        _renumber(c, k - 1, own)
    return k - 1


@inline
def _weigh(c: Clusters, urn: Urn, marginal: Marginal, k: int, i: int) -> tuple[float, float, float]:
    """Take point i out, in thought, and write the running sums of its weights for clusters 0, ..., k - 1.

    Returns its weight for a cluster of its own, the sum of the others, and the reciprocal of its
    predictive density in units of `alone`.
    """
    own, top = c.labels[i], c.alone[i]
    left = c.sums[own, 0] - 1
    for j in range(k):
        sign = -1.0 if j == own else 1.0
        c.weights[j] = sign * (_marginal_with(c, marginal, j, i, sign) - c.marginals[j])
        top = max(top, c.weights[j])
    opening, single = _open_weight(c, k - (left == 0)), exp(c.alone[i] - top)
    total, prior = 0.0, opening
    for j in range(k):
        join = c.joins[j] if j != own else _join_weight(c, urn, left) if left else 0.0
        total, prior = total + join * exp(c.weights[j] - top), prior + join
        c.weights[j] = total
    return opening * single, total, prior * single / (total + opening * single)


@inline
def _choose(c: Clusters, k: int, u: float) -> int:
    j = 0
    while j < k and c.weights[j] <= u:
        j += 1
    return j


@lean
def gibbs(
    c: Clusters, urn: Urn, marginal: Marginal, k: int, first: int, count: int, scores: Floats, rng: np.random.Generator
) -> int:
    """Redraw `count` labels in turn, each given all the others, and add to their leave-one-out `scores`."""
    for step in range(count):
        i = (first + step) % c.labels.size
        opening, joining, reciprocal = _weigh(c, urn, marginal, k, i)
        scores[0, i], scores[1, i] = scores[0, i] + reciprocal, scores[1, i] + 1
        j = _choose(c, k, rng.random() * (opening + joining))
        if j != c.labels[i] and (j < k or (opening > 0 and c.sums[c.labels[i], 0] > 1)):
            k = _move(c, urn, marginal, k, i, j)
    return k


@lean
def birth_death(c: Clusters, urn: Urn, marginal: Marginal, k: int, count: int, rng: np.random.Generator) -> int:
    """Propose, `count` times, to split off a random point or to absorb a random singleton.

    A Gibbs sweep offers each singleton one chance to leave in n steps; this offers one at every step.
    """
    n = c.labels.size
    for _ in range(count):
        birth, i, singles = rng.random() < 0.5, int(rng.random() * n), 0
        for j in range(k):
            singles += c.sums[j, 0] == 1
            if not birth and c.sums[j, 0] == 1 and rng.random() * singles < 1:
                i = c.tags[j]
        size = c.sums[c.labels[i], 0]
        if birth == (size > 1):
            opening, joining, _ = _weigh(c, urn, marginal, k, i)
            if birth and rng.random() * joining * (singles + 1 + (size == 2)) < opening * n:
                k = _move(c, urn, marginal, k, i, k)
            elif not birth and rng.random() * opening * n < joining * singles:
                k = _move(c, urn, marginal, k, i, _choose(c, k - 1, rng.random() * joining))
    return k


@lean
def _log_odds_apart(c: Clusters, urn: Urn, marginal: Marginal, k: int, a: int, b: int, both: int) -> float:
    """Return the log posterior odds of clusters a and b against their union, which would leave k clusters."""
    odds = log(_open_weight(c, k))
    for j, sign in ((a, 1), (b, 1), (both, -1)):
        block = log_block(urn, c.values, c.memory, int(c.sums[j, 0]))
        odds += sign * (block + _marginal_with(c, marginal, j, 0, 0.0))
    return odds


@lean
def split_merge(c: Clusters, urn: Urn, marginal: Marginal, k: int, rng: np.random.Generator) -> int:
    """Choose two points; propose to merge their clusters, or to split theirs by sequential allocation (Dahl, 2003)."""
    n, a, b = c.labels.size, k, k + 1  # the two halves grow in spare rows
    first, start = int(rng.random() * n), int(rng.random() * n)
    second = (first + 1 + int(rng.random() * (n - 1))) % n
    one, two = np.int64(c.labels[first]), np.int64(c.labels[second])
    split, slack = one == two, rng.standard_exponential()
    if not split:
        _unite(c, one, two, a)
        slack -= _log_odds_apart(c, urn, marginal, k - 1, one, two, a)
    for j, i in ((a, first), (b, second)):
        _clear(c, j)
        _add(c, j, i, 1)
        c.marginals[j] = c.alone[i]
    c.leavers[0], count, log_chance, chance = second, 1, 0.0, 1.0
    for step in range(n):
        i = start + step - n * (start + step >= n)
        if (c.labels[i] != one and c.labels[i] != two) or i == first or i == second:  # noqa: SIM109
            continue
        if not split and slack + log_chance < 0:
            return k  # the chance of the reverse split can only fall further
        with_a, with_b = _marginal_with(c, marginal, a, i, 1.0), _marginal_with(c, marginal, b, i, 1.0)
        odds = c.sums[b, 0] / c.sums[a, 0] * exp(min(max(with_b - c.marginals[b] - with_a + c.marginals[a], -300), 300))
        leaves = rng.random() * (1 + odds) > 1 if split else c.labels[i] == two
        chance *= (odds if leaves else 1.0) / (1 + odds)
        if chance < 1e-10:
            log_chance, chance = log_chance + log(chance), 1.0
        _add(c, a + leaves, i, 1)
        c.marginals[a + leaves] = with_b if leaves else with_a
        if leaves:
            c.leavers[count], count = i, count + 1
    log_chance += log(chance)
    if not slack + (_log_odds_apart(c, urn, marginal, k, a, b, one) - log_chance if split else log_chance) > 0:
        return k
    for at in range(count):
        c.labels[c.leavers[at]] = k if split else one
    if not split:
        _unite(c, a, b, a)
    _copy(c, a, one)
    refresh(c, urn, marginal, one)
    if split:
        _copy(c, b, k)
        refresh(c, urn, marginal, k)
    elif two < k - 1:
        _renumber(c, k - 1, two)
    return k + 1 if split else k - 1


@fused
def exp_nonpositive(x: float) -> float:
    """Return exp(x), to 2e-13 down to -100 and with a floor at exp(-600), in a form that vectorizes."""
    t, value = max(x, -600.0) / 1024, 1.0
    for j in (9, 8, 7, 6, 5, 4, 3, 2, 1):
        value = 1 + value * (t * (1 / j))
    for _ in range(10):
        value *= value
    return value


@lean
def log_densities(eta: Floats, statistics: Floats, start: int, out: Floats) -> None:
    """Write eta . statistics for the points from `start` on."""
    constant = eta[0]
    for i in range(out.size):
        out[i] = constant
    for q in range(1, eta.size):
        column, factor = statistics[q, start:], eta[q]
        for i in range(out.size):
            out[i] += factor * column[i]


@lean
def _allocate(c: Clusters, eta: Floats, work: Floats, anchors: Ints, rng: np.random.Generator) -> float:
    """Redraw all labels given the clusters' weighted densities, and return the log likelihood."""
    n, k, found, log_likelihood = c.labels.size, len(eta), 0, 0.0
    start, done = int(rng.random() * n), 0
    while done < n:
        size = min(CHUNK, n - start, n - done)
        labels, top, total, running = c.labels[start : start + size], work[k, :size], work[k + 1], work[k + 2]
        for i in range(size if found < k else 0):
            if anchors[labels[i]] == n:
                anchors[labels[i]], found = done + i, found + 1
        for i in range(size):
            top[i], total[i], running[i] = -inf, 0.0, 0.0
        for j in range(k):
            row = work[j, :size]
            log_densities(eta[j], c.statistics, start, row)
            for i in range(size):
                top[i] = row[i] if row[i] > top[i] else top[i]
        for j in range(k):
            row, anchor = work[j], anchors[j] - done
            for i in range(size):
                density = exp_nonpositive(row[i] - top[i])
                total[i] += density
                running[i] += density if i > anchor else 0.0
                row[i] = running[i]
        product = 1.0
        for i in range(size):
            running[i] *= rng.random()
            labels[i], product, log_likelihood = 0, product * total[i], log_likelihood + top[i]
            if product > 1e290:
                log_likelihood, product = log_likelihood + log(product), 1.0
        for j in range(k - 1):
            row = work[j]
            for i in range(size):
                labels[i] += row[i] <= running[i]
        for j in range(k):
            if done <= anchors[j] < done + size:
                labels[anchors[j] - done] = j
        start, done, log_likelihood = (start + size) % n, done + size, log_likelihood + log(product)
    return log_likelihood


@jit
def _log_departure(c: Clusters, urn: Urn) -> float:
    """Compare the prior with the Gibbs-type one from which `reallocate` proposes."""
    total = 0.0
    for m in np.bincount(c.labels):
        total += log_block(urn, c.values, c.memory, m) - _log_rising(1 - c.values[SIGMA], m - 1.0)
    return total


@jit
def reallocate(c: Clusters, urn: Urn, draw: Draw, k: int, rng: np.random.Generator) -> float:
    """Redraw every label at once, given weights and parameters drawn for the k clusters; return the log likelihood.

    Read the points from a random start. Each cluster keeps its first point, and a point may join only the
    clusters that began before it. Then no cluster empties, a Gibbs-type prior gives Dirichlet(n_j - sigma)
    weights, and the labels are independent given them, so the work vectorizes. Under any other prior this
    is a Metropolis-Hastings proposal. Only the labels are up to date afterwards.
    """
    eta, mass = np.empty((k, c.trial.size)), 0.0
    for j in range(k):
        for q in range(c.trial.size):
            c.trial[q] = c.sums[j, q]
        draw(c.constants, c.trial, rng, eta[j])
        weight = rng.standard_gamma(c.sums[j, 0] - c.values[SIGMA])
        eta[j, 0], mass = eta[j, 0] + log(weight), mass + weight
    before, departure = (c.labels.copy(), _log_departure(c, urn)) if urn.kind == LEVY else (c.labels, 0.0)
    n = c.labels.size
    log_likelihood = _allocate(c, eta, np.empty((k + 3, CHUNK)), np.full(k, n), rng) - n * log(mass)
    if urn.kind == LEVY and departure - _log_departure(c, urn) > rng.standard_exponential():
        for i in range(n):
            c.labels[i] = before[i]
    return log_likelihood
