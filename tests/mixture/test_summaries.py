"""What a fit reports, against enumeration, by calibration, and on groups that are known."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy import special, stats

import bnp
from bnp.mixture import diagnostics
from tests import oracles
from tests.mixture.problems import (
    KERNELS,
    KNOWN,
    PARTITIONS,
    PRIORS,
    Gnedin,
    agrees,
    fit_with,
    likelihoods,
    posterior,
    quick_fit,
)
from tests.oracles import FALSE_ALARM

# Five points.

CASES = [
    ("three atoms", "normal"),
    ("a user's density", "normal"),
    ("a user's weights", "normal"),
    ("PY", "multivariate"),
    ("NGG", "known variance"),
    ("DP", "Poisson"),
]


@cache
def five_points(name, kernel):
    return fit_with(PRIORS[name][0], kernel, 2048 if name == "a user's density" else 4096)


def law(name, n):
    return oracles.partition_law(*PRIORS[name][1:], n)


@cache
def likelihoods_with(kernel, point):
    _, y, marginal = KERNELS[kernel]
    return oracles.likelihoods(np.vstack([y, point]), marginal)


def exact_loo(name, kernel):
    _, y, marginal = KERNELS[kernel]
    others = [oracles.likelihoods(np.delete(y, i, axis=0), marginal) for i in range(5)]
    return np.log(likelihoods(kernel) @ law(name, 5) / (others @ law(name, 4)))


def exact_density(name, kernel, point):
    return likelihoods_with(kernel, point) @ law(name, 6) / (likelihoods(kernel) @ law(name, 5))


def is_near(band, exact, draws=2048):
    """Allow five standard errors: the band is over 3 sd wide."""
    return np.all(abs(band.mean - exact) < 5 * (band.upper - band.lower) / 3 / np.sqrt(draws))


@pytest.mark.parametrize(("name", "kernel"), CASES)
def test_summaries_against_enumeration(name, kernel):
    fit, exact = five_points(name, kernel), posterior(name, kernel)
    np.testing.assert_allclose(fit.loo(), exact_loo(name, kernel), atol=0.03)
    together = np.tensordot(exact, PARTITIONS[:, :, None] == PARTITIONS[:, None], 1)
    np.testing.assert_allclose(fit.coclustering(), together, atol=0.035)
    pmf = np.bincount(PARTITIONS.max(axis=1), exact)
    np.testing.assert_allclose(fit.cluster_pmf(), pmf[pmf > 0], atol=0.035)
    point = tuple(KERNELS[kernel][1][2])
    assert is_near(fit.density([point]), exact_density(name, kernel, point))

    def entropy(labels):
        return special.entr(np.bincount(labels) / 5).sum()

    def loss(guess):
        return exact @ [
            2 * entropy(5 * guess + p) - entropy(guess) - entropy(p) for p in PARTITIONS
        ]

    assert loss(fit.partition()) < min(map(loss, PARTITIONS[exact > exact.max() / 4])) + 0.02


@pytest.mark.parametrize(("name", "kernel"), CASES)
def test_membership_against_enumeration(name, kernel):
    """A sixth point takes the commonest label among those it joins, or else the last column."""
    fit, y = five_points(name, kernel), KERNELS[kernel][1]
    labels = fit.partition()
    joined = [labels[np.equal(p[:5], p[5])] for p in oracles.partitions(6)]
    columns = [np.bincount(x).argmax() if x.size else labels.max() + 1 for x in joined]
    for row in (2, 4):
        exact = np.bincount(columns, likelihoods_with(kernel, tuple(y[row])) * law(name, 6))
        np.testing.assert_allclose(fit.membership(y[[row]])[0], exact / exact.sum(), atol=0.035)
    np.testing.assert_allclose(fit.membership(), fit.membership(y), atol=1e-9)


def test_the_deviance_is_minus_twice_the_log_likelihood_of_the_occupied_atoms():
    kernel, z, _ = KERNELS["known variance"]
    rng = np.random.default_rng(1)
    labels = rng.choice(PARTITIONS, 100_000, p=posterior("PY", "known variance"))
    members = labels[:, None, :] == np.arange(5)[:, None]
    sizes = members.sum(axis=2)
    weights = rng.gamma(np.maximum(sizes - PRIORS["PY"][0].sigma, 0))
    sd, m0, s0 = KNOWN.values()
    precisions = s0**-2 + sizes / sd**2
    means = rng.normal((m0 / s0**2 + members @ z[:, 0] / sd**2) / precisions, precisions**-0.5)
    densities = np.matvec(stats.norm.pdf(z, means[:, None], sd), weights)
    exact = -2 * np.log(densities / weights.sum(axis=1, keepdims=True)).sum(axis=1).mean()

    options = {"prior": PRIORS["PY"][0], "kernel": kernel}
    on_line = quick_fit(z, 2000, **options)
    assert agrees(on_line, "deviance", exact)
    assert not agrees(on_line, "deviance", 1.02 * exact)
    positive = quick_fit(np.exp(z), 2000, support="positive", **options)
    assert agrees(positive, "deviance", exact + 2 * z.sum())


@pytest.mark.parametrize(
    ("support", "to_data", "slope"),
    [
        ("positive", np.exp, np.exp),
        ((2, 32), lambda z: 2 + 30 * special.expit(z), lambda z: 30 * stats.logistic.pdf(z)),
    ],
)
def test_scores_and_densities_are_in_the_units_of_the_data(support, to_data, slope):
    kernel, z, _ = KERNELS["normal"]
    fit = quick_fit(to_data(z), 4096, prior=PRIORS["PY"][0], kernel=kernel, support=support)
    exact = exact_loo("PY", "normal") - np.log(slope(z[:, 0]))
    np.testing.assert_allclose(fit.loo(), exact, atol=0.03)
    assert is_near(fit.density(to_data(0.4)), exact_density("PY", "normal", (0.4,)) / slope(0.4))


def pinned(**values):
    """Laws so narrow that what is learned is known."""
    return {name: stats.uniform(value, 1e-6) for name, value in values.items()}


@pytest.mark.parametrize(
    ("name", "start", "learn", "draws"),
    [
        ("PY", bnp.PitmanYor(sigma=0.95, theta=1), pinned(sigma=0.4), 2048),
        ("PY", bnp.PitmanYor(sigma=0.4, theta=20), pinned(theta=1), 2048),
        ("NGG", bnp.NGG(sigma=0.05, theta=20), pinned(sigma=0.5, theta=1), 512),
        ("NGG", bnp.NRMI(PRIORS["a user's density"][0].crm.with_theta(20)), pinned(theta=1), 512),
        ("a user's weights", Gnedin(0.01), pinned(theta=0.5), 512),
    ],
)
def test_the_density_and_the_scores_use_what_was_learned(name, start, learn, draws):
    kernel = bnp.Normal(m0=-3, k0=5, a0=2, b0=9)
    learn = learn | pinned(m0=0.3, k0=0.5, b0=1)
    fit = quick_fit(KERNELS["normal"][1], draws // 4, prior=start, kernel=kernel, learn=learn)
    for point in (0.4, -4.0):
        assert is_near(fit.density(point), exact_density(name, "normal", (point,)), draws)
    # Far out, the density is in proportion to the mass that no cluster holds.
    far = exact_density(name, "normal", (-100.0,))
    np.testing.assert_allclose(fit.density(-100.0).mean, far, rtol=7 / np.sqrt(draws))
    np.testing.assert_allclose(fit.loo(), exact_loo(name, "normal"), atol=4 / np.sqrt(draws))


def test_an_r_hat_just_above_its_limit_and_too_few_effective_draws_are_both_noticed():
    draws = np.random.default_rng(1).standard_normal((4, 5000))
    wider = draws * [[1.6], [1], [1], [1]]
    table = diagnostics.summarize({"alike": draws, "wider": wider, "short": draws[:, :50]})
    assert table.loc["alike", "verdict"] == "converged"
    assert 1.01 < table.loc["wider", "r_hat"] < 1.04
    assert table.loc["wider", "verdict"] == "not converged: R-hat above 1.01"
    assert "ESS below 400" in table.loc["short", "verdict"]


def test_bands_cover_densities_distributions_and_quantiles_drawn_from_the_prior():
    kernel = bnp.NormalKnownVariance(sd=0.5, m0=0, s0=2)
    prior = bnp.PitmanYor(sigma=0.3, theta=1)
    rng = np.random.default_rng(5)
    covered = np.empty((300, 2, 3), bool)
    for rows in covered:
        breaks = rng.beta(0.7, 1 + 0.3 * np.arange(1, 501))
        weights = breaks * np.append(1, np.cumprod(1 - breaks)[:-1])
        weights /= weights.sum()
        means = rng.normal(0, 2, weights.size)
        y = rng.normal(rng.choice(means, 15, p=weights), 0.5)
        fit = quick_fit(y, 200, prior=prior, kernel=kernel, burn=50, chains=1, rng=rng)
        density = weights @ stats.norm.pdf(0.5, means, 0.5)
        for row, level in zip(rows, (0.8, 0.6)):
            ends = [0.5, *fit.quantile(0.2, level)[1:]]
            cdf, below, above = weights @ special.ndtr((ends - means[:, None]) / 0.5)
            band = fit.density(0.5, level)
            row[0] = band.lower < density < band.upper
            band = fit.cdf(0.5, level)
            row[1] = band.lower < cdf < band.upper
            row[2] = below < 0.2 < above
    for right, narrow in covered.sum(axis=0).T:
        assert stats.binomtest(right, 300, 0.8).pvalue > FALSE_ALARM
        assert stats.binomtest(narrow, 300, 0.8).pvalue < FALSE_ALARM


# Groups that are known.


def scores(n):
    return special.ndtri((np.arange(n) + 0.5) / n)


SMALL = np.exp(0.2 * scores(90))
LARGE = 500 * np.exp(0.3 * scores(60))


@cache
def two_groups(name, censored):
    y = pd.Series(np.append(SMALL, LARGE), name="dose")
    if censored:  # the greatest are known only to the hundred
        lower = y.where(y < 400, y // 100 * 100)
        y = bnp.Intervals(lower, y.where(y < 400, lower + 100))
    return quick_fit(y, 400, prior=PRIORS[name][0], support="positive", burn=300, chains=2)


GROUPS = [("DP", False), ("NGG", True), ("three atoms", True), ("GDP", False)]


@pytest.mark.parametrize(("name", "censored"), GROUPS)
def test_clusters_and_membership_find_the_groups_in_their_own_units(name, censored):
    fit = two_groups(name, censored)
    table = fit.clusters()
    assert list(table.columns) == ["size", "weight", "mean", "sd"]
    assert table["size"].tolist() == [90, 60]
    np.testing.assert_allclose(table["weight"] / table["weight"].sum(), [0.6, 0.4], atol=0.02)
    assert 0.9 < table["weight"].sum() < 1 + 1e-9
    np.testing.assert_allclose(table["mean"], [SMALL.mean(), LARGE.mean()], rtol=0.03)
    np.testing.assert_allclose(table["sd"], [SMALL.std(), LARGE.std()], rtol=0.2)
    membership = fit.membership()
    np.testing.assert_allclose(membership.sum(axis=1), 1)
    np.testing.assert_array_equal(membership.argmax(axis=1), fit.partition())
    assert fit.membership([1, 500, 22]).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("name", "censored"), GROUPS)
def test_mixtures_cdf_quantile_and_sample_describe_one_distribution(name, censored):
    fit = two_groups(name, censored)
    weights, parameters = fit.mixtures()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    atoms = stats.lognorm(parameters["sd"], scale=np.exp(np.clip(parameters["mean"], -700, 700)))
    grid = np.array([0.8, 1.1, 20, 450, 700])
    draws = np.array([np.sum(weights * atoms.cdf(x), axis=1) for x in grid])
    band = fit.cdf(grid, 0.9)
    np.testing.assert_allclose(band, [draws.mean(axis=1), *np.quantile(draws, [0.05, 0.95], 1)])
    shares = np.mean(np.append(SMALL, LARGE) <= grid[:, None], axis=1)
    assert (band.lower < shares).all() and (shares < band.upper).all()
    np.testing.assert_allclose(fit.quantile(band.mean).mean, grid, rtol=1e-6)
    np.testing.assert_allclose(fit.cdf([-1, 0, np.inf]), [[0, 0, 1]] * 3)

    counts = np.bincount(np.searchsorted(grid, fit.sample(50_000, rng=1)))
    for points, holds in ((grid, True), (1.02 * grid, False)):
        chances = np.diff(fit.cdf(points).mean, prepend=0, append=1)
        assert (oracles.chi_squared(counts, chances) > FALSE_ALARM) == holds


def test_two_named_columns_keep_their_names_and_correlations():
    rng = np.random.default_rng(2)
    groups = [
        rng.multivariate_normal([0, 1000], [[1, 8], [8, 100]], 120),
        rng.multivariate_normal([30, 1200], [[1, -8], [-8, 100]], 80),
    ]
    fit = quick_fit(pd.DataFrame(np.vstack(groups), columns=["a", "b"]), 300, burn=300, chains=2)
    table = fit.clusters()
    sample = fit.sample(20_000, rng=1)
    labels = fit.membership(pd.DataFrame(sample[:, ::-1], columns=["b", "a"])).argmax(axis=1)
    for label, group in enumerate(groups):
        means, sds = table.loc[label, ["mean a", "mean b"]], table.loc[label, ["sd a", "sd b"]]
        assert (np.abs(means - group.mean(axis=0)) < 0.1 * group.std(axis=0)).all()
        np.testing.assert_allclose(sds, group.std(axis=0), rtol=0.1)
        own = sample[labels == label]
        np.testing.assert_allclose(np.corrcoef(own.T), np.corrcoef(group.T), atol=0.1)
    weights, parameters = fit.mixtures()
    assert parameters["mean"].shape == (*weights.shape, 2)
    assert parameters["cov"].shape == (*weights.shape, 2, 2)
    with pytest.raises(ValueError, match="one column"):
        fit.cdf([0.0])


@cache
def counts():
    y = stats.poisson([[2], [40]]).ppf(special.ndtr(scores(50))).ravel()
    return quick_fit(y, 500, kernel=bnp.Poisson(a0=1, b0=0.05), chains=2)


def test_counts_have_probabilities_and_whole_quantiles():
    fit, grid = counts(), np.arange(400)
    np.testing.assert_allclose(fit.clusters()[["mean", "sd"]], [[2, 2**0.5], [40, 40**0.5]], 0.1)
    pmf, cdf = fit.density(grid).mean, fit.cdf(grid).mean
    np.testing.assert_allclose(pmf.cumsum(), cdf, atol=2e-3)
    assert not fit.density([-1, 2.5]).mean.any()
    shares = [0.02, 0.3, 0.75]
    np.testing.assert_array_equal(fit.quantile(shares).mean, np.searchsorted(cdf, shares))
    found = np.bincount(fit.sample(20_000, rng=1), minlength=grid.size)
    assert oracles.chi_squared(found, np.diff(cdf, prepend=0)) > FALSE_ALARM
    assert fit.mixtures().parameters.keys() == {"rate"}


# Plots.


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_a_plot_follows_the_style_and_leaves_it_alone(ax):
    style = {
        "axes.prop_cycle": plt.cycler(color=["#123456", "#abcdef"]),
        "axes.facecolor": "#eeddcc",
        "figure.figsize": (9, 5),
    }
    with plt.rc_context(style):
        before = dict(plt.rcParams)
        figure = two_groups("DP", False).plot()
        assert dict(plt.rcParams) == before
        assert to_hex(figure.axes[0].lines[0].get_color()) == "#123456"
    assert to_hex(figure.axes[0].get_facecolor()) == "#eeddcc"
    assert figure.get_size_inches().tolist() == [9, 5]


def test_data_that_span_decades_are_drawn_on_a_log_axis_where_areas_are_probabilities(ax):
    figures = plt.get_fignums()
    assert two_groups("DP", False).plot(ax) is ax.figure
    assert plt.get_fignums() == figures
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "dose")
    x, heights = ax.lines[0].get_data()
    assert np.trapezoid(heights, np.log10(x)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("unit", [1e-4, 1e-2, 1, 1e3, 1e4, 1e5, -1e5, 1e9])
def test_the_numbers_on_the_axis_do_not_run_together(unit):
    figure = quick_fit(unit * np.linspace(0.5, 3.1, 30), 50).plot()
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in zip(boxes, boxes[1:]))


def test_other_positive_data_are_drawn_on_a_linear_axis(ax):
    fit = quick_fit(SMALL, 50, support="positive")
    fit.plot(ax)
    x, heights = ax.lines[0].get_data()
    assert ax.get_xscale() == "linear"
    np.testing.assert_allclose(heights, fit.density(x).mean)


def test_counts_are_drawn_as_bars(ax):
    counts().plot(ax)
    (bars,) = ax.containers
    centres = np.array([bar.get_center()[0] for bar in bars])
    np.testing.assert_allclose(centres, np.arange(len(bars)), atol=1e-9)
    np.testing.assert_allclose(bars.datavalues, counts().density(centres.round()).mean)


def test_membership_is_the_same_in_batches(monkeypatch):
    y = np.random.default_rng(0).normal([0, 5], size=(30, 2)).ravel().round(1)
    fit = bnp.fit_mixture(y, draws=100, burn=100, rng=1, progress=False)
    whole = fit.membership()
    monkeypatch.setattr("bnp.mixture.summaries.clusters.BATCH", 200)
    np.testing.assert_allclose(fit.membership(), whole, atol=1e-6)
