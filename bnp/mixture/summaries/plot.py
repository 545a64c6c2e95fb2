"""A fitted mixture at a glance, in whatever matplotlib style is in force."""

from typing import Any, Protocol

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnp.band import Band
from bnp.base import Floats, Ints, plot_label
from bnp.mixture.data import Data

MOST_POINTS = 5000
MOST_BARS = 400


class Fit(Protocol):
    """What the plots ask of a fit."""

    @property
    def trace(self) -> dict[str, Any]:
        """The chains' draws."""

    def density(self, grid: Floats) -> Band:
        """Return the density with its band."""

    def partition(self) -> Ints:
        """Return the point partition."""

    def cluster_pmf(self) -> Floats:
        """Return the posterior of the number of clusters."""


def _colours(labels: Ints) -> list[str]:
    """Give the largest clusters the style's colours, in order, and the others grey."""
    count = len(plt.rcParams["axes.prop_cycle"])
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    return [f"C{rank}" if rank < count else "0.5" for rank in ranks]


def _is_logarithmic(data: Data, j: int) -> bool:
    """Tell whether a positive column spans decades."""
    positive = data.support.low[j] == 0 and data.support.high[j] == np.inf
    return bool(positive and data.inside[:, j].max() > 100 * data.inside[:, j].min())


def _grid(data: Data, j: int, size: int) -> Floats:
    """Cover a column and a margin, in even steps on its axis."""
    logarithmic = _is_logarithmic(data, j)
    x = np.log(data.inside[:, j]) if logarithmic else data.inside[:, j]
    margin = np.ptp(x) / 12 or 1.0
    ends = np.array([x.min() - margin, x.max() + margin])
    if not logarithmic:
        ends = np.clip(ends, data.support.low[j], data.support.high[j])
    grid = np.linspace(ends[0], ends[1], 2 * size + 1)[1::2]
    return np.exp(grid) if logarithmic else grid


def _bin_edges(data: Data) -> Floats:
    """Choose bins; of whole rounding steps if there are any, so as to show no false comb."""
    y = data.inside[:, 0]
    bins = int(np.clip(3 * np.sqrt(y.size), 10, 80))
    if _is_logarithmic(data, 0):
        return np.geomspace(y.min(), y.max(), bins + 1)
    step = data.precision[0]
    if not step:
        return np.histogram_bin_edges(y, bins)
    width = step * np.ceil(max(np.ptp(y), step) / bins / step)
    edges = np.arange(data.values.min() - step / 2, y.max() + width, width)
    return np.unique(np.clip(edges, data.support.low[0], data.support.high[0]))


def _draw_counts(fit: Fit, data: Data, ax: Axes) -> None:
    y = data.values[:, 0]
    width = np.ceil((np.ptp(y) + 1) / MOST_BARS)
    grid = np.arange(y.min(), y.max() + width, width)
    band = fit.density(grid)
    shares = np.bincount(((y - y.min()) // width).astype(int), minlength=grid.size) / y.size / width
    ax.bar(grid, band.mean, 0.8 * width, color="C0", alpha=0.6, lw=0, label="posterior mean")
    ax.vlines(grid, band.lower, band.upper, color="C0", linewidth=0.6, label="95% band")
    ax.plot(grid[shares > 0], shares[shares > 0], ".", color="0.3", markersize=3, label="data")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=plot_label(data.names[0]), ylabel="probability")
    ax.legend()


def _draw_line(fit: Fit, data: Data, ax: Axes) -> None:
    y = data.inside[:, 0]
    grid = _grid(data, 0, 400)
    edges = _bin_edges(data)
    logarithmic = _is_logarithmic(data, 0)
    # On a log axis, areas are probabilities only if the density is that of the logarithm.
    mean, lower, upper = np.array(fit.density(grid)) * (grid * np.log(10) if logarithmic else 1)
    widths = np.diff(np.log10(edges) if logarithmic else edges)
    if (data.upper - data.lower < np.ptp(y) / 4).all():  # censored values make no histogram
        heights = np.histogram(y, edges)[0] / y.size / widths
        ax.stairs(heights, edges, fill=True, color="0.6", alpha=0.4, linewidth=0)
    ax.fill_between(grid, lower, upper, color="C0", alpha=0.25, linewidth=0, label="95% band")
    ax.plot(grid, mean, color="C0", label="posterior mean")

    every = -(-y.size // MOST_POINTS)
    top = ax.get_ylim()[1]
    colours = _colours(fit.partition())[::every]
    ax.scatter(
        y[::every], np.full(len(colours), -0.03 * top), c=colours, marker="|", linewidths=0.7
    )
    ax.set(xlabel=plot_label(data.names[0]), ylim=(-0.07 * top, 1.12 * top))
    ax.set_ylabel("density, per decade" if logarithmic else "density")
    ax.legend(loc="upper center", ncols=2, frameon=False, borderaxespad=0)


def _draw_plane(fit: Fit, data: Data, ax: Axes) -> None:
    y = data.inside
    if len(data.names) == 2:
        mesh = np.meshgrid(_grid(data, 0, 60), _grid(data, 1, 60))
        heights = fit.density(np.stack(mesh, axis=-1)).mean
        for j in range(2):
            heights = heights * (mesh[j] if _is_logarithmic(data, j) else 1)
        ax.contour(*mesh, heights, levels=7, colors="0.45", linewidths=0.6)
    every = -(-len(y) // MOST_POINTS)
    colours = _colours(fit.partition())[::every]
    ax.scatter(y[::every, 0], y[::every, 1], c=colours, s=7, linewidths=0, rasterized=True)
    ax.set(xlabel=plot_label(data.names[0]), ylabel=plot_label(data.names[1]))
    if _is_logarithmic(data, 1):
        ax.set_yscale("log")


def draw_data(fit: Fit, data: Data, discrete: bool, ax: Axes) -> None:
    """Draw the data, coloured by the point partition, with the density."""
    if len(data.names) > 1:
        _draw_plane(fit, data, ax)
    elif discrete:
        _draw_counts(fit, data, ax)
    else:
        _draw_line(fit, data, ax)
    if _is_logarithmic(data, 0):
        ax.set_xscale("log")
    elif max(len(f"{tick:g}") for tick in ax.get_xticks()) > 4:  # long numbers would run together
        ax.locator_params(axis="x", nbins=4)


def overview(fit: Fit, data: Data, discrete: bool) -> Figure:
    """Draw the data beside the posterior and the trace of the number of clusters."""
    width, height = plt.rcParams["figure.figsize"]
    figure, axes = plt.subplot_mosaic(
        "ab;ac", figsize=(width, max(height, 3)), width_ratios=[2.2, 1], layout="constrained"
    )
    draw_data(fit, data, discrete, axes["a"])
    pmf = fit.cluster_pmf()
    axes["b"].bar(np.flatnonzero(pmf) + 1, pmf[pmf > 0], color="C0", linewidth=0)
    axes["b"].set(xlabel="clusters $K_n$", ylabel="probability")
    clusters = fit.trace["clusters"]
    shown = np.arange(0, clusters.shape[1], -(-clusters.shape[1] // 200))
    axes["c"].plot(shown, clusters[:, shown].T, linewidth=0.4, alpha=0.8)
    axes["c"].set(xlabel="draw, in each chain", ylabel="$K_n$")
    for axis in (axes["b"].xaxis, axes["c"].yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
    return figure
