"""Advance chains side by side, in short rounds, so that progress shows and a stop loses little."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

from bnp.mixture import record
from bnp.mixture.chain import advance
from bnp.mixture.first_use import compile_side_by_side
from bnp.mixture.model import Model
from bnp.mixture.record import Record
from bnp.mixture.state import State

#: The seconds that a round should take, in threads and where the model must travel to a worker.
#: No draw depends on them.
ROUND, REMOTE_ROUND = 0.5, 2.0


class Chains(NamedTuple):
    """Where the chains are, and what they have drawn since their first `burn` iterations."""

    states: list[State]
    records: list[Record]
    burn: int

    @property
    def draws(self) -> int:
        """The number of draws in each."""
        return len(self.records[0].trace)

    def burnt(self, burn: int) -> "Chains":
        """Lengthen the burn-in, by discarding draws."""
        records = [record.discard(one, burn - self.burn) for one in self.records]
        return Chains(self.states, records, burn)


class Round(NamedTuple):
    """What each chain drew from the iteration `first` on."""

    first: int
    records: list[Record]

    def thinned(self, strides: tuple[int, int]) -> "Round":
        """Keep the details at these spacings only."""
        return self._replace(records=[record.thin(r, self.first, strides) for r in self.records])


def _joined(states: list[State], rounds: list[Round], burn: int) -> Chains:
    by_chain = zip(*(one.records for one in rounds))
    return Chains(states, [record.join(list(records)) for records in by_chain], burn)


def _wait_to_start(futures: list[Future], bar: Any) -> None:
    while wait(futures, timeout=1).not_done:
        bar.set_description("starting (compiling, if this is the first fit)", refresh=False)
        bar.update(0)


def run(
    model: Model, chains: Chains, draws: int, executor: Executor | None, progress: bool
) -> Iterator[Callable[[], Chains]]:
    """Go on until each chain has so many draws.

    After every round, yield a function that returns the chains so far. Only the last need be
    called, which spares a copy of all the draws in each round.
    """
    from tqdm.auto import tqdm

    states, records, burn = chains
    p, n = model.statistics.shape
    entries = n * (1 + model.imputes * model.kernel.dimension)
    now = states[0].iteration
    length = max(1, min(200_000 // (n * p), 2000))
    rounds = [Round(burn, records)]
    strides = (1, 1)
    pool = executor or ThreadPoolExecutor(min(len(states), os.process_cpu_count() or 1))
    hidden = {} if progress else {"disable": True}
    bar = tqdm(total=burn + draws, initial=now, delay=2, leave=False, miniters=0, **hidden)
    futures = []
    try:
        if not executor:
            _wait_to_start([pool.submit(compile_side_by_side, model)], bar)
        while now < burn + draws:
            iterations = min(length, (burn if now < burn else burn + draws) - now)
            wider = record.strides(now + iterations - burn, len(states), p, entries)
            if wider != strides:
                strides = wider
                rounds = [one.thinned(strides) for one in rounds]
            began = time.monotonic()
            futures = [pool.submit(advance, model, s, iterations, burn, strides) for s in states]
            if not executor and now == 0:
                _wait_to_start(futures, bar)
            results = [future.result() for future in futures]
            elapsed = time.monotonic() - began

            states = [state for state, _ in results]
            rounds = [*rounds, Round(now, [drawn for _, drawn in results])]
            now += iterations
            yield partial(_joined, states, rounds, burn)
            bar.set_description("sampling", refresh=False)
            bar.update(iterations)
            rate = iterations / (elapsed + 1e-6)
            length = max(1, min(10 * length, int(rate * (REMOTE_ROUND if executor else ROUND))))
    finally:
        for future in futures:
            future.cancel()
        bar.close()
        if executor is None:
            pool.shutdown(wait=False)
