"""What several chapters do with partitions: list them all, and put priors on an equal footing."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import exp, factorial, log, prod

import scipy.optimize

from bnp.base import integer, real, require
from bnp.priors.prior import Prior

LOG_MASS_LIMIT = 40  # `match_ties` tries masses from exp(-40) to exp(40)


def set_partitions(n: int) -> list[tuple[int, ...]]:
    """List the partitions of n items, each as its labels 0, 1, ... in order of appearance.

    Each item joins a block of the earlier items or opens the next block.

    Parameters
    ----------
    n : int
        The number of items, from 0 to 12, which has four million partitions.

    Returns
    -------
    list of tuple of int
        A tuple of n labels for each partition, in lexicographic order.

    Examples
    --------
    >>> from bnp.compendium.partitions import set_partitions
    >>> set_partitions(3)
    [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, 2)]
    """
    partitions: list[tuple[int, ...]] = [()]
    for _ in range(integer("n", n, least=0, most=12)):
        partitions = [
            (*labels, label) for labels in partitions for label in range(len(set(labels)) + 1)
        ]
    return partitions


def integer_partitions(n: int) -> list[tuple[tuple[int, ...], int]]:
    """List the block sizes that a partition of n items can have, and how many partitions have them.

    Cut each of the n! orders of the items into blocks of the given sizes. The partition stays the
    same if a block is shuffled, or if blocks of equal size change places.

    Parameters
    ----------
    n : int
        The number of items, from 0 to 60, which has a million lists of sizes.

    Returns
    -------
    list of (tuple of int, int)
        Pairs of the sizes, in decreasing order, and the number of set partitions with those sizes.
        The single block comes first and the singletons last.

    Examples
    --------
    >>> from bnp.compendium.partitions import integer_partitions
    >>> integer_partitions(3)
    [((3,), 1), ((2, 1), 3), ((1, 1, 1), 1)]
    """
    n = integer("n", n, least=0, most=60)
    pairs = []
    for sizes in _decreasing_sizes(n, largest=n):
        shuffles = prod(map(factorial, sizes))
        exchanges = prod(map(factorial, Counter(sizes).values()))
        pairs.append((sizes, factorial(n) // (shuffles * exchanges)))
    return pairs


def _decreasing_sizes(n: int, largest: int) -> Iterator[tuple[int, ...]]:
    if n == 0:
        yield ()
    for first in range(min(n, largest), 0, -1):
        for others in _decreasing_sizes(n - first, largest=first):
            yield (first, *others)


def match_ties[Family: Prior](build: Callable[[float], Family], tie_probability: float) -> Family:
    """Find the member of a family of priors under which two draws tie with a given probability.

    Priors so matched give P(A) the same mean and variance, so what differs is their shape.

    Parameters
    ----------
    build : callable
        Makes the prior from a positive mass. Ties must grow rarer as the mass grows.
    tie_probability : float
        The probability that two draws are equal, strictly between 0 and 1.

    Returns
    -------
    Prior
        ``build(mass)`` at the mass that gives this probability.

    Raises
    ------
    ValueError
        If no mass gives it. With a discount sigma, for one, it stays below 1 - sigma.

    Examples
    --------
    >>> from bnp.compendium.partitions import match_ties
    >>> prior = match_ties(lambda mass: bnp.DirichletProcess(theta=mass), 0.2)
    >>> round(prior.theta, 9)
    4.0
    """
    target = real("tie_probability", tie_probability)
    require(0 < target < 1, "tie_probability", target, "strictly between 0 and 1")

    def excess(log_mass: float) -> float:
        return build(exp(log_mass)).tie_probability() - target

    # Walk from the Dirichlet process's mass, so that no extreme prior is built needlessly.
    near = log(1 / target - 1)
    too_many_ties = excess(near) > 0
    step = 1 if too_many_ties else -1
    while (excess(near + step) > 0) == too_many_ties:
        near += step
        reachable = abs(near) < LOG_MASS_LIMIT
        require(reachable, "tie_probability", target, "one that some mass gives in this family")
    return build(exp(scipy.optimize.brentq(excess, near, near + step, xtol=1e-14)))
