"""Each move of the sampler, against an enumeration of all partitions and at sizes beyond one."""

import numpy as np
import pytest
from scipy import stats

import bnp
from bnp.mixture.record import CLUSTERS as K
from tests import oracles
from tests.mixture.problems import (
    ALL_MOVES,
    CLUSTERS,
    DEAR,
    KERNELS,
    PARTITIONS,
    PRIORS,
    Chain,
    agrees,
    posterior,
    quick_fit,
)
from tests.oracles import FALSE_ALARM

MOVES = {
    "split-merge": {"split_merges": 8.0, "deal_size": 2.5},
    "peel": {"peels": 30},
    "births and deaths": {"births": True, "allocates": True},
    "births, overrelaxed": {"births": True, "allocates": True, "overshoot": 0.9},
    "reseat": {"reseats": 1.0},
    "all": ALL_MOVES,
}
CASES = [(name, "normal") for name in PRIORS if name != "NGG as an NRMI"]  # which becomes the NGG
CASES += [("PY", "multivariate"), ("NGG", "known variance"), ("DP", "Poisson")]


def chain_with(name, kernel, moves):
    kernel, y, _ = KERNELS[kernel]
    return Chain(y, moves, prior=PRIORS[name][0], kernel=kernel)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(("name", "kernel"), CASES)
def test_each_move_reaches_the_exact_posterior_and_not_a_nearby_one(name, kernel, move):
    dear = name in DEAR
    sticky = move == "reseat" and name in ("GDP", "a user's weights")
    chain = chain_with(name, kernel, MOVES[move] | {"urn_period": 20 if dear else 1})
    labels = chain.partitions(50_000 if sticky else 5000 if dear else 12_000)
    exact = posterior(name, kernel)
    nearby = exact * (1.4 if dear else 1.2) ** CLUSTERS
    assert oracles.chain_agreement(labels, exact) > FALSE_ALARM
    assert oracles.chain_agreement(labels, nearby) < FALSE_ALARM
    if move == "all" and not dear:  # every tenth draw is then as good as independent
        assert oracles.agreement(labels[::10], exact) > FALSE_ALARM


@pytest.mark.parametrize(("kernel", "overshoot"), [("multivariate", 0.0), ("normal", 0.9)])
@pytest.mark.parametrize("name", ["PY", "three atoms", "a user's weights"])
def test_the_allocation_alone_reaches_the_exact_posterior_given_the_number_of_clusters(
    name, kernel, overshoot
):
    chain = chain_with(name, kernel, {"allocates": True, "overshoot": overshoot})
    chain.put(np.array([0, 1, 2, 0, 0]))
    labels = chain.partitions(200_000)
    exact = posterior(name, kernel) * (CLUSTERS == 3)
    singletons = np.array([oracles.sizes(row).count(1) for row in PARTITIONS])
    assert oracles.chain_agreement(labels, exact) > FALSE_ALARM
    assert oracles.chain_agreement(labels, exact * 1.5**singletons) < FALSE_ALARM


@pytest.mark.parametrize(
    ("prior", "clusters"),
    [
        (bnp.DirichletProcess(theta=1), 4.471450847),
        (bnp.PitmanYor(sigma=0.5, theta=1), 5.888093257),
        (bnp.NGG(sigma=0.5, beta=1), 5.653293946),
    ],
)
def test_neals_nine_points(prior, clusters):
    kernel = bnp.NormalKnownVariance(sd=0.1, m0=0, s0=1)
    fit = quick_fit(bnp.load("neal_2000"), 20_000, prior=prior, kernel=kernel, rng=3)
    assert fit.converged
    assert agrees(fit, "clusters", clusters)
    assert not agrees(fit, "clusters", 1.01 * clusters)


# With 600 rows the vector code takes two chunks, and 130 clusters often meet the ends of a sweep's
# window. With 2,500 rows a reseating is also screened before it is finished.

FLAT = bnp.NormalKnownVariance(sd=1, m0=0, s0=1e-9)


@pytest.mark.parametrize("n", [600, 2500])
def test_a_flat_likelihood_gives_back_the_prior_at_sizes_that_span_many_chunks(n):
    prior = bnp.NGG(sigma=0.2, theta=1)
    fit = quick_fit(np.linspace(-1, 1, n), 1500, prior=prior, kernel=FLAT, burn=200, rng=4)
    assert agrees(fit, "clusters", prior.expected_clusters(n))
    assert not agrees(fit, "clusters", 1.2 * prior.expected_clusters(n))


@pytest.mark.parametrize(
    ("prior", "n", "moves", "iterations"),
    [
        (bnp.PitmanYor(sigma=0.2, theta=0.5), 600, {"births": True, "allocates": True}, 10_000),
        (bnp.PitmanYor(sigma=0.6, theta=8), 600, {"births": True, "allocates": True}, 3000),
        (bnp.DirichletProcess(theta=1), 2500, {"births": True, "allocates": True}, 6000),
        (bnp.PitmanYor(sigma=0.2, theta=0.5), 600, MOVES["births, overrelaxed"], 10_000),
        (bnp.PitmanYor(sigma=0.1, theta=0.5), 600, {"reseats": 1.0}, 3000),
        (bnp.DirichletProcess(theta=0.5), 2500, {"reseats": 1.0}, 1000),
    ],
)
def test_so_does_each_move_that_can_mix_there_alone(prior, n, moves, iterations):
    chain = Chain(np.linspace(-1, 1, n), moves, prior=prior, kernel=FLAT)
    chain.put(oracles.pitman_yor_labels(prior.sigma, prior.theta, n, np.random.default_rng(1)))
    batches = chain.run(iterations).trace[:, K].reshape(50, -1).mean(axis=1)
    exact = prior.expected_clusters(n)
    assert stats.ttest_1samp(batches, exact).pvalue > FALSE_ALARM
    assert stats.ttest_1samp(batches, 1.2 * exact).pvalue < FALSE_ALARM


def test_each_move_keeps_the_posterior_of_many_overlapping_rows():
    """The partition that made the data is a posterior draw, so an exact move has no drift."""
    n, sigma, theta, s0 = 1200, 0.15, 0.5, 0.3
    prior = bnp.PitmanYor(sigma=sigma, theta=theta)
    kernel = bnp.NormalKnownVariance(sd=1, m0=0, s0=s0)
    runs = [
        ({"split_merges": 20.0, "deal_size": 300.0}, 2),
        ({"peels": 20}, 2),
        ({"births": True, "allocates": True}, 10),
        ({"reseats": 1.0}, 2),
    ]
    rng = np.random.default_rng(6)

    def features(labels, y):
        sizes = np.bincount(labels)
        explained = np.bincount(labels, y) ** 2 / (sizes + s0**-2)
        return np.array([sizes.size, np.log(sizes).sum(), sizes @ sizes, explained.sum()])

    changes = np.empty((300, len(runs), 4))
    for row in changes:
        labels = oracles.pitman_yor_labels(sigma, theta, n, rng)
        y = rng.normal(rng.normal(0, s0, n)[labels])
        chain = Chain(y, {}, prior=prior, kernel=kernel, rng=rng)
        for change, (moves, iterations) in zip(row, runs):
            chain.use(moves)
            chain.put(labels)
            chain.run(iterations)
            change[:] = features(chain.labels, y) - features(labels, y)
    assert (np.mean(changes[:, :, 0] != 0, axis=0) > 0.1).all()
    assert oracles.mean_agreement(changes, 0) > FALSE_ALARM
