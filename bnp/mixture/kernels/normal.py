"""The normal kernels whose hyperparameters a user chooses."""

from math import inf, log, log1p, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnp.base import Floats, positive, real, reals, require
from bnp.mixture.kernels import wishart
from bnp.mixture.kernels.gaussian import Gaussian
from bnp.mixture.kernels.kernel import Learnable
from bnp.values import assign, value


class NormalInverseWishart(Gaussian):
    """Normal clusters whose means and covariances have the conjugate base measure."""

    @property
    def hyperparameters(self) -> int:  # type: ignore[override]
        """The number of constants up to the end of W."""
        return wishart.count_hyperparameters(self.dimension)

    @staticmethod
    def refresh(constants: Floats) -> None:
        """Derive the prior's sums of statistics."""
        wishart.refresh(constants)

    @staticmethod
    def log_marginal(constants: Floats, sums: Floats) -> float:
        """Return a cluster's log marginal likelihood."""
        return wishart.log_marginal(constants, sums)

    @staticmethod
    def draw(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Draw the precision and the mean."""
        wishart.draw(constants, sums, rng, eta)

    @property
    def overrelaxes(self) -> bool:  # type: ignore[override]
        """On the line, unless a subclass draws from a posterior of its own."""
        return self.dimension == 1 and self.draw is NormalInverseWishart.draw

    @staticmethod
    def from_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Make the precision and the mean."""
        wishart.from_noise(constants, sums, rng, eta)

    @staticmethod
    def to_noise(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Standardize the precision and the mean."""
        wishart.to_noise(constants, sums, rng, eta)


@value
class MultivariateNormal(NormalInverseWishart):
    """Normal clusters, with cov ~ InvWishart(df, scale) and mean ~ Normal(m0, cov / k0).

    Parameters
    ----------
    m0 : (d,) array_like
        The centre of the clusters' means. `fit_mixture` can learn it.
    k0 : float
        Positive: the smaller, the farther apart the means. `fit_mixture` can learn it.
    df : float
        Above d - 1: the larger, the more alike the covariances.
    scale : (d, d) array_like
        Symmetric and positive definite: df times a typical covariance.
    """

    m0: Any
    k0: float
    df: float
    scale: Floats

    def __init__(self, *, m0: ArrayLike, k0: float, df: float, scale: ArrayLike) -> None:
        m0 = np.atleast_1d(reals("m0", m0))
        scale = np.atleast_2d(reals("scale", scale))
        df = real("df", df)
        d = m0.size
        if m0.shape != (d,) or scale.shape != (d, d):
            raise ValueError(
                f"m0 has shape {m0.shape} and scale {scale.shape}, but they must be (d,) and (d, d)"
            )
        require(np.isfinite(m0), "m0", m0, "finite")
        require(df > d - 1, "df", df, f"above d - 1 = {d - 1}")
        symmetric = np.isfinite(scale) & np.isclose(scale, scale.T, atol=0)
        require(symmetric, "scale", scale, "finite and symmetric")
        try:
            np.linalg.cholesky(scale)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"scale = {scale.tolist()}, but it must be positive definite"
            ) from None
        assign(self, m0=m0, k0=positive("k0", k0), df=df, scale=scale, dimension=d)

    def origin(self, y: Floats) -> Floats:
        """Return a robust form of the posterior mean of one cluster that held all the data."""
        median = super().origin(y)
        return median + (self.m0 - median) * self.k0 / (self.k0 + len(y))

    def too_far(self, y: Floats, origin: Floats) -> Any:
        """Compare squared distances with the least scale that a cluster there can have."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.scale))
        from_origin = np.square(whiten @ y.T).sum(axis=0)
        if self.dimension > 1:
            return from_origin > 1e13
        from_m0 = np.square(whiten @ (y + (origin - self.m0)).T).sum(axis=0)
        return from_origin > np.minimum(1e11 * (1 + min(self.k0, 1) * from_m0), 1e190)

    def constants(self, n: int, origin: Floats) -> Floats:
        """Lay out the hyperparameters."""
        m0 = self.m0 - origin
        return wishart.lay_out(n, m0, self.k0, self.df, self.scale / self.df, np.zeros(0))

    def learnable(self, origin: Floats) -> dict[str, Learnable]:
        """Offer k0, and each coordinate of m0."""
        names = ["m0"] if origin.size == 1 else [f"m0[{i}]" for i in range(origin.size)]
        offered = {
            name: Learnable(wishart.M0 + i, -inf, inf, shift=-origin[i])
            for i, name in enumerate(names)
        }
        return offered | {"k0": Learnable(wishart.K0, 0, inf)}


@value
class Normal(MultivariateNormal):
    """Normal clusters on the line, with var ~ InvGamma(a0, scale b0) and mean ~ N(m0, var / k0).

    `fit_mixture` can learn m0, k0 and b0.

    Parameters
    ----------
    m0 : float
        The centre of the clusters' means.
    k0 : float
        Positive: the smaller, the farther apart the means.
    a0 : float
        Positive: the larger, the more alike the variances.
    b0 : float
        Positive: a0 times a typical variance.
    """

    m0: float
    k0: float
    a0: float
    b0: float

    def __init__(self, *, m0: float, k0: float, a0: float, b0: float) -> None:
        m0 = real("m0", m0)
        a0 = positive("a0", a0)
        b0 = positive("b0", b0)
        super().__init__(m0=m0, k0=k0, df=2 * a0, scale=2 * b0)
        assign(self, m0=m0, a0=a0, b0=b0)

    def learnable(self, origin: Floats) -> dict[str, Learnable]:
        """Offer m0, k0 and b0."""
        b0 = Learnable(wishart.M0 + 1, 0, inf, factor=1 / self.a0)
        return super().learnable(origin) | {"b0": b0}


MEAN, K0, PRECISION = range(3)


@value
class NormalKnownVariance(Gaussian):
    """Normal clusters on the line, with a known standard deviation and mean ~ Normal(m0, s0^2).

    Parameters
    ----------
    sd : float
        The standard deviation of every cluster.
    m0 : float
        The centre of the clusters' means. `fit_mixture` can learn it.
    s0 : float
        The standard deviation of those means.
    """

    sd: float
    m0: float
    s0: float

    hyperparameters = 1

    def __init__(self, *, sd: float, m0: float, s0: float) -> None:
        assign(self, sd=positive("sd", sd), m0=real("m0", m0), s0=positive("s0", s0))

    def too_far(self, y: Floats, origin: Floats) -> Any:
        """Allow a million standard deviations."""
        return np.abs(y[:, 0]) > 1e6 * self.sd

    def constants(self, n: int, origin: Floats) -> Floats:
        """Return m0, the number of points that the prior is worth, and the precision."""
        return np.array([self.m0 - origin[0], (self.sd / self.s0) ** 2, self.sd**-2])

    def learnable(self, origin: Floats) -> dict[str, Learnable]:
        """Offer m0."""
        return {"m0": Learnable(MEAN, -inf, inf, shift=-origin[0])}

    @staticmethod
    def log_marginal(constants: Floats, sums: Floats) -> float:
        """Return a cluster's log marginal likelihood."""
        m0 = constants[MEAN]
        k0 = constants[K0]
        precision = constants[PRECISION]
        m = sums[0]
        explained = (sums[1] ** 2 + k0 * m0 * (2 * sums[1] - m * m0)) / (k0 + m)
        return (m * log(precision) - precision * (sums[2] - explained) - log1p(m / k0)) / 2

    @staticmethod
    def draw(constants: Floats, sums: Floats, rng: np.random.Generator, eta: Floats) -> None:
        """Draw the mean."""
        precision = constants[PRECISION]
        k = constants[K0] + sums[0]
        mean = (constants[K0] * constants[MEAN] + sums[1]) / k
        mean += rng.standard_normal() / sqrt(k * precision)
        eta[0] = (log(precision) - precision * mean * mean) / 2
        eta[1] = precision * mean
        eta[2] = -precision / 2
