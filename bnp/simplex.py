"""Laws on the simplex that are closed under adding coordinates, and so define random measures.

References
----------
Ferguson (1973), A Bayesian analysis of some nonparametric problems, Annals of Statistics 1.
Lijoi, Mena and Prünster (2005), Hierarchical mixture modeling with normalized inverse-Gaussian
priors, Journal of the American Statistical Association 100.
Carlton (2002), A family of densities derived from the three-parameter Dirichlet process, Journal
of Applied Probability 39.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from math import log, pi
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bnp import special
from bnp.base import Floats, Seed, integers, real, reals, require, sample_size
from bnp.numerics.scalars import log_gamma_excess, log_gamma_excesses
from bnp.numerics.variates import log_gamma, log_inverse_gaussian
from bnp.values import assign, value


def _parameters(name: str, values: ArrayLike) -> Floats:
    array = reals(name, values)
    if array.ndim != 1 or not array.size:
        raise ValueError(
            f"{name} = {values!r}, but it must be a list with one number for each coordinate"
        )
    require((array >= 0) & (array < np.inf), name, array, "finite and at least 0")
    require(array.any(), f"the sum of {name}", 0, "positive")
    return array


def _log_misfit(y: Floats, p: Floats) -> Floats:
    """Return the log of sum((y - p)^2 / y), which is sum(p^2 / y) - 1 without cancellation."""
    with np.errstate(divide="ignore"):
        return 2 * np.log(np.hypot.reduce((y - p) / np.sqrt(y), axis=-1))


class SimplexLaw(ABC):
    """An additive law of K non-negative coordinates with sum 1.

    A coordinate whose parameter is zero is zero, and the density is then that of the others.

    Parameters
    ----------
    alpha : (K,) array_like
        A parameter for each coordinate: non-negative, and not all zero.
    """

    alpha: Floats

    def __init__(self, alpha: ArrayLike) -> None:
        assign(self, alpha=_parameters("alpha", alpha))

    def logpdf(self, y: ArrayLike) -> Floats:
        """Log density, with respect to Lebesgue measure on all coordinates but the last.

        Parameters
        ----------
        y : (..., K) array_like
            Points of the simplex.

        Returns
        -------
        ndarray
            One value for each point. On the boundary it is the density's limit.
        """
        y = reals("y", y)
        if y.shape[-1:] != self.alpha.shape:
            raise ValueError(
                f"y has shape {y.shape}, but its last axis must hold all {self.alpha.size} "
                "coordinates"
            )
        total = y @ np.ones(self.alpha.size)
        require(np.abs(total - 1) < 1e-6, "the sum of y", total, "1")
        if self.alpha.all() and self.alpha.size > 1 and y.min(initial=1) > 0:
            return self.compute_logpdf(y, self.alpha)
        require(y >= 0, "y", y, "at least 0")
        return self._logpdf_with_zeros(y)

    def _logpdf_with_zeros(self, y: Floats) -> Floats:
        used = self.alpha > 0
        impossible = (y[..., ~used] > 0).any(axis=-1)
        y = y[..., used]
        alpha = self.alpha[used]
        if alpha.size == 1:
            return np.where(impossible, -np.inf, 0.0)[()]
        zero = y == 0
        order = np.where(zero.any(axis=-1), self.compute_boundary_order(1.0 * zero, alpha), 0)
        inside = self.compute_logpdf(np.where(zero, 1e-300, y), alpha)
        return np.select([impossible | (order > 0), order < 0], [-np.inf, np.inf], inside)[()]

    def pdf(self, y: ArrayLike) -> Floats:
        """Density, with respect to Lebesgue measure on all coordinates but the last.

        Parameters
        ----------
        y : (..., K) array_like
            Points of the simplex.

        Returns
        -------
        ndarray
            One value for each point. On the boundary it is the density's limit.
        """
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(y))

    def sample(self, size: int, *, rng: Seed = None, log: bool = False) -> Floats:
        """Draw points of the simplex.

        Parameters
        ----------
        size : int
            The number of independent draws.
        rng : Generator or seed, optional
            The source of randomness.
        log : bool
            Return logarithms, which never underflow.

        Returns
        -------
        (size, K) ndarray
            A point in each row.
        """
        size = sample_size(size, self.alpha.size)
        log_masses = self.draw_log_masses(size, np.random.default_rng(rng))
        normalize = scipy.special.log_softmax if log else scipy.special.softmax
        return normalize(log_masses, axis=1)

    def mean(self) -> Floats:
        """Return the mean.

        Returns
        -------
        (K,) ndarray
            The mean of each coordinate.
        """
        return self.alpha / self.alpha.sum()

    def cov(self) -> Floats:
        """Return the covariance matrix.

        Returns
        -------
        (K, K) ndarray
            I (diag(p) - p p'), where p is the mean and I the `variance_factor`.
        """
        products = np.outer(self.mean(), self.mean())
        np.fill_diagonal(products, 0)  # p_i times the sum of the others does not cancel at p_i = 1
        return self.variance_factor() * (np.diag(products.sum(axis=1)) - products)

    @abstractmethod
    def variance_factor(self) -> float:
        """Return the one number that sets the spread.

        Returns
        -------
        float
            The constant I in Var Y_i = I p_i (1 - p_i), where p is the mean.
        """

    def merge(self, groups: Sequence[Sequence[int]]) -> Self:
        """Add coordinates together.

        Parameters
        ----------
        groups : list of lists of int
            Together they must hold each coordinate's index once.

        Returns
        -------
        SimplexLaw
            The law of the sums over the groups, which is of the same family.
        """
        indices = [integers("groups", group).ravel() for group in groups]
        if sorted(i for group in indices for i in group) != list(range(self.alpha.size)):
            raise ValueError(
                f"groups = {groups}, but they must hold each of 0 to {self.alpha.size - 1} once"
            )
        return self.with_alpha(np.array([self.alpha[group].sum() for group in indices]))

    # The steps that a family overrides.

    def with_alpha(self, alpha: Floats) -> Self:
        """Step: build another law of the family, for `merge`.

        Parameters
        ----------
        alpha : ndarray
            A parameter for each coordinate.

        Returns
        -------
        SimplexLaw
            The law with these, and any other parameter kept.
        """
        return type(self)(alpha)

    @abstractmethod
    def compute_logpdf(self, y: Floats, alpha: Floats) -> Floats:
        """Step: evaluate the density inside the simplex.

        Parameters
        ----------
        y : (..., K) ndarray
            Points with positive coordinates.
        alpha : (K,) ndarray
            Their parameters, all positive.

        Returns
        -------
        ndarray
            The log density at each point.
        """

    @abstractmethod
    def compute_boundary_order(self, zero: Floats, alpha: Floats) -> Floats:
        """Step: describe the density as some coordinates fall to 0 like t.

        Parameters
        ----------
        zero : (..., K) ndarray
            1 at these coordinates, and 0 at the others.
        alpha : (K,) ndarray
            The parameters, all positive.

        Returns
        -------
        ndarray
            The power of t that the density follows at each point.
        """

    @abstractmethod
    def draw_log_masses(self, size: int, rng: np.random.Generator) -> Floats:
        """Step: draw the coordinates before they are divided by their sum.

        Parameters
        ----------
        size : int
            The number of independent draws.
        rng : Generator
            The source of randomness.

        Returns
        -------
        (size, K) ndarray
            Their logarithms.
        """


@value
class Dirichlet(SimplexLaw):
    """The law of independent Gamma(alpha_i, 1) variables divided by their sum.

    Parameters
    ----------
    alpha : (K,) array_like
        Non-negative, and not all zero.

    Examples
    --------
    >>> bnp.Dirichlet([1, 2, 3]).merge([[0, 1], [2]])
    Dirichlet(alpha=[3.0, 3.0])
    """

    alpha: Floats

    @cached_property
    def _log_constant(self) -> float:
        alpha = self.alpha[self.alpha > 0]
        excess = log_gamma_excess(alpha.sum()) - log_gamma_excesses(alpha).sum()
        return excess - np.log(alpha / alpha.sum()).sum()

    @cached_property
    def _underflows(self) -> bool:
        return bool(self.alpha.min() < 0.1)

    def compute_logpdf(self, y: Floats, alpha: Floats) -> Floats:
        """Measure y against the mean, so that large parameters do not cancel."""
        ratio = y * (alpha.sum() / alpha)
        return self._log_constant + np.log(ratio) @ (alpha - 1) - (ratio - 1) @ alpha

    def compute_boundary_order(self, zero: Floats, alpha: Floats) -> Floats:
        """Add the powers alpha_i - 1."""
        return zero @ (alpha - 1)

    def draw_log_masses(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw gamma variables."""
        return log_gamma(self.alpha, (size, self.alpha.size), rng)

    def sample(self, size: int, *, rng: Seed = None, log: bool = False) -> Floats:
        """Draw as `SimplexLaw.sample` does, through NumPy where its draws do not underflow."""
        if log or self._underflows:
            return super().sample(size, rng=rng, log=log)
        return np.random.default_rng(rng).dirichlet(self.alpha, sample_size(size, self.alpha.size))

    def variance_factor(self) -> float:
        """Return 1 / (1 + M), where M is the sum of alpha."""
        return float(1 / (1 + self.alpha.sum()))


@value
class NormalizedInverseGaussian(SimplexLaw):
    """The law of independent inverse Gaussian IG(alpha_i, 1) variables divided by their sum.

    Parameters
    ----------
    alpha : (K,) array_like
        Non-negative, and not all zero.

    Examples
    --------
    >>> bnp.NormalizedInverseGaussian.matching(bnp.Dirichlet([1, 1])).alpha.round(6)
    array([0.353882, 0.353882])
    """

    alpha: Floats

    @classmethod
    def matching(cls, dirichlet: Dirichlet) -> Self:
        """Match the mean and the covariance of a Dirichlet law.

        Parameters
        ----------
        dirichlet : Dirichlet
            Its total mass must exceed 1.

        Returns
        -------
        NormalizedInverseGaussian
            The one law of this family with these two moments.
        """
        total = dirichlet.alpha.sum()
        if not total > 1:
            raise ValueError(
                f"the Dirichlet law's total mass is {total:g}, but the total mass must exceed 1: "
                "no normalized inverse Gaussian law has so large a variance"
            )

        def excess_variance(mass: float) -> Floats:
            return special.scaled_expint(3, mass) * (1 + total) - 1

        mass = scipy.optimize.brentq(excess_variance, 0, 2 * total, xtol=1e-300, rtol=1e-15)
        return cls(mass * dirichlet.mean())

    def compute_logpdf(self, y: Floats, alpha: Floats) -> Floats:
        """Evaluate the Bessel function K of order K / 2 at sqrt(A), where A = sum(alpha^2 / y)."""
        total = alpha.sum()
        half = alpha.size / 2
        growth = np.logaddexp(0, _log_misfit(y, alpha / total)) / 2  # log(sqrt(A) / total)
        bessel = special.log_scaled_bessel_k(half, total * np.exp(growth))
        bessel -= total * np.expm1(growth)  # exp(total - sqrt(A)), which would cancel
        constant = np.log(alpha).sum() + log(2) - half * log(2 * pi * total)
        return constant + bessel - half * growth - 1.5 * np.log(y).sum(axis=-1)

    def compute_boundary_order(self, zero: Floats, alpha: Floats) -> Floats:
        """Return a positive power: the density vanishes faster than any."""
        return zero.sum(axis=-1)

    def draw_log_masses(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw inverse Gaussian variables."""
        with np.errstate(divide="ignore"):
            return log_inverse_gaussian(np.log(self.alpha), (size, self.alpha.size), rng)

    def variance_factor(self) -> float:
        """Return a^2 exp(a) Gamma(-2, a), where a is the sum of alpha."""
        return float(special.scaled_expint(3, self.alpha.sum()))


@value
class Carlton(SimplexLaw):
    """The masses that a Pitman-Yor process with sigma = 1/2 gives to K cells.

    Parameters
    ----------
    p : (K,) array_like
        The mean: non-negative, with sum 1.
    theta : float
        Above -1/2. At 0 this is the law of normalized 1/2-stable variables.

    Examples
    --------
    >>> print(bnp.Carlton([0.5, 0.5]).pdf([0.5, 0.5]).round(6))  # the arcsine law: 2 / pi
    0.63662
    """

    p: Floats
    theta: float

    def __init__(self, p: ArrayLike, *, theta: float = 0) -> None:
        p = _parameters("p", p)
        theta = real("theta", theta)
        require(abs(p.sum() - 1) < 1e-6, "the sum of p", p.sum(), "1")
        require(theta > -0.5, "theta", theta, "above -1/2")
        assign(self, p=p, alpha=p, theta=theta)

    def with_alpha(self, alpha: Floats) -> Self:
        """Return the law with the same theta and the mean `alpha`."""
        return type(self)(alpha, theta=self.theta)

    def compute_logpdf(self, y: Floats, alpha: Floats) -> Floats:
        """Evaluate Carlton's density, a power of sum(p^2 / y)."""
        p = alpha / alpha.sum()
        half = alpha.size / 2
        log_gammas = special.log_rising(self.theta + 0.5, half - 0.5)
        constant = log_gammas - (half - 0.5) * log(pi) + np.log(p).sum()
        log_sum = np.logaddexp(0, _log_misfit(y, p))
        return constant - 1.5 * np.log(y).sum(axis=-1) - (self.theta + half) * log_sum

    def compute_boundary_order(self, zero: Floats, alpha: Floats) -> Floats:
        """Set the power of the sum against the factors y^(-3/2)."""
        return self.theta + alpha.size / 2 - 1.5 * zero.sum(axis=-1)

    def draw_log_masses(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw the posterior given one observation, a route that holds for a negative theta too.

        The observed atom is a chi-square, in a cell drawn from p. The others add up to inverse
        Gaussians, whose total parameter is Gamma(2 theta + 1).
        """
        with np.errstate(divide="ignore"):
            log_a = log_gamma(2 * self.theta + 1, (size, 1), rng) + np.log(self.mean())
        log_masses = log_inverse_gaussian(log_a, log_a.shape, rng)
        observed = np.arange(size), rng.choice(self.p.size, size, p=self.mean())
        log_chi_square = log(2) + log_gamma(0.5, size, rng)
        log_masses[observed] = np.logaddexp(log_masses[observed], log_chi_square)
        return log_masses

    def variance_factor(self) -> float:
        """Return 1 / (2 (1 + theta))."""
        return 0.5 / (1 + self.theta)
