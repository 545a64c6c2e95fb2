"""The named Gibbs-type priors.

References
----------
Ferguson (1973), A Bayesian analysis of some nonparametric problems, Annals of Statistics 1.
Pitman and Yor (1997), The two-parameter Poisson-Dirichlet distribution derived from a stable
subordinator, Annals of Probability 25.
Lijoi, Mena and Prünster (2007), Controlling the reinforcement in Bayesian non-parametric mixture
models, Journal of the Royal Statistical Society B 69.
"""

import warnings
from abc import abstractmethod
from functools import partial
from math import inf
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bnp.base import (
    Floats,
    Ints,
    elementwise,
    integer,
    positive,
    real,
    representable,
    require,
)
from bnp.crm import GeneralizedGamma
from bnp.crm.views import Cells, Ranked, View
from bnp.numerics.piecewise import accelerate
from bnp.numerics.variates import log_gamma
from bnp.priors import augmented, discovery, estimate, urn, weights
from bnp.priors.gibbs import GibbsPrior, pitman_yor_rest
from bnp.priors.prior import cluster_sizes
from bnp.priors.urn import Opens
from bnp.values import assign, value


class GibbsFamily(GibbsPrior):
    """A Gibbs-type prior with a discount sigma and one more parameter, to calibrate or fit."""

    theta: float
    #: Whether sigma may be other than 0.
    discounted = True

    @classmethod
    def calibrate(cls, *, n: int, clusters: float, sigma: float = 0) -> Self:
        """Return the prior with this sigma that expects `clusters` clusters among n draws.

        Parameters
        ----------
        n : int
            The number of draws, at least 2.
        clusters : float
            The mean number of clusters that is wanted.
        sigma : float
            The discount, in [0, 1).

        Returns
        -------
        GibbsFamily
            A prior of the class on which this is called.

        Raises
        ------
        ValueError
            If no prior of the family does, with the range that can be reached.
        """
        n = integer("n", n, 2, 10**12)
        clusters = real("clusters", clusters)
        sigma = real("sigma", sigma)
        require(0 <= sigma < 1, "sigma", sigma, "in [0, 1)")
        require(cls.discounted or sigma == 0, "sigma", sigma, "0 for a Dirichlet process")
        least = cls.fewest_clusters(n, sigma)
        if not least < clusters < n:
            if least > 1 and abs(clusters / least - 1) < 1e-12:
                return cls.from_mass(sigma, 0.0)
            raise ValueError(
                f"clusters = {clusters:g}, but with n = {n} and sigma = {sigma:g} it must lie "
                f"between {least:.6f}, the least that any {cls.__name__} prior can expect, and {n}"
            )

        def shortfall(mass: float) -> float:
            return clusters - float(cls.from_mass(sigma, mass).expected_clusters(n))

        return cls.from_mass(sigma, estimate.falling_root(shortfall, clusters, 1e-18))

    @classmethod
    def fit(cls, counts: ArrayLike) -> Self:
        """Return the prior of the family under which these counts are likeliest.

        `PitmanYor` searches the finite populations (sigma < 0) too. To forecast new species, prefer
        `fit_species`: a fitted prior treats its estimates as known, and lets the abundant species
        decide them.

        Parameters
        ----------
        counts : array_like
            How often each species was seen: a list, a Series or a table of one column.

        Returns
        -------
        GibbsFamily
            A prior of the class on which this is called.

        Raises
        ------
        ValueError
            If the sample has one species, or only singletons: the likelihood then has no maximum.

        Warns
        -----
        UserWarning
            If the estimate is on the boundary of the family.
        """
        sizes = cluster_sizes(counts)
        estimate.require_maximum(sizes)
        prior = cls.likeliest(sizes)
        if edge := prior.boundary(sizes.size):
            warnings.warn(
                f"the {cls.__name__} estimate is on the boundary of its family: {edge}. "
                "To forecast new species, use bnp.fit_species",
                stacklevel=2,
            )
        return prior

    @classmethod
    def likeliest(cls, counts: Ints) -> Self:
        """Search the family for the maximum of the likelihood of checked counts."""
        return cls.from_mass(*estimate.best_infinite(cls.log_reduced_at, counts, cls.discounted))

    @abstractmethod
    def boundary(self, k: int) -> str:
        """Say which edge of the family this estimate from k species lies on; empty if none."""

    @classmethod
    def fewest_clusters(cls, n: int, sigma: float) -> float:
        """Step: return the infimum of the mean number of clusters in `n` draws, at `sigma`."""
        return 1.0

    @classmethod
    @abstractmethod
    def from_mass(cls, sigma: float, mass: float) -> Self:
        """Step: build a member from `sigma`, and a `mass` that opens more clusters as it grows."""

    @staticmethod
    @abstractmethod
    def log_reduced_at(sigma: float, mass: float, n: float, k: float) -> float:
        """Step: return log(V(n, k) (n - k)!) at `n` and `k`, for ``from_mass(sigma, mass)``."""

    @abstractmethod
    def next_frequency(self, n: int, k: int) -> discovery.Frequency:
        """Step: return the law of a new species' frequency, after `n` draws in `k` clusters."""

    def compute_log_v(self, n: Ints, k: Ints) -> Floats:
        """Take the factorial out of the reduced weight."""
        return self.compute_log_reduced(n, k) - scipy.special.gammaln(n - k + 1)

    def compute_new_species(self, n: int, k: int, m: Ints, total: bool) -> Floats:
        """Average over the frequency of a new species, at a cost that is free of m."""
        frequency = self.next_frequency(n, k)

        def log_curve(log1p_m: Floats) -> Floats:
            return np.log(discovery.curve(frequency, np.expm1(log1p_m), total) + 1e-320)

        out = np.zeros(m.shape)
        nonzero = (m >= (1 if total else 0)) & frequency.chances.any()
        if nonzero.any():
            out[nonzero] = np.exp(accelerate(log_curve, np.log1p(m[nonzero]), 200))
        return out[()]


@value
class PitmanYor(GibbsFamily):
    """The two-parameter Poisson-Dirichlet process.

    After n draws in k clusters, a new value has the chance (theta + k sigma) / (theta + n).

    Parameters
    ----------
    sigma : float
        The discount, below 1.
    theta : float
        Above -sigma. If sigma is negative, -theta / sigma is a whole number: that of the atoms.

    Examples
    --------
    >>> bnp.PitmanYor(sigma=0.5, theta=1).predictive([3, 0, 1])
    array([0.5, 0. , 0.1, 0.4])
    """

    sigma: float
    theta: float
    learnable: ClassVar[tuple[str, ...]] = ("sigma", "theta")

    def __init__(self, *, sigma: float, theta: float) -> None:
        sigma = real("sigma", sigma)
        theta = real("theta", theta)
        require(sigma < 1, "sigma", sigma, "below 1")
        if sigma < 0:
            whole = theta > 0 and abs(round(-theta / sigma) * sigma / theta + 1) < 1e-12
            domain = f"a positive whole multiple of |sigma| = {-sigma}, as sigma is negative"
            require(whole, "theta", theta, domain)
        else:
            require(theta > -sigma, "theta", theta, f"above -sigma = {0 - sigma}")
            representable("theta + sigma", theta + sigma)
        assign(self, sigma=sigma, theta=theta)

    def with_parameters(self, **parameters: float) -> Self:
        """Return a copy with another sigma or theta; see `Prior.with_parameters`."""
        other = super().with_parameters(**parameters)
        PitmanYor.__init__(other, sigma=other.sigma, theta=other.theta)
        return other

    @classmethod
    def from_mass(cls, sigma: float, mass: float) -> Self:
        """Take theta + sigma as the mass."""
        return cls(sigma=sigma, theta=mass - sigma)

    @classmethod
    def likeliest(cls, counts: Ints) -> Self:
        """Take the better of the best infinite population and the best finite one."""
        infinite = super().likeliest(counts)
        if not cls.discounted:
            return infinite
        alpha, species = estimate.best_finite(counts)
        finite = cls(sigma=-alpha, theta=species * alpha)
        return max(infinite, finite, key=lambda prior: prior.compute_log_eppf(counts))

    def boundary(self, k: int) -> str:
        """Name the edges of the finite populations: equal abundances, and none unseen."""
        edges = []
        if self.sigma == -estimate.EQUAL_ABUNDANCES:
            edges.append("the species are equally abundant, and sigma stands for minus infinity")
        if self.sigma < 0 and round(-self.theta / self.sigma) == k:
            edges.append(f"there are no species but the {k} seen")
        return "; ".join(edges)

    @staticmethod
    def log_reduced_at(sigma: float, mass: float, n: float, k: float) -> float:
        """Evaluate the closed form."""
        return weights.pitman_yor(sigma, mass - sigma, n, k)

    def compute_log_reduced(self, n: Any, k: Any) -> Any:
        """Evaluate the closed form."""
        return elementwise(partial(weights.pitman_yor_each, self.sigma, self.theta), n, k)

    def compute_ratio(self, n: int, k: Ints) -> Floats:
        """Return theta + k sigma, which is exactly 0 once finitely many atoms are all seen."""
        if self.sigma < 0:
            return -self.sigma * np.maximum(round(-self.theta / self.sigma) - k, 0)
        return self.theta + k * self.sigma

    def draw_opens(self, n: int, size: int, rng: np.random.Generator) -> Opens:
        """Run the urn."""
        return urn.pitman_yor_opens(self.sigma, self.theta, n, size, rng)

    def next_frequency(self, n: int, k: int) -> discovery.Frequency:
        """Return the Beta(1 - sigma, theta + n + sigma) law."""
        chance = self.compute_ratio(n + 1, np.array([k])) / (self.theta + n)
        return discovery.Frequency(1 - self.sigma, self.theta + n + self.sigma, np.ones(1), chance)

    def urn(self, n: int, learned: tuple[str, ...]) -> augmented.Urn:
        """Return the urn, which can learn its parameters unless the atoms are finitely many."""
        if self.sigma < 0:
            return super().urn(n, learned)
        least_sigma = 0 if "theta" in learned else max(-self.theta, 0)
        domains = {"sigma": (least_sigma, 1), "theta": (0, inf)}
        domains = {name: domains[name] for name in self.learnable}
        return augmented.pitman_yor_urn(self.sigma, self.theta, n, domains)

    def draw_rest(self, draws: augmented.UrnDraws, atoms: int, rng: np.random.Generator) -> Floats:
        """Break sticks off a Gamma(theta + k sigma) mass, which serves all the draws at once."""
        if self.sigma < 0:
            return super().draw_rest(draws, atoms, rng)
        sigma = draws.sigma[:, None]
        shapes = draws.theta[:, None] + sigma * (draws.k[:, None] + np.arange(atoms + 1))
        kept = log_gamma(shapes, shapes.shape, rng)
        broken = log_gamma(1 - sigma, (len(shapes), atoms), rng)
        whole = np.logaddexp(broken, kept[:, 1:])
        log_left = np.column_stack([kept[:, 0], kept[:, 1:] - whole]).cumsum(axis=1)
        return log_left + np.column_stack([broken - whole, np.zeros(len(shapes))])

    def draw_unseen(
        self, n: int, k: int, log_seen: Floats, view: View, rng: np.random.Generator
    ) -> Floats:
        """Draw a Pitman-Yor process with theta + k sigma for theta."""
        size = log_seen.size
        if self.sigma < 0:
            atoms = integer("-theta / sigma", round(-self.theta / self.sigma), most=10**18)
            return view.gamma_atoms(-self.sigma, atoms - k, size, rng)
        return pitman_yor_rest(self.sigma, np.full(size, self.theta + k * self.sigma), view, rng)


@value
class DirichletProcess(PitmanYor):
    """Ferguson's process: the normalized gamma process, and Pitman-Yor's with sigma = 0.

    Parameters
    ----------
    theta : float
        The total mass, positive.

    Examples
    --------
    >>> round(bnp.DirichletProcess.calibrate(n=50, clusters=25).theta, 6)
    19.233567
    """

    theta: float
    learnable = ("theta",)
    discounted = False

    def __init__(self, *, theta: float) -> None:
        assign(self, sigma=0.0, theta=representable("theta", positive("theta", theta)))

    @property
    def crm(self) -> GeneralizedGamma:
        """The gamma process that this prior normalizes."""
        return GeneralizedGamma(theta=self.theta, sigma=0, tau=1)

    @classmethod
    def from_mass(cls, sigma: float, mass: float) -> Self:
        """Take theta as the mass."""
        return cls(theta=mass)


@value
class NGG(GibbsFamily):
    """The normalized generalized gamma process, the only homogeneous NRMI of Gibbs type.

    It depends on theta and tau only through beta = theta tau^sigma / sigma. It is the Dirichlet
    process at sigma = 0, normalized inverse Gaussian at sigma = 1/2, and normalized stable at
    beta = 0.

    Parameters
    ----------
    sigma : float
        In [0, 1).
    theta, tau : float
        Those of `GeneralizedGamma`; tau is 1 unless given.
    beta : float
        At least 0; in place of theta and tau, when sigma is positive.

    Examples
    --------
    >>> print(bnp.NGG(sigma=0.5, beta=1).expected_clusters(50).round(6))
    12.067857
    """

    sigma: float
    theta: float
    tau: float
    learnable = ("sigma", "theta")

    def __init__(
        self,
        *,
        sigma: float,
        theta: float | None = None,
        tau: float | None = None,
        beta: float | None = None,
    ) -> None:
        if beta is not None and theta is None and tau is None:
            sigma = real("sigma", sigma)
            beta = real("beta", beta)
            domain = "in (0, 1) when beta is given; at sigma = 0, give theta"
            require(0 < sigma < 1, "sigma", sigma, domain)
            require(beta >= 0, "beta", beta, "at least 0")
            theta = sigma * beta if beta else sigma
            tau = 1 if beta else 0
        elif beta is not None or theta is None:
            raise ValueError("an NGG needs either beta, or theta with an optional tau")
        crm = GeneralizedGamma(theta=theta, sigma=sigma, tau=1 if tau is None else tau)
        assign(self, sigma=crm.sigma, theta=crm.theta, tau=crm.tau)

    def with_parameters(self, **parameters: float) -> Self:
        """Return a copy with another sigma or theta, and the same tau."""
        other = super().with_parameters(**parameters)
        NGG.__init__(other, sigma=other.sigma, theta=other.theta, tau=other.tau)
        return other

    @property
    def crm(self) -> GeneralizedGamma:
        """The measure that this prior normalizes."""
        return GeneralizedGamma(theta=self.theta, sigma=self.sigma, tau=self.tau)

    @property
    def b(self) -> float:
        """The parameter theta tau^sigma = sigma beta, which is theta at sigma = 0."""
        return self.theta * self.tau**self.sigma

    @property
    def beta(self) -> float:
        """The parameter theta tau^sigma / sigma, which is infinite at sigma = 0."""
        return self.b / self.sigma if self.sigma else inf

    @classmethod
    def fewest_clusters(cls, n: int, sigma: float) -> float:
        """Return the mean under the normalized stable process."""
        return float(cls(sigma=sigma, beta=0).expected_clusters(n)) if sigma else 1.0

    @classmethod
    def from_mass(cls, sigma: float, mass: float) -> Self:
        """Take b = theta tau^sigma as the mass."""
        return cls(sigma=sigma, theta=mass) if mass else cls(sigma=sigma, beta=0)

    def boundary(self, k: int) -> str:
        """Name the two edges: the Dirichlet process and the stable one."""
        if self.sigma == 0:
            return "sigma = 0, so the counts suggest a finite population, which no NGG describes"
        return "beta = 0, the normalized stable process" if self.beta == 0 else ""

    @staticmethod
    def log_reduced_at(sigma: float, mass: float, n: float, k: float) -> float:
        """Integrate over the latent variable."""
        return weights.ngg(sigma, mass, n, k)

    def compute_log_reduced(self, n: Any, k: Any) -> Any:
        """Integrate over the latent variable."""
        return elementwise(partial(weights.ngg_each, self.sigma, self.b), n, k)

    def compute_ratio(self, n: int, k: Ints) -> Floats:
        """Return the mean of b + sigma psi(U_n)."""
        return weights.ngg_ratios(self.sigma, self.b, float(n), k.astype(float))

    def draw_opens(self, n: int, size: int, rng: np.random.Generator) -> Opens:
        """Run the urn in continuous time, where it needs no weights."""
        return urn.ngg_opens(self.sigma, self.b, n, size, rng)

    def next_frequency(self, n: int, k: int) -> discovery.Frequency:
        """Given U_n = u, the frequency is u / (tau + u) times a Beta(1 - sigma, n + sigma)."""
        sigma = self.sigma
        b = self.b
        if sigma * b == 0:
            return PitmanYor(sigma=sigma, theta=b).next_frequency(n, k)
        _, x, shares = weights.latent_nodes((sigma, b, float(n), float(k)))
        scales = -np.expm1(-np.log1p(sigma * x / b) / sigma)
        chances = shares * (b + sigma * x) * scales / n
        return discovery.Frequency(1 - sigma, n + sigma, scales, chances)

    def draw_unseen(
        self, n: int, k: int, log_seen: Floats, view: View, rng: np.random.Generator
    ) -> Floats:
        """Draw x = psi(U_n), and then a generalized gamma measure with b + sigma x for b."""
        x = weights.draw_latent((self.sigma, self.b, float(n), float(k)), log_seen.size, rng)
        log_b = np.log(self.b + self.sigma * x)
        return view.generalized_gamma(self.sigma, log_b, np.zeros(x.size), rng)

    def urn(self, n: int, learned: tuple[str, ...]) -> augmented.Urn:
        """Return the urn given x = psi(U_n), which needs no integral."""
        domains = {"sigma": (0, 1), "theta": (0, inf)}
        if self.sigma == 0 and "sigma" not in learned:  # then x has no effect
            return augmented.pitman_yor_urn(0, self.theta, n, domains)
        return augmented.ngg_urn(self.sigma, self.theta, self.tau, n, domains)

    def draw_rest(self, draws: augmented.UrnDraws, atoms: int, rng: np.random.Generator) -> Floats:
        """Given the urn's x, draw a generalized gamma measure with b + sigma x for b."""
        log_masses = np.full((draws.k.size, atoms + 1), -inf)
        log_b = np.log(draws.theta * self.tau**draws.sigma + draws.sigma * np.exp(draws.latent))
        is_dust = log_b > 10  # then no atom is heavy, and the total alone is far cheaper
        for rows in augmented.alike(draws.sigma, is_dust):
            view = Cells(np.ones(1)) if is_dust[rows[0]] else Ranked(atoms)
            no_tilt = np.zeros(rows.size)
            drawn = view.generalized_gamma(draws.sigma[rows[0]], log_b[rows], no_tilt, rng)
            log_masses[rows, -drawn.shape[1] :] = drawn
        return log_masses
