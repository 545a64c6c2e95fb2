"""Everything that follows from Gibbs weights V(n, k).

References
----------
Gnedin and Pitman (2006), Exchangeable Gibbs partitions and Stirling triangles, Journal of
Mathematical Sciences 138.
Lijoi, Mena and Prünster (2007), Bayesian nonparametric estimation of the probability of
discovering new species, Biometrika 94.
Griffiths and Spanò (2007), Record indices and age-ordered frequencies in exchangeable Gibbs
partitions, Electronic Journal of Probability 12.
"""

from collections.abc import Callable
from math import inf, log
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bnp.base import Floats, Ints, call_on_arrays, integer, integers, real, require
from bnp.crm.views import Ranked, View
from bnp.numerics.variates import log_gamma
from bnp.priors import urn
from bnp.priors.augmented import Urn, UrnDraws, alike, listed_urn
from bnp.priors.prior import Prior, cluster_sizes
from bnp.priors.urn import Opens
from bnp.special import log_rising
from bnp.values import assign, source, value

#: The most draws for which a whole law, or a user's urn, is run forwards: the time is quadratic.
MAX_STEPS = 300_000
#: How far past the data a user's urn runs, before a Pitman-Yor process stands in for the rest.
LOOK_AHEAD = 2000
_TABLE_ENTRIES = 4_000_000
_BLOCK = 256


def pitman_yor_rest(sigma: float, theta: Floats, view: View, rng: np.random.Generator) -> Floats:
    """Draw Pitman-Yor measures whose total mass is Gamma(theta), one for each theta.

    Each is a generalized gamma measure with tau = 1, whose beta is Gamma(theta / sigma): see
    Pitman and Yor (1997), Annals of Probability 25, Proposition 21.
    """
    if sigma < 1e-100:
        log_b = np.log(theta)
    else:
        log_b = log(sigma) + log_gamma(theta / sigma, theta.size, rng)
    return view.generalized_gamma(sigma, log_b, np.zeros(theta.size), rng)


@value
class GibbsPrior(Prior):
    """The prior whose partitions have probability V(n, k) prod (1 - sigma)_(n_j - 1).

    Parameters
    ----------
    sigma : float
        The type, below 1.
    log_v : callable
        log V(n, k) for 1 <= k <= n. A function of integer arrays is much faster than one of two
        integers. A subclass may define it as a method instead.

    Raises
    ------
    ValueError
        If V(1, 1) is not 1, or the recursion V(n, k) = (n - k sigma) V(n + 1, k) + V(n + 1, k + 1)
        fails. It is checked at once for n up to 64, and later wherever the weights are used.

    Examples
    --------
    >>> from scipy.special import gammaln
    >>> ewens = bnp.GibbsPrior(sigma=0, log_v=lambda n, k: -gammaln(n + 1))
    >>> ewens.cluster_pmf(3).round(4)
    array([0.3333, 0.5   , 0.1667])
    """

    sigma: float
    _given: Callable[..., Any] | None

    _takes_arrays = True

    def __init__(self, *, sigma: float, log_v: Callable[..., Any] | None = None) -> None:
        is_a_method = type(self).log_v is not GibbsPrior.log_v and log_v in (None, self.log_v)
        if not is_a_method and not callable(log_v):
            raise TypeError(f"log_v = {log_v!r}, but it must be a function of n and k")
        assign(self, sigma=real("sigma", sigma), _given=None if is_a_method else log_v)
        require(self.sigma < 1, "sigma", sigma, "below 1")

        n, k = np.add(np.tril_indices(64), 1)
        try:
            self._weights(n, k)
        except ValueError:
            assign(self, _takes_arrays=False)
        first = self._weights(n, k)[0]
        if np.isnan(first):
            raise ValueError(
                "log_v(1, 1) is not a number, but the recursion starts from 0: "
                "does log_v lack a return statement?"
            )
        if abs(first - 1) < 1e-9:
            raise ValueError("log_v(1, 1) = 1, which is V(1, 1): log_v must return its logarithm")
        self.compute_log_v(n, k)
        require(abs(first) < 1e-9, "log V(1, 1)", first, "0, to start the recursion")

    def __repr__(self) -> str:
        return f"GibbsPrior(sigma={self.sigma}, log_v={source(self._given)})"

    def _weights(self, n: Ints, k: Ints) -> Floats:
        """Call the user's weights, given as a function or as a subclass's method, unchecked."""
        log_v = vars(self).get("_given") or self.log_v
        if not self._takes_arrays:
            log_v = np.vectorize(log_v, otypes=[float])
        return call_on_arrays(log_v, "log_v", n, k)

    def with_parameters(self, **parameters: float) -> Self:
        """Return a copy with other values of some parameters; see `Prior.with_parameters`.

        Parameters
        ----------
        **parameters : float
            The new values, which `log_v` must read from the prior's attributes.

        Returns
        -------
        GibbsPrior
            The copy.
        """
        other = super().with_parameters(**parameters)
        if parameters and vars(self).get("_given"):
            raise TypeError(
                f"the weights of {self} were passed in as a function, which would not see the new "
                "values: define log_v as a method that reads them from self"
            )
        require(other.sigma < 1, "sigma", other.sigma, "below 1")
        return other

    def log_v(self, n: ArrayLike, k: ArrayLike) -> Floats:
        """Logarithm of the weight V(n, k).

        Parameters
        ----------
        n, k : array_like
            Whole numbers with 1 <= k <= n: of observations, and of clusters.

        Returns
        -------
        ndarray
            In the shape to which n and k broadcast.
        """
        n = integers("n", n, least=1)
        k = integers("k", k, least=1)
        require(k <= n, "k", k, "at most n")
        return self.compute_log_v(n, k)

    def cluster_pmf(self, n: int, *, log: bool = False) -> Floats:
        """Return the law of K_n, the number of clusters among n draws.

        Parameters
        ----------
        n : int
            From 1 to 300,000.
        log : bool
            Return logarithms, which never underflow.

        Returns
        -------
        (n,) ndarray
            Element k - 1 is P(K_n = k).
        """
        return self.new_species_pmf([1], integer("n", n, 1, MAX_STEPS) - 1, log=log)

    def expected_clusters(self, n: ArrayLike) -> Floats:
        """Return the mean of K_n, the number of clusters among n draws.

        Parameters
        ----------
        n : array_like
            Whole numbers.

        Returns
        -------
        ndarray
            In the shape of n.
        """
        return self.new_species([], integers("n", n))

    def new_species(self, counts: ArrayLike, m: ArrayLike) -> Floats:
        """Return the expected number of new species in m more draws.

        Parameters
        ----------
        counts : (k,) array_like
            The sizes of the clusters seen so far. A size of 0 is ignored.
        m : array_like
            Numbers of further draws.

        Returns
        -------
        ndarray
            In the shape of m.

        Examples
        --------
        >>> bnp.PitmanYor(sigma=0.5, theta=1).new_species([3, 1], [1, 2]).round(6)
        array([0.4     , 0.766667])
        """
        n, k = self._seen(counts)
        m = integers("m", m)
        if n == 0:  # the first draw is always new
            later = self.compute_new_species(1, 1, np.maximum(m - 1, 0), total=True)
            return np.minimum(m, 1) + later
        return self.compute_new_species(n, k, m, total=True)

    def discovery_probability(self, counts: ArrayLike, m: ArrayLike = 0) -> Floats:
        """Return the chance that draw n + m + 1 is a new species, given the first n.

        Parameters
        ----------
        counts : (k,) array_like
            The sizes of the clusters seen so far. A size of 0 is ignored.
        m : array_like
            Numbers of draws in between, whose results are not known.

        Returns
        -------
        ndarray
            In the shape of m.
        """
        n, k = self._seen(counts)
        m = integers("m", m)
        if n == 0:
            later = self.compute_new_species(1, 1, np.maximum(m - 1, 0), total=False)
            return np.where(m > 0, later, 1.0)[()]
        return self.compute_new_species(n, k, m, total=False)

    def new_species_pmf(self, counts: ArrayLike, m: int, *, log: bool = False) -> Floats:
        """Return the law of the number of new species in m more draws.

        Parameters
        ----------
        counts : (k,) array_like
            The sizes of the clusters seen so far. A size of 0 is ignored.
        m : int
            The number of further draws, at most 300,000.
        log : bool
            Return logarithms, which never underflow.

        Returns
        -------
        (m + 1,) ndarray
            Element j is the chance of j new species.
        """
        n, k = self._seen(counts)
        m = integer("m", m, most=MAX_STEPS)
        if n == 0 < m:
            return np.append(-inf if log else 0, self.cluster_pmf(m, log=log))
        # The chance of j is proportional to V(n + m, k + j) S(j), so that of j + 1 over that of j
        # is a ratio of weights over a ratio of counts.
        weight_ratios = self.compute_ratio(n + m, np.arange(k, k + m))
        with np.errstate(divide="ignore"):
            rises = np.log(weight_ratios / urn.count_ratios(self.sigma, n, k, m)[1:])
        mode = np.append(0, rises.cumsum()).argmax()  # summing outwards from it keeps the digits
        below = -rises[:mode][::-1].cumsum()[::-1]
        law = np.concatenate([below, [0], rises[mode:].cumsum()])
        return scipy.special.log_softmax(law) if log else scipy.special.softmax(law)

    def _seen(self, counts: ArrayLike) -> tuple[int, int]:
        """Return n and k, which are all that the future depends on."""
        sizes = cluster_sizes(counts)
        n = int(sizes.sum())
        k = sizes.size
        if self.sigma < 0 < n and self.compute_log_v(np.array(n), np.array(k)) == -inf:
            raise ValueError(f"counts has {k} clusters, which is impossible under {self}")
        return n, k

    def _chances(self, n: int, low: int, high: int, steps: int) -> Floats:
        """Tabulate the chances of a new value, for urns with n draws and low to high clusters."""
        last_ratios = self.compute_ratio(n + steps, np.arange(low, high + steps))
        return urn.opening_chances(self.sigma, n, low, steps, last_ratios)

    def _run_urns(self, n: int, k: int, steps: int, size: int, rng: np.random.Generator) -> Opens:
        """Run urns on from (n, k). Each block of draws tabulates only the states that it needs."""
        opens = np.empty((size, steps), dtype=bool)
        if size == 0:
            return opens
        clusters = np.full(size, k)
        for start in range(0, steps, _BLOCK):
            block = opens[:, start : start + _BLOCK]
            fewest = clusters.min()
            chances = self._chances(n + start, fewest, clusters.max(), block.shape[1])
            block[:] = urn.advance_urns(chances, clusters - fewest, rng)
            clusters += block.sum(axis=1)
        return opens

    # The steps of every prior, written once for all Gibbs weights.

    def compute_log_eppf(self, counts: Ints) -> float:
        """Multiply V(n, k) by the blocks' factors; the largest is taken together with (n - k)!.

        Parameters
        ----------
        counts : (k,) ndarray of int
            The sizes of the clusters, all positive.

        Returns
        -------
        float
            The log probability of one partition with these sizes.
        """
        sigma = self.sigma
        n = counts.sum()
        k = counts.size
        sizes, repeats = np.unique(counts, return_counts=True)
        largest = sizes[-1]
        repeats[-1] -= 1
        others = log_rising(1 - sigma, sizes - 1) @ repeats - scipy.special.gammaln(1 - sigma)
        factorial_over_largest = log_rising(largest - sigma, n - k + 1 - largest + sigma)
        return self.compute_log_reduced(n, k) + others - factorial_over_largest

    def compute_predictive(self, counts: Ints) -> Floats:
        """Join with weight n_j - sigma, and open with weight V(n + 1, k + 1) / V(n + 1, k).

        Parameters
        ----------
        counts : (k,) ndarray of int
            The sizes of the clusters, all positive.

        Returns
        -------
        (k + 1,) ndarray
            The weights, with that of a new cluster last.
        """
        n, k = self._seen(counts)
        return np.append(counts - self.sigma, self.compute_ratio(n + 1, np.array([k])))

    def draw_partitions(self, n: int, size: int, rng: np.random.Generator) -> Ints:
        """Decide which draws are new, and then seat the others, which needs only sigma.

        Parameters
        ----------
        n, size : int
            The numbers of items and of partitions.
        rng : Generator
            The source of randomness.

        Returns
        -------
        (size, n) ndarray of int
            Labels in order of appearance.
        """
        return urn.seat(self.sigma, self.draw_opens(n, size, rng), rng)

    def draw_posterior(
        self, counts: Ints, size: int, view: View, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Give the seen values Gamma(n_j - sigma) masses, and draw the rest given their sum.

        Parameters
        ----------
        counts, size, view, rng
            As for `Prior.draw_posterior`.

        Returns
        -------
        seen, unseen : ndarray
            The log masses of the seen values, and those that `draw_unseen` gives the rest.
        """
        n, k = self._seen(counts)
        seen = log_gamma(counts - self.sigma, (size, k), rng)
        if n == 0:  # a prior draw is a posterior draw given one observation from the base measure
            first, rest = self.draw_posterior(np.ones(1, dtype=np.int64), size, view, rng)
            return seen, view.add(view.atoms(first, rng), rest)
        return seen, self.draw_unseen(n, k, np.logaddexp.reduce(seen, axis=1), view, rng)

    # The steps that a family overrides where it has a closed form.

    def compute_log_v(self, n: Ints, k: Ints) -> Floats:
        """Step: evaluate the weights. A user's are checked against the recursion as they come.

        Parameters
        ----------
        n, k : ndarray of int
            Numbers of draws and of clusters, with 1 <= k <= n.

        Returns
        -------
        ndarray
            log V(n, k), in the shape to which n and k broadcast.
        """
        n, k = np.broadcast_arrays(n, k)
        log_v = self._weights(n, k)
        with np.errstate(all="ignore"):
            joins = np.log(n - k * self.sigma) + self._weights(n + 1, k)
            after = np.logaddexp(joins, self._weights(n + 1, k + 1))
            fails = ~((log_v < inf) & np.isclose(log_v, after, rtol=1e-11, atol=1e-7))
        if fails.any():
            raise ValueError(
                "log_v breaks the recursion V(n, k) = (n - k sigma) V(n + 1, k) + V(n + 1, k + 1) "
                f"at n = {n[fails][0]}, k = {k[fails][0]}: "
                f"the sides' logs are {log_v[fails][0]} and {after[fails][0]}"
            )
        zero = log_v == -inf
        if zero.any():
            # A true zero means that there are fewer than k atoms, and then V(k, k) is zero too.
            lost = (self.sigma >= 0) | (self._weights(k[zero], k[zero]) > -inf)
            if lost.any():
                raise ValueError(
                    f"log_v is -inf at n = {n[zero][lost][0]}, k = {k[zero][lost][0]}, where the "
                    "weight must be positive: if it underflows, add logarithms (gammaln) instead "
                    "of taking that of a product"
                )
        return log_v[()]

    def compute_log_reduced(self, n: Any, k: Any) -> Any:
        """Step: evaluate the weights in a form that is small where a log probability is.

        Parameters
        ----------
        n, k : ndarray of int
            Numbers of draws and of clusters, with 1 <= k <= n.

        Returns
        -------
        ndarray
            log(V(n, k) (n - k)!), in the shape to which n and k broadcast.
        """
        return self.compute_log_v(n, k) + scipy.special.gammaln(n - k + 1)

    def compute_ratio(self, n: int, k: Ints) -> Floats:
        """Step: evaluate the weight with which the urn opens a cluster.

        Parameters
        ----------
        n : int
            The number of draws, the next one included.
        k : (j,) ndarray of int
            Consecutive numbers of clusters, below n.

        Returns
        -------
        (j,) ndarray
            V(n, k + 1) / V(n, k), or 0 where both vanish.
        """
        log_v = self.compute_log_v(np.array(n), np.append(k, k[-1:] + 1))
        return np.exp(log_v[1:] - np.where(log_v[:-1] > -inf, log_v[:-1], 0))

    def draw_opens(self, n: int, size: int, rng: np.random.Generator) -> Opens:
        """Step: draw which observations are new values.

        Parameters
        ----------
        n : int
            The number of observations.
        size : int
            The number of independent draws.
        rng : Generator
            The source of randomness.

        Returns
        -------
        (size, n) ndarray of bool
            True at each new value.
        """
        first = np.ones(size, dtype=bool)
        return np.column_stack([first, self._run_urns(1, 1, n - 1, size, rng)])

    def compute_new_species(self, n: int, k: int, m: Ints, total: bool) -> Floats:
        """Step: look ahead, here by carrying the law of the number of clusters forwards.

        Parameters
        ----------
        n, k : int
            The numbers of draws and of clusters so far.
        m : ndarray of int
            Numbers of further draws.
        total : bool
            Whether to sum over these draws.

        Returns
        -------
        ndarray
            For each m, the mean number of new species if `total`, and otherwise the chance that
            draw n + m + 1 is one.
        """
        horizon = integer("m", int(m.max(initial=0)), most=MAX_STEPS)
        discovery = np.zeros(horizon + 1)
        law = np.ones(1)  # of the number of clusters, from `fewest` on
        fewest = k
        done = 0
        while done < discovery.size:
            steps = min(discovery.size - done, _TABLE_ENTRIES // (law.size + 2000))
            chances = self._chances(n + done, fewest, fewest + law.size - 1, steps)
            law = urn.advance_law(chances, law, discovery[done:])
            first, last = np.flatnonzero(law > 1e-25)[[0, -1]]
            law = law[first : last + 1]
            fewest += first
            done += steps
        return np.append(0, discovery.cumsum())[m] if total else discovery[m]

    def urn(self, n: int, learned: tuple[str, ...]) -> Urn:
        """Step: list the ratios of the weights for a mixture's sampler.

        Parameters
        ----------
        n : int
            The number of points in the mixture.
        learned : tuple of str
            Not used: listed weights have no parameter to learn.

        Returns
        -------
        Urn
            One that looks up V(n, k + 1) / V(n, k) in the list.
        """
        return listed_urn(
            self.sigma, self.compute_ratio(n, np.arange(1, n)) if n > 1 else np.ones(0)
        )

    def draw_rest(self, draws: UrnDraws, atoms: int, rng: np.random.Generator) -> Floats:
        """Draw the unseen values, at once for all the draws that have the same law.

        Parameters
        ----------
        draws, atoms, rng
            As for `Prior.draw_rest`.

        Returns
        -------
        (states, atoms + 1) ndarray
            The log masses of the heavy atoms, and then of all the others together.
        """
        log_masses = np.empty((draws.k.size, atoms + 1))
        parameters = {name: getattr(draws, name) for name in ("sigma", "theta")}
        for rows in alike(draws.k, *parameters.values()):
            changed = {
                name: values[rows[0]] for name, values in parameters.items() if np.ptp(values) > 0
            }
            prior = self.with_parameters(**changed) if changed else self
            k = int(draws.k[rows[0]])
            log_masses[rows] = prior.draw_unseen(
                draws.n, k, draws.log_seen[rows], Ranked(atoms), rng
            )
        return log_masses

    def draw_unseen(
        self, n: int, k: int, log_seen: Floats, view: View, rng: np.random.Generator
    ) -> Floats:
        """Step: draw the posterior masses of the values that have not been seen.

        Here the urn is run on. The value that it first meets at draw t, as cluster j, has the odds
        Gamma(1 - sigma) : Gamma(t - 1 - (j - 1) sigma) against all the earlier values,
        independently for each j (Griffiths and Spanò, 2007).

        Parameters
        ----------
        n, k : int
            The numbers of draws and of clusters so far.
        log_seen : (size,) ndarray
            Logarithms of the seen values' total mass, which is Gamma(n - k sigma).
        view : Ranked or Cells
            Which finite summary of the measure to draw: its largest jumps, or its cells' masses.
        rng : Generator
            The source of randomness.

        Returns
        -------
        ndarray
            A row of log masses for each total.
        """
        sigma = self.sigma
        size = log_seen.size
        opens = self._run_urns(n, k, LOOK_AHEAD, size, rng)
        found = opens.sum(axis=1)
        met = np.arange(found.max(initial=0)) < found[:, None]
        draws_before = n + np.nonzero(opens)[1]
        clusters_before = k + np.nonzero(met)[1]
        log_new = log_gamma(1 - sigma, draws_before.size, rng)
        log_earlier = log_gamma(draws_before - clusters_before * sigma, draws_before.size, rng)
        log_odds = np.full(met.shape, -inf)
        log_odds[met] = log_new - log_earlier
        log_totals = np.column_stack([log_seen, np.logaddexp(0, log_odds)]).cumsum(axis=1)

        # What is still unseen is a Pitman-Yor process with the same chance of a new value.
        theta = self.compute_ratio(n + LOOK_AHEAD + 1, k + np.arange(met.shape[1] + 1))[found]
        log_unit = log_totals[:, -1] - log_gamma(n + LOOK_AHEAD - (k + found) * sigma, size, rng)
        rest = pitman_yor_rest(max(sigma, 0.0), np.maximum(theta, 1e-100), view, rng)
        rest += np.where(theta > 0, log_unit, -inf)[:, None]
        return view.add(view.atoms(log_totals[:, :-1] + log_odds, rng), rest)
