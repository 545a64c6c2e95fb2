"""Independent replicates of a simulation, on any executor."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from bnp.base import Seed, integer, spawn


def replicate[Result](
    simulate: Callable[[np.random.Generator], Result],
    size: int,
    *,
    rng: Seed = None,
    executor: Executor | None = None,
) -> list[Result]:
    """Run a simulation with independent generators. A seed gives one result however they run.

    Parameters
    ----------
    simulate : callable
        A function of a Generator, from which it takes all its randomness.
    size : int
        The number of replicates.
    rng : Generator or seed, optional
        The source of the replicates' generators.
    executor : concurrent.futures.Executor, optional
        Threads, processes, or a Dask client's ``get_executor()``. Without one, the calls run
        here in turn.

    Returns
    -------
    list
        What each call returned, in order.

    Examples
    --------
    >>> len(bnp.replicate(lambda rng: rng.random(), 3, rng=1))
    3
    """
    size = integer("size", size, most=10**7)
    seeds = [child.bit_generator.seed_seq for child in spawn(rng, size)]
    run_all = executor.map if executor else map
    return list(run_all(_run, [simulate] * size, seeds))


def _run[Result](simulate: Callable[[np.random.Generator], Result], seed: Any) -> Result:
    """Build the generator in the worker, so that a task that is retried starts afresh."""
    return simulate(np.random.default_rng(seed))
