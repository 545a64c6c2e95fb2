"""Sweep along the points, and let whole atoms be born and die, with the labels summed out.

The target is the one in `atoms`. Think of each anchor as lying evenly inside its point's unit of a
line from 0 to n. The sweep passes along that line, and makes a Metropolis-Hastings step at every
place: it offers death to each atom but the first, and births at the events of a Poisson process.
Each step keeps the target, so the sweep does, and it renews nearly every light atom that the data
do not need. By moves of single labels, a surplus cluster of m points would take m passes to die.

A birth at the point a draws its density from the posterior given y_a alone. Its jump is
Gamma(1 - sigma) over the share of the points that lie before a, which is its law if the atom fits
no better than the others. Each later S_i then grows by the new atom's term, at the cost of one
pass in vector code. The ratio is

    [v(k + 1) / v(k)] r(J) share^sigma exp(-J (1 - share)) surprise prod_(i > a) (new S_i / S_i),

over the rate of such births for each unit of log(share). The surprise, n m(y_a) / S_a, says how
much better a new cluster would explain y_a than the present ones do. It is a cheap factor that
varies much, so offers come at an even rate, and are thinned by it before anything is drawn.

An even rate in log(share) favours early anchors, and so heavy atoms. But those of far over sqrt(n)
points are not born by luck. To cap the favour, the share is taken to be (a + sqrt(n)) / n.

References
----------
Stephens (2000), for births and deaths with the labels summed out; Zanella (2020), for proposals
that follow the target.
"""

from math import exp, inf, log, sqrt

import numpy as np

from bnp.mixture.moves.atoms import Atoms, hold
from bnp.mixture.moves.clusters import Clusters, accumulate
from bnp.mixture.steps import Steps
from bnp.numerics.compiler import inner, int64, tiny, vectorized
from bnp.numerics.variates import one_log_gamma
from bnp.numerics.vectors import CHUNK, exponentiate, log_densities, log_product, single
from bnp.priors.augmented import SIGMA

#: A sweep among k atoms offers so many births for each of k + 1, before the thinning. That keeps
#: an offer with the chance surprise / OFFERS, but with `LEAST_CHANCE` at least.
OFFERS = 4.0
LEAST_CHANCE = 1 / 16
#: A sweep holds k inside a window of this length, placed at random, which bounds its space.
WINDOW = 128


@inner
def _load(atoms: Atoms, point: int, c: Clusters) -> None:
    """Write the sums of a cluster of one point into the scratch space."""
    c.trial[0] = 1.0
    for q in range(1, c.trial.size):
        c.trial[q] = atoms.statistics[q, point]


@tiny
def _log_surprise(
    c: Clusters, steps: Steps, atoms: Atoms, point: int, log_unit: float, total: float
) -> float:
    """Return the log of a point's surprise, given its S_i as a total in some unit."""
    _load(atoms, point, c)
    return steps.log_marginal(c.constants, c.trial) - log_unit + log(c.labels.size / total)


@tiny
def _log_chance(log_surprise: float) -> float:
    """Return the log of the chance that the thinning keeps an offer."""
    return min(max(log_surprise - log(OFFERS), log(LEAST_CHANCE)), 0.0)


@inner
def _log_odds_alive(
    c: Clusters, steps: Steps, others: int, log_jump: float, log_share: float, log_surprise: float
) -> float:
    """Return the log ratio for a birth among some other atoms, but for the S_i and the rate."""
    odds = steps.log_opening(c.numbers, others) + steps.log_departure(c.numbers, log_jump)
    odds += c.numbers[SIGMA] * log_share - exp(log_jump) * (1 - exp(log_share))
    return odds + log_surprise - _log_chance(log_surprise)


@vectorized
def _log_gain(atoms: Atoms, j: int) -> float:
    """Compute the terms of a new atom, and return the log of the factor by which the S_i grow."""
    n = atoms.totals.size
    gain = 0.0
    for first in range(atoms.anchors[j] + 1, n, CHUNK):
        size = min(CHUNK, n - first)
        totals = atoms.totals[first : first + size]
        terms = atoms.terms[j, first : first + size]
        work = atoms.scratch[0, :size]
        log_densities(atoms.eta[j], atoms.statistics, first, work)
        exponentiate(work, atoms.log_units[first : first + size], terms)
        for i in range(size):
            work[i] = 1.0 + terms[i] / single(totals[i])
        gain += log_product(work)
    return gain


@vectorized
def _is_dispensable(atoms: Atoms, j: int, slack: float) -> bool:
    """Say whether the S_i would fall by less than a factor exp(slack) without a living atom."""
    n = atoms.totals.size
    first = atoms.anchors[j] + 1
    while first < n and slack > 0:  # each further point can only count against it
        size = min(CHUNK, n - first)
        totals = atoms.totals[first : first + size]
        terms = atoms.terms[j, first : first + size]
        factors = atoms.scratch[0, :size]
        for i in range(size):
            rest = single(totals[i] - terms[i])
            factors[i] = 1.0 + terms[i] / (rest if rest > 0 else single(0))
        slack -= log_product(factors)
        first += size
    return slack > 0


@vectorized
def _add_terms(atoms: Atoms, j: int, sign: float) -> None:
    """Add atom j's terms to the totals, or take them out."""
    terms = atoms.terms[j, atoms.anchors[j] + 1 :]
    totals = atoms.totals[atoms.anchors[j] + 1 :]
    for i in range(totals.size):
        totals[i] += sign * terms[i]


@inner
def _birth(
    c: Clusters,
    steps: Steps,
    atoms: Atoms,
    k: int,
    place: int,
    log_share: float,
    rate: float,
    rng: np.random.Generator,
) -> bool:
    """Offer a birth, which would take this place among the k living atoms."""
    n = c.labels.size
    anchor = min(int(n * exp(log_share) - sqrt(n)), n - 1)
    log_unit = atoms.log_units[anchor]
    if log_unit == inf:
        return False
    log_surprise = _log_surprise(c, steps, atoms, anchor, log_unit, atoms.totals[anchor])
    if not _log_chance(log_surprise) > -rng.standard_exponential():
        return False

    j = atoms.living[k]
    atoms.anchors[j] = anchor
    atoms.log_jumps[j] = one_log_gamma(1 - c.numbers[SIGMA], rng) - log_share
    _load(atoms, anchor, c)
    steps.draw(c.constants, c.trial, rng, atoms.eta[j])
    atoms.eta[j, 0] += atoms.log_jumps[j]
    odds = _log_odds_alive(c, steps, k, atoms.log_jumps[j], log_share, log_surprise) - log(rate)
    if not odds + _log_gain(atoms, j) > -rng.standard_exponential():
        return False

    earlier = atoms.terms[j, : anchor + 1]
    for i in range(earlier.size):
        earlier[i] = 0.0
    _add_terms(atoms, j, 1.0)
    hold(atoms, k, anchor)
    for later in range(k, place, -1):
        atoms.living[later] = atoms.living[later - 1]
    atoms.living[place] = j
    return True


@inner
def _death(
    c: Clusters,
    steps: Steps,
    atoms: Atoms,
    k: int,
    place: int,
    log_share: float,
    rate: float,
    rng: np.random.Generator,
) -> bool:
    """Offer death to the atom in this place among the k living ones."""
    j = atoms.living[place]
    anchor = atoms.anchors[j]
    running = c.weights[:place]  # the earlier atoms' terms at the anchor, which was not weighed
    for other in range(place):
        eta = atoms.eta[atoms.living[other]]
        running[other] = eta[0]
        for q in range(1, eta.size):
            running[other] += eta[q] * atoms.statistics[q, anchor]
    log_unit = accumulate(running)
    log_surprise = _log_surprise(c, steps, atoms, anchor, log_unit, running[place - 1])
    odds = _log_odds_alive(c, steps, k - 1, atoms.log_jumps[j], log_share, log_surprise) - log(rate)
    if not _is_dispensable(atoms, j, rng.standard_exponential() - odds):
        return False

    _add_terms(atoms, j, -1.0)
    atoms.log_units[anchor] = log_unit
    atoms.totals[anchor] = 0.0
    for other in range(place):
        term = single(running[other] - (running[other - 1] if other else 0.0))
        atoms.terms[atoms.living[other], anchor] = term
        atoms.totals[anchor] += term
    for later in range(place, k - 1):
        atoms.living[later] = atoms.living[later + 1]
    atoms.living[k - 1] = j
    return True


@inner
def sweep(c: Clusters, steps: Steps, atoms: Atoms, k: int, rng: np.random.Generator) -> int:
    """Pass from the second point to the end, among freshly drawn atoms, and return the new k."""
    most = k + int(WINDOW * rng.random())
    for row in range(k, most):
        atoms.living[row] = row
    n = c.labels.size
    log_share = log((1 + sqrt(n)) / n)
    rate = OFFERS / (log((n + sqrt(n)) / n) - log_share)
    place = int64(1)
    while True:
        x = atoms.anchors[atoms.living[place]] + rng.random() if place < k else n
        due = log((x + sqrt(n)) / n)
        while (log_share := log_share + rng.standard_exponential() / (rate * (k + 1))) < due:
            if k < most and _birth(c, steps, atoms, k, place, log_share, rate * (k + 1), rng):
                k += 1
                place += 1
        if place == k:
            return k
        log_share = due
        if k - 1 > most - WINDOW and _death(c, steps, atoms, k, place, log_share, rate * k, rng):
            k -= 1
        else:
            place += 1
