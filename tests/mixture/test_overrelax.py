"""Overrelaxation keeps every law, among heavy clusters too, and really shortens the walk."""

import numpy as np
import pytest
from scipy import stats

import bnp
from bnp.mixture.diagnostics import diagnose
from bnp.numerics.compiler import jit
from bnp.numerics.variates import log_gamma_to_normal, normal_to_log_gamma
from tests import oracles
from tests.mixture.problems import (
    ALL_MOVES,
    CLUSTERS,
    KERNELS,
    NORMAL,
    PRIORS,
    Chain,
    posterior,
    quick_fit,
)
from tests.oracles import FALSE_ALARM

SHAPES = [0.3, 1.0, 1.5, 7.0, 1e6]
TO_GAMMA = jit(lambda z, shape, rng: np.array([normal_to_log_gamma(x, shape, rng) for x in z]))
TO_NORMAL = jit(lambda g, shape, rng: np.array([log_gamma_to_normal(x, shape, rng) for x in g]))


@pytest.mark.parametrize("shape", SHAPES)
def test_normal_and_gamma_variables_turn_into_each_other_exactly(shape):
    rng = np.random.default_rng(1)
    z = rng.standard_normal(200_000)
    gamma = np.exp(TO_GAMMA(z, shape, rng))
    assert stats.kstest(gamma, stats.gamma(shape).cdf).pvalue > FALSE_ALARM
    assert stats.kstest(gamma, stats.gamma(shape + 0.03 * shape**0.5).cdf).pvalue < FALSE_ALARM
    back = TO_NORMAL(np.log(rng.gamma(shape, size=z.size)), shape, rng)
    assert stats.kstest(back, "norm").pvalue > FALSE_ALARM
    assert stats.kstest(back, stats.norm(0.03).cdf).pvalue < FALSE_ALARM
    if shape >= 1:
        assert np.isclose(TO_NORMAL(np.log(gamma), shape, rng), z).mean() > 0.9


def test_a_long_chain_shows_no_bias_where_atoms_often_die():
    kernel, y, _ = KERNELS["normal"]
    moves = {"allocates": True, "births": True, "overshoot": 0.9}
    labels = Chain(y, moves, prior=PRIORS["PY"][0], kernel=kernel).partitions(400_000)
    exact = posterior("PY", "normal")
    assert oracles.chain_agreement(labels, exact) > FALSE_ALARM
    assert oracles.chain_agreement(labels, exact * 1.03**CLUSTERS) < FALSE_ALARM


def test_the_posterior_of_heavy_overlapping_clusters_is_kept():
    """The partition that made the data is a posterior draw, so an exact chain has no drift."""
    n, theta = 700, 0.7
    base = {"m0": 0.0, "k0": 2.0, "a0": 3.0, "b0": 3.0}
    options = {"prior": bnp.DirichletProcess(theta=theta), "kernel": bnp.Normal(**base)}
    rng = np.random.default_rng(2)

    def features(labels, y):
        sizes = np.bincount(labels)
        means = np.bincount(labels, y) / sizes
        scatters = np.bincount(labels, (y - means[labels]) ** 2)
        log_variances = np.log((1 + scatters) / (1 + sizes))
        return np.array([sizes.size, sizes @ sizes, sizes @ means**2, sizes @ log_variances])

    runs = [{"allocates": True, "births": True}, ALL_MOVES | {"reseats": 0.0}]
    changes = np.empty((600, len(runs), 4))
    for row in changes:
        labels = oracles.pitman_yor_labels(0, theta, n, rng)
        sds = 1 / np.sqrt(rng.gamma(base["a0"], 1 / base["b0"], n))
        y = rng.normal(rng.normal(0, sds / np.sqrt(base["k0"]))[labels], sds[labels])
        chain = Chain(y, {}, rng=rng, **options)
        for change, moves in zip(row, runs):
            chain.use(moves | {"overshoot": 0.9})
            chain.put(labels)
            chain.run(30)
            change[:] = features(chain.labels, y) - features(labels, y)
    assert oracles.mean_agreement(changes, 0) > FALSE_ALARM


def test_two_heavy_clusters_trade_points_sooner():
    rng = np.random.default_rng(3)
    labels = np.arange(2000) % 2
    y = rng.normal(2.5 * labels)

    def effective_draws(overshoot):
        chain = Chain(y, {"allocates": True, "overshoot": overshoot}, kernel=bnp.Normal(**NORMAL))
        chain.put(labels)
        clusters = chain.run(20_000, 1).clusters.reshape(-1, 2, 4)
        upper_size = clusters[np.arange(20_000), clusters[:, :, 2].argmax(axis=1), 1]
        return diagnose(upper_size[None]).ess

    assert effective_draws(0.85) > 1.5 * effective_draws(0.0)


def test_a_subclass_that_draws_for_itself_is_not_overrelaxed_as_its_parent():
    class Shifted(bnp.Normal):
        @staticmethod
        def draw(constants, sums, rng, eta):
            eta[0], eta[1], eta[2] = -2.0, 2.0, -0.5

    y = np.linspace(-1, 1, 9)
    deviance = quick_fit(y, 50, kernel=Shifted(**NORMAL | {"m0": 0})).trace["deviance"]
    np.testing.assert_allclose(deviance, -2 * stats.norm.logpdf(y, 2).sum(), rtol=1e-5)
