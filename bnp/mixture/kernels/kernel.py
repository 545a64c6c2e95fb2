"""What the sampler and the summaries ask of a kernel."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from bnp.base import Floats
from bnp.mixture.data import Data, Labels


class Learnable(NamedTuple):
    """A hyperparameter in (low, high), which `constants` holds at `place` as factor x + shift."""

    place: int
    low: float
    high: float
    factor: float = 1.0
    shift: float = 0.0


class Kernel(ABC):
    """A density exp(statistics(y) . eta + log_base(y)), with a conjugate base measure for eta.

    A subclass needs the five abstract steps. The data arrive as an (n, dimension) array, less the
    `origin`. numba compiles the static methods, anew for each fit if they are a user's.

    Attributes
    ----------
    dimension : int
        The number of columns.
    discrete : bool
        Whether the data are whole numbers, and the density a probability.
    """

    dimension = 1
    discrete = False

    @abstractmethod
    def statistics(self, y: Floats) -> Floats:
        """Step: compute the sufficient statistics.

        Parameters
        ----------
        y : (n, dimension) array
            The data, less the origin.

        Returns
        -------
        (p, n) array
            A row for each statistic. The first row is all 1.
        """

    @abstractmethod
    def log_base(self, y: Floats) -> Floats:
        """Step: compute the part of the log density that is free of the parameter.

        Parameters
        ----------
        y : (n, dimension) array
            The data, less the origin.

        Returns
        -------
        (n,) array
            Minus infinity marks an impossible value, which is then refused.
        """

    @abstractmethod
    def constants(self, n: int, origin: Floats) -> Floats:
        """Step: gather the numbers that the compiled steps need.

        Parameters
        ----------
        n : int
            The most points that a cluster can have.
        origin : (dimension,) array
            The point from which the data are measured.

        Returns
        -------
        array
            Any numbers, in one dimension.
        """

    @staticmethod
    @abstractmethod
    def log_marginal(constants: Floats, sums: Floats) -> float:
        """Step: compute a cluster's log marginal likelihood. It must allocate no array.

        Parameters
        ----------
        constants : array
            What the step `constants` returned.
        sums : (p,) array
            The sums of the cluster's statistics, which may be overwritten.

        Returns
        -------
        float
            The log marginal likelihood, without the `log_base` terms.
        """

    @staticmethod
    @abstractmethod
    def draw(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Step: draw a parameter from the posterior given a cluster.

        Parameters
        ----------
        constants : array
            What the step `constants` returned.
        sums : (p,) array
            The sums of the cluster's statistics, all 0 if it is empty. They may be overwritten.
        rng : Generator
            The source of randomness.
        eta : (p,) array
            Where to write the draw.
        """

    # The steps for summaries.

    def parameters(self, eta: Floats, origin: Floats) -> dict[str, Floats]:
        """Step: name the parameters of some components.

        Parameters
        ----------
        eta : (atoms, p) array
            A row for each component.
        origin : (dimension,) array
            The point from which the data are measured.

        Returns
        -------
        dict of arrays
            By default "eta" itself. `law` and `MixtureFit.mixtures` get these.
        """
        return {"eta": eta}

    def law(self, **parameters: Floats) -> Any:
        """Step: give the components' law, for a fit's `cdf`, `quantile`, `sample` and `clusters`.

        Parameters
        ----------
        **parameters : array
            What the step `parameters` returned.

        Returns
        -------
        frozen scipy.stats distribution
            One law for each component, by broadcasting.
        """
        raise TypeError(
            f"this summary needs the method law() of {type(self).__name__}: see docs/extending.md"
        )

    def cdf(self, y: Floats, **parameters: Floats) -> Floats:
        """Step: return the distribution function at `y` of components with these `parameters`."""
        return self.law(**parameters).cdf(y)

    def sample(self, rng: np.random.Generator, **parameters: Floats) -> Floats:
        """Step: draw from `rng` one observation from each component with these `parameters`."""
        return self.law(**parameters).rvs(random_state=rng)

    # The steps that guard the data.

    def origin(self, y: Floats) -> Floats:
        """Step: choose a point from which to measure the data, so that sums keep their digits.

        Parameters
        ----------
        y : (n, dimension) array
            The data.

        Returns
        -------
        (dimension,) array
            By default 0.
        """
        return np.zeros(self.dimension)

    def too_far(self, y: Floats, origin: Floats) -> Any:
        """Step: find the points whose sums of statistics would lose too many digits.

        Parameters
        ----------
        y : (n, dimension) array
            The data, less the origin.
        origin : (dimension,) array
            The point from which the data are measured.

        Returns
        -------
        (n,) array of bool
            The rows to refuse; by default none.
        """
        return np.zeros(len(y), dtype=bool)

    def check(self, data: Data, origin: Floats) -> None:
        """Step: refuse `data` that the kernel cannot describe, measured from this `origin`."""
        if self.discrete:
            data.refuse(data.values != np.round(data.values), "is not a whole number")
        if data.has_intervals and type(self).impute is Kernel.impute:
            why = f"stands for an interval, but {type(self).__name__} takes exact values only"
            data.refuse(data.lower < data.upper, why)
        y = data.on_line - origin
        farthest = np.abs(y) == np.abs(y).max(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            too_far = self.too_far(y, origin)
            impossible = ~np.isfinite(self.log_base(y) + self.statistics(y).sum(axis=0))
        why = "is too far from the other rows, on the kernel's scale, for double precision"
        data.refuse(too_far[:, None] & farthest, why)
        data.refuse(impossible[:, None] & farthest, f"is impossible under {type(self).__name__}")

    # The steps for overrelaxation, which speeds the chain where heavy clusters overlap.

    #: Whether the kernel has the next two steps.
    overrelaxes = False

    @staticmethod  # noqa: B027
    def from_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Step: do as `draw` does with `constants`, `sums` and `rng`, from the noise in `eta`.

        On entry, each place of `eta` but the first holds a standard normal variable.
        """

    @staticmethod  # noqa: B027
    def to_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Step: undo `from_noise`, given its `constants` and `sums`.

        If `eta` is a posterior draw, it must become standard normal, perhaps with help from `rng`.
        """

    # The steps for hyperparameters and intervals. A kernel that has neither needs none of them.

    #: So many of the first constants are hyperparameters, which the chain may change and records.
    hyperparameters = 0

    def learnable(self, origin: Floats) -> dict[str, Learnable]:
        """Step: describe the hyperparameters that `learn` takes, for data about the `origin`."""
        return {}

    def chain_statistics(self, y: Floats) -> Floats:
        """Step: return the statistics of `y` that the chain uses, which may be regularized."""
        return self.statistics(y)

    @staticmethod  # noqa: B027
    def refresh(constants: Floats) -> None:
        """Step: derive the other `constants` again, after a hyperparameter has changed."""

    @staticmethod  # noqa: B027
    def update(constants: Floats, sums: Floats, rng: np.random.Generator) -> None:
        """Step: redraw from `rng` the `constants` that the kernel learns by itself.

        They are drawn given the clusters, whose statistics are the rows of `sums`.
        """

    @staticmethod
    def leap(constants: Floats, rng: np.random.Generator) -> float:
        """Step: propose from `rng` a large change of those `constants`.

        The result is its log Metropolis-Hastings ratio, were there no data.
        """
        return 0.0

    @staticmethod  # noqa: B027
    def impute(
        constants: Floats,
        eta: Floats,
        labels: Labels,
        lower: Floats,
        upper: Floats,
        statistics: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Step: redraw from `rng` the `statistics` of the rows that are intervals.

        Row i lies between `lower[i]` and `upper[i]`, and has the parameter `eta[labels[i]]`.
        The `constants` are those of `log_marginal`.
        """
