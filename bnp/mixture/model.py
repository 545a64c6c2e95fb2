"""A mixture as the chains see it: what does not change while they run."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from bnp.base import Floats, Ints
from bnp.mixture.data import Data
from bnp.mixture.kernels import AdaptiveNormal, Kernel, Learnable
from bnp.mixture.moves.parameters import PER_UNIT, REACH, Learned, tabulate_quantiles
from bnp.mixture.steps import Steps, compile_steps
from bnp.priors import Prior, augmented


class Schedule(NamedTuple):
    """The work of one iteration. A fraction is a chance."""

    split_merges: float
    peels: int
    births: bool  # a sweep of births and deaths
    reseats: float
    early_reseats: float  # more of them at first, which fade over some hundred iterations
    overshoot: float  # of `overrelax`; with 0, every draw is made afresh
    deal_size: float = inf  # a split or a merger of more points is tried less often
    urn_period: int = 1
    impute_period: int = 1
    allocates: bool = True

    @classmethod
    def for_data(cls, data: Data, adaptive: bool, urn_period: int) -> "Schedule":
        """Share the time among the moves; `make bench PARTS=moves` shows what each is worth."""
        n, d = data.values.shape
        several = n > 1
        # Splits are needed where births are seldom lucky: in several columns, or among clusters of
        # learned widths. But a deal costs d^2 or more a point, and finding its points costs n.
        need = min(n * d**2 / 100, 2 if d == 1 else 8) if adaptive else 0.8 * (d > 1)
        split_merges = 0.03 + need * min(25 / d**2, 1) * min(2000 / n, 1)
        only_rounded = (data.upper - data.lower <= 1.001 * data.precision).all()
        return cls(
            split_merges=split_merges * several,
            deal_size=60 + 0.02 * n / split_merges,
            peels=min(int(sqrt(n) / 30), 10),
            births=several,
            reseats=0.004 if adaptive else 0.0005,
            early_reseats=0.3 if adaptive else 0.02,
            overshoot=0.85 if adaptive else 0.6,
            urn_period=urn_period,
            impute_period=4 if only_rounded and d > 1 else 1,
        )


@dataclass(frozen=True, eq=False)
class Model:
    """All that a worker needs, apart from the state of a chain.

    The rows are on the line, less the origin, and in a fixed shuffled order, so that sorted data
    mix as well as any.
    """

    kernel: Kernel
    urn: augmented.Urn
    order: Ints  # the user's row in each place
    origin: Floats
    values: Floats  # (n, d)
    lower: Floats  # (n, d), or empty if all are exact
    upper: Floats
    statistics: Floats  # (p, n)
    constants: Floats
    learned: Learned
    names: tuple[str, ...]  # of the learned scalars, but for the latent variable, which is last
    schedule: Schedule
    cells: int  # the number of rows that differ by more than their rounding
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def imputes(self) -> bool:
        """Whether any value is an interval."""
        return self.lower.size > 0

    @property
    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """The recorded values and their ends, or nothing if all are exact."""
        return self.values if self.imputes else self.lower, self.lower, self.upper

    def head(self, rows: int) -> "Model":
        """Return the model of the first rows alone, but with the urn and the constants of all."""
        return replace(
            self,
            values=self.values[:rows],
            lower=self.lower[:rows],
            upper=self.upper[:rows],
            statistics=self.statistics[:, :rows].copy(),
            schedule=self.schedule._replace(split_merges=2.0, deal_size=inf),
        )

    @property
    def steps(self) -> Steps:
        """The compiled steps."""
        return compile_steps(self.kernel, self.urn, self.identity, self.imputes)


def _offered(urn: augmented.Urn, kernel: Kernel, origin: Floats) -> dict[str, Learnable]:
    places = {"sigma": augmented.SIGMA, "theta": augmented.THETA}
    of_prior = {name: Learnable(places[name], *domain) for name, domain in urn.domains.items()}
    return of_prior | kernel.learnable(origin)


def tabulate_laws(
    learn: Mapping[str, Any], prior: Prior, kernel: Kernel, data: Data
) -> dict[str, Floats]:
    """Check what is to be learned, and tabulate each law; one for a vector serves each entry."""
    urn = prior.urn(min(len(data.values), 2), tuple(learn))
    offered = _offered(urn, kernel, kernel.origin(data.on_line))
    laws = {}
    for wanted, law in learn.items():
        names = [name for name in offered if name.partition("[")[0] == wanted]
        if not names:
            possible = sorted({name.partition("[")[0] for name in offered})
            advice = "; the default kernel learns its own" * isinstance(kernel, AdaptiveNormal)
            raise ValueError(
                f"cannot learn {wanted!r} under {prior} and this kernel, only {possible}{advice}"
            )
        for name in names:
            laws[name] = tabulate_quantiles(wanted, law, offered[name].low, offered[name].high)
    return dict(sorted(laws.items()))


def _count_cells(data: Data) -> int:
    if not data.precision.all():
        return len(data.values)
    steps = np.round((data.values - data.values[0]) / data.precision)
    return len(np.unique(steps[:100_000], axis=0))


def build(data: Data, prior: Prior, kernel: Kernel, laws: Mapping[str, Floats]) -> Model:
    """Put the data, the prior's urn and the kernel into the form that the chains read."""
    n = len(data.values)
    origin = kernel.origin(data.on_line)
    kernel.check(data, origin)
    order = np.random.default_rng(0).permutation(n)
    values = data.on_line[order] - origin
    lower = upper = np.empty((0, 0))
    if data.has_intervals:
        lower = data.support.to_line(data.lower[order]) - origin
        upper = data.support.to_line(data.upper[order]) - origin

    urn = prior.urn(n, tuple(laws))
    offered = _offered(urn, kernel, origin)
    scalars = [offered[name] for name in laws]
    of_kernel = [name not in urn.domains for name in laws]
    places = [scalar.place for scalar in scalars]
    widths = [2.0] * len(laws)
    quantiles = [one.factor * table + one.shift for one, table in zip(scalars, laws.values())]
    if urn.latent_width:
        of_kernel.append(False)
        places.append(augmented.LATENT)
        widths.append(urn.latent_width)
    learned = Learned(
        of_kernel=np.array(of_kernel, dtype=np.int64),
        places=np.array(places, dtype=np.int64),
        widths=np.array(widths, dtype=float),
        quantiles=np.reshape(quantiles, (len(laws), 2 * REACH * PER_UNIT + 1)),
    )
    return Model(
        kernel=kernel,
        urn=urn,
        order=order,
        origin=origin,
        values=values,
        lower=lower,
        upper=upper,
        statistics=np.ascontiguousarray(kernel.chain_statistics(values), dtype=float),
        constants=np.array(kernel.constants(n + 1, origin), dtype=float),
        learned=learned,
        names=tuple(laws),
        cells=_count_cells(data),
        schedule=Schedule.for_data(data, isinstance(kernel, AdaptiveNormal), urn.period),
    )
