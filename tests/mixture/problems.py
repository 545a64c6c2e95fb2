"""Small problems whose posteriors can be enumerated, and a way to run chosen moves on them."""

import dataclasses
import os
import subprocess
import sys
from concurrent.futures import Executor, Future
from functools import cache, partial
from math import lgamma, log
from pathlib import Path

import numpy as np
from scipy import stats

import bnp
from bnp.mixture import chain
from bnp.priors.augmented import SIGMA, SIZE, THETA, Urn
from tests import models, oracles

BOUNDED = bnp.CRM(lambda s: -1.3 * np.log(s) + np.log1p(-s / 2), theta=0.7, upper=1)
PRIORS = models.PRIORS | {"a bounded density": (bnp.NRMI(BOUNDED), "bounded", (0.3, 0.7))}
#: Under these, each step of the latent variable costs some integrals.
DEAR = ("a user's density", "GDP", "a bounded density")
#: Every move, so often that each meets the jumps and the slots that the one before it left.
ALL_MOVES = {
    "split_merges": 1.5,
    "deal_size": 4.0,
    "peels": 2,
    "births": True,
    "allocates": True,
    "reseats": 0.5,
    "overshoot": 0.85,
}

Y = np.array([[-1.5, 0.2, 1], [-0.5, -1, 0.3], [0.4, 0.9, -0.8], [0.9, 0.1, 0], [2.2, 1.6, 0.5]])
NORMAL = {"m0": 0.3, "k0": 0.5, "a0": 2, "b0": 1}
WISHART = {
    "m0": [0.3, 0, -0.2],
    "k0": 0.5,
    "df": 4.5,
    "scale": [[2, 0.8, -0.5], [0.8, 1.5, 0.2], [-0.5, 0.2, 1]],
}
KNOWN = {"sd": 0.8, "m0": 0.3, "s0": 1.5}
#: Each kernel, with its data and the oracle of a cluster's log marginal likelihood.
KERNELS = {
    "normal": (
        bnp.Normal(**NORMAL),
        Y[:, :1],
        partial(oracles.wishart_marginal, m0=0.3, k0=0.5, df=4, scale=2),
    ),
    "multivariate": (
        bnp.MultivariateNormal(**WISHART),
        Y,
        partial(oracles.wishart_marginal, **WISHART),
    ),
    "known variance": (
        bnp.NormalKnownVariance(**KNOWN),
        Y[:, :1],
        partial(oracles.known_variance_marginal, **KNOWN),
    ),
    "Poisson": (
        bnp.Poisson(a0=2, b0=0.5),
        np.array([[0.0], [1], [2], [4], [9]]),
        partial(oracles.poisson_marginal, a0=2, b0=0.5),
    ),
}
PARTITIONS = np.array(oracles.partitions(5))
CLUSTERS = PARTITIONS.max(axis=1) + 1


class Gnedin(bnp.GibbsPrior):
    """Gnedin's (2010) model, as a user would write it so as to learn its parameter."""

    learnable = ("theta",)

    def __init__(self, theta):
        self.theta = theta
        super().__init__(sigma=-1)

    def log_v(self, n, k):
        return oracles.gnedin_log_v(n, k, self.theta)

    def urn(self, n, learned):
        def log_opening(numbers, k):
            theta = numbers[THETA]
            return log(k * (k - theta) / (theta + numbers[SIZE] - k - 1)) if k else 0.0

        def log_density(numbers, k):
            theta, n = numbers[THETA], numbers[SIZE]
            rising = lgamma(k - theta) - lgamma(1 - theta) + lgamma(theta + n - k)
            return rising + log(theta) - lgamma(n + theta)

        numbers = np.array([-1, self.theta, 0, n], dtype=float)
        return Urn(numbers, log_opening, log_density, domains={"theta": (0, 1)})


class Serial(Executor):
    """Run each task at once, but raise KeyboardInterrupt in place of one of them."""

    def __init__(self, interrupt_at=None):
        self.calls = 0
        self.interrupt_at = interrupt_at

    def submit(self, function, *arguments):
        self.calls += 1
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        future = Future()
        future.set_result(function(*arguments))
        return future


def python(code, *arguments):
    """Start another process, which imports the same bnp."""
    environment = os.environ | {"PYTHONPATH": str(Path(bnp.__file__).parents[1])}
    command = [sys.executable, "-P", "-u", "-c", code, *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def quick_fit(y, draws, **options):
    defaults = {"burn": 100, "rng": 1, "progress": False, "executor": Serial()}
    return bnp.fit_mixture(y, draws=draws, **defaults | options)


def fit_with(prior, kernel, draws, **options):
    kernel, y, _ = KERNELS[kernel]
    return quick_fit(y, draws, prior=prior, kernel=kernel, **options)


@cache
def likelihoods(kernel):
    return oracles.likelihoods(*KERNELS[kernel][1:])


def posterior(name, kernel):
    joint = oracles.partition_law(*PRIORS[name][1:], 5) * likelihoods(kernel)
    return joint / joint.sum()


def agrees(fit, name, exact):
    row = fit.summary().loc[name]
    return 2 * stats.norm.sf(abs(row["mean"] - exact) / row["mcse"]) > oracles.FALSE_ALARM


class Chain:
    """One chain that makes only the `moves` named, as fields of the schedule."""

    def __init__(self, y, moves, **options):
        fit = quick_fit(y, 1, burn=0, chains=1, **options)
        self.model = fit._model
        self.state = fit._chains.states[0]
        self.use(moves)

    def use(self, moves):
        schedule = self.model.schedule
        idle = {
            name: type(amount)(1 if name.endswith("period") else 0)
            for name, amount in schedule._asdict().items()
        }
        schedule = schedule._replace(**idle | moves)
        self.model = dataclasses.replace(self.model, schedule=schedule)

    def put(self, labels):
        """Go to a partition, with the jumps that it would have under a prior of Gibbs type."""
        shapes = np.bincount(labels) - self.model.urn.numbers[SIGMA]
        self.state.noise = self.state.noise[:0]
        self.state.labels[:] = labels[self.model.order]
        self.state.log_jumps = np.log(self.state.rng.gamma(shapes))

    @property
    def labels(self):
        return self.state.labels[np.argsort(self.model.order)]

    def run(self, iterations, apart=10**9):
        """Go on, and return the record, which has the details of draws so far apart."""
        self.state, record = chain.advance(self.model, self.state, iterations, 0, (apart, apart))
        return record

    def partitions(self, draws):
        self.run(200)
        labels = self.run(draws, 1).labels
        return oracles.in_order(labels[:, np.argsort(self.model.order)])
