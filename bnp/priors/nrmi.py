"""Normalized completely random measures, through the latent variable U_n.

U_n is a Gamma(n) variable divided by the total mass. Given it, the division by that mass is gone:
the partition's law is a product over blocks, and the posterior is again completely random.

References
----------
James, Lijoi and Prünster (2009), Posterior analysis for normalized random measures with
independent increments, Scandinavian Journal of Statistics 36.
"""

from functools import lru_cache, partial
from math import inf, log
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from bnp.base import Floats, Ints, Seed, reals, require, sample_size
from bnp.crm import CRM, GeneralizedGamma, tabulated
from bnp.crm.views import Ranked, View
from bnp.numerics import integrate, tabulate
from bnp.priors.augmented import Urn, UrnDraws, alike, levy_urn
from bnp.priors.families import NGG
from bnp.priors.prior import Prior, cluster_sizes
from bnp.special import log_rising
from bnp.values import assign, value


def _log_joint(crm: CRM, sizes: ArrayLike, repeats: ArrayLike, log_u: Floats) -> Floats:
    """Return the log density of log U_n and the partition, less log(prod Gamma(n_j) / Gamma(n))."""
    sizes = np.asarray(sizes, dtype=float)
    moments = crm.compute_log_moment(sizes, log_u[..., None]) + log(crm.theta)
    return moments @ np.asarray(repeats) - crm.compute_psi(log_u)


@attrs.frozen
class _Sample:
    """What the law of U_n depends on.

    The measure counts by identity: equal ones differ if log_rho reads a variable that has changed.
    """

    crm: CRM = attrs.field(eq=id)
    sizes: tuple[int, ...]
    repeats: tuple[int, ...]


@lru_cache(maxsize=256)
def _latent_table(sample: _Sample) -> tabulate.Table:
    """Tabulate the density of log U_n, up to a factor."""
    return tabulate.around_modes(partial(_log_joint, sample.crm, sample.sizes, sample.repeats))


@value
class NRMI(Prior):
    """A completely random measure divided by its total mass.

    Parameters
    ----------
    crm : CRM
        The measure, built in or the user's.

    Examples
    --------
    >>> bnp.NRMI(bnp.GeneralizedDirichlet(theta=1, terms=2)).predictive([3, 1]).round(6)
    array([0.508112, 0.165422, 0.326466])
    """

    crm: CRM
    learnable = ("theta",)

    def __init__(self, crm: CRM) -> None:
        if not isinstance(crm, CRM):
            raise TypeError(f"crm = {crm!r}, but it must be a CRM, such as CRM(log_rho)")
        assign(self, crm=crm)

    def with_parameters(self, **parameters: float) -> Self:
        """Return a copy whose measure has another theta; see `Prior.with_parameters`."""
        others = {name: number for name, number in parameters.items() if name != "theta"}
        other = super().with_parameters(**others)
        assign(other, crm=self.crm.with_theta(parameters.get("theta", self.crm.theta)))
        return other

    def simplest(self) -> Prior:
        """Return the same law as an `NGG`, if it is one: its routes need no table."""
        crm = self.crm
        if isinstance(crm, GeneralizedGamma):
            return NGG(sigma=crm.sigma, theta=crm.theta, tau=crm.tau)
        return self

    def latent_logpdf(self, counts: ArrayLike, log_u: ArrayLike) -> Floats:
        """Log density of log U_n, given a sample.

        Parameters
        ----------
        counts : (k,) array_like
            The sizes of the clusters seen so far. A size of 0 is ignored.
        log_u : array_like
            Where to evaluate it.

        Returns
        -------
        ndarray
            In the shape of `log_u`.
        """
        counts = self._observed(counts)
        log_u = reals("log_u", log_u)
        require(np.isfinite(log_u), "log_u", log_u, "finite")
        sizes, repeats = np.unique(counts, return_counts=True)
        return _log_joint(self.crm, sizes, repeats, log_u) - self._log_normalizer(counts)

    def sample_log_latent(self, counts: ArrayLike, size: int, *, rng: Seed = None) -> Floats:
        """Draw log U_n, given a sample.

        Parameters
        ----------
        counts : (k,) array_like
            The sizes of the clusters seen so far. A size of 0 is ignored.
        size : int
            The number of independent draws.
        rng : Generator or seed, optional
            The source of randomness.

        Returns
        -------
        (size,) ndarray
            The draws.
        """
        table = self._table(self._observed(counts))
        size = sample_size(size, 1)
        rng = np.random.default_rng(rng)
        return integrate.draws(table, np.zeros(size), np.full(size, -inf), rng)

    @staticmethod
    def _observed(counts: ArrayLike) -> Ints:
        sizes = cluster_sizes(counts)
        if not sizes.size:
            raise ValueError(
                "counts is empty, but the latent variable needs at least one observation"
            )
        return sizes

    def _table(self, counts: Ints) -> tabulate.Table:
        sizes, repeats = np.unique(counts, return_counts=True)
        return _latent_table(_Sample(self.crm, tuple(sizes.tolist()), tuple(repeats.tolist())))

    def _log_normalizer(self, counts: Ints) -> float:
        return integrate.panels(self._table(counts), 0.0, -inf, -inf, inf)[0]

    def compute_log_eppf(self, counts: Ints) -> float:
        """Integrate U_n out of its joint density with the partition."""
        if counts.size > 10_000 and (simplest := self.simplest()) is not self:
            # Terms of size k log k cancel here, and do not arise in the NGG's weights.
            return simplest.compute_log_eppf(counts)
        *others, largest = np.sort(counts)
        log_gammas = log_rising(1, np.subtract(others, 1)).sum()
        log_rest = log_rising(largest, counts.sum() - largest)  # Gamma(n) / Gamma(largest)
        return self._log_normalizer(counts) + float(log_gammas - log_rest)

    def compute_predictive(self, counts: Ints) -> Floats:
        """Average over U_n the weights u kappa_(m + 1) / kappa_m and theta u kappa_1."""
        log_u, weights = integrate.quadrature(self._table(counts))
        sizes, size_of_cluster = np.unique(counts, return_inverse=True)
        orders = np.unique(np.concatenate([[1.0], sizes, sizes + 1]))
        log_moments = self.crm.compute_log_moment(orders, log_u[:, None])
        at = np.searchsorted(orders, sizes)
        join = sizes * (weights @ np.exp(log_moments[:, at + 1] - log_moments[:, at]))
        new = self.crm.theta * (weights @ np.exp(log_moments[:, 0]))
        return np.append(join[size_of_cluster], new)

    def draw_partitions(self, n: int, size: int, rng: np.random.Generator) -> Ints:
        """Let the jumps emit observations, until there are n."""
        if (simplest := self.simplest()) is not self:
            return simplest.draw_partitions(n, size, rng)
        return tabulated.partitions(self.crm.table, log(self.crm.theta), n, size, rng)

    def draw_posterior(
        self, counts: Ints, size: int, view: View, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Given U_n = u, draw a jump at each seen value, and the measure tilted by u."""
        no_tilt = np.full(size, -inf)
        log_u = self.sample_log_latent(counts, size, rng=rng) if counts.size else no_tilt
        return self.crm.draw_fixed_jumps(counts, log_u, rng), self.crm.draw_tilted(view, log_u, rng)

    def urn(self, n: int, learned: tuple[str, ...]) -> Urn:
        """Return the urn given U_n, which starts from a draw given a few equal clusters."""
        sizes = [part.size for part in np.array_split(np.arange(n), min(n, 3))]
        log_u = self.sample_log_latent(sizes, 1, rng=0)[0]
        return levy_urn(self.crm.table, self.crm.theta, log_u, n, {"theta": (0, inf)})

    def draw_rest(self, draws: UrnDraws, atoms: int, rng: np.random.Generator) -> Floats:
        """Draw the measure tilted by U_n, and multiply it by U_n."""
        log_masses = np.empty((draws.k.size, atoms + 1))
        for rows in alike(draws.theta):
            crm = self.crm.with_theta(draws.theta[rows[0]])
            log_masses[rows] = crm.draw_tilted(Ranked(atoms), draws.latent[rows], rng)
        return log_masses + draws.latent[:, None]
