"""Where a chain is, and where it starts."""

from dataclasses import dataclass

import numpy as np
import scipy

from bnp.base import Floats, Ints
from bnp.mixture.clumping import measure_clumping
from bnp.mixture.data import Labels
from bnp.mixture.model import Model
from bnp.priors.augmented import LATENT, SIGMA, SIZE

#: The chains start from so many clusters, in turn, so that a lack of mixing shows.
FIRST_CLUSTERS = (30, 1, 10, 100)


@dataclass
class State:
    """Where a chain is."""

    labels: Labels
    log_jumps: Floats
    noise: Floats  # (slots, p) see `overrelax`
    imputed: Floats  # (n, d) less the origin, or empty
    hyperparameters: Floats  # the first of the kernel's constants
    variables: Floats  # the first of the urn's numbers
    positions: Floats  # each learned scalar's t
    iteration: int
    rng: np.random.Generator


def _first_values(model: Model, rng: np.random.Generator) -> Floats:
    """Choose a value in each interval: anywhere in a finite one, and near the end of another."""
    widths = model.upper - model.lower
    finite = np.isfinite(widths)
    spread = np.abs(model.values - np.median(model.values, axis=0)).mean(axis=0)
    u = rng.random(widths.shape)
    near_end = np.clip(model.values + spread * (u - 0.5), model.lower, model.upper)
    return np.where(finite, model.lower + u * np.where(finite, widths, 0), near_end)


def find_nearest(y: Floats, centres: Ints) -> Ints:
    """Return, for each row, which of these rows is nearest to it."""
    centred = y - np.median(y, axis=0)
    scaled = centred / (np.abs(centred).mean(axis=0) + 1e-300)  # so that every column counts,
    scaled *= np.exp(2 * measure_clumping(y))  # and one that has groups counts for more
    return scipy.spatial.KDTree(scaled[centres]).query(scaled)[1]


def as_clusters(model: Model, groups: Ints | Labels) -> tuple[Labels, Floats]:
    """Label the groups from 0 with no gaps, and give each a log jump that suits its size."""
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    numbers = model.urn.numbers
    log_jumps = np.log(sizes - numbers[SIGMA])
    while min(model.urn.log_departure(numbers, x) for x in log_jumps) == -np.inf:
        log_jumps -= 1  # a Levy density may bound the jumps
    return labels.astype(np.int32), log_jumps


def start(model: Model, chain: int, rng: np.random.Generator) -> State:
    """Put each point with the nearest of some random centres: many, one or a few."""
    imputed = _first_values(model, rng) if model.imputes else np.empty((0, 0))
    y = imputed if model.imputes else model.values
    # Clusters that start narrower than the rounding would draw the imputed values into a comb,
    # which then holds them there. So each starts with three rounded values or more.
    resolved = len(y) if model.cells == len(y) else model.cells // 3
    most = 1
    while most < min(FIRST_CLUSTERS[chain % 4], resolved):
        if model.urn.log_opening(model.urn.numbers, most) == -np.inf:
            break
        most += 1
    numbers = model.urn.numbers
    nearest = find_nearest(y, rng.choice(len(y), most, replace=False))
    labels, log_jumps = as_clusters(model, nearest)
    is_latent = (model.learned.of_kernel == 0) & (model.learned.places == LATENT)
    positions = np.where(is_latent, numbers[LATENT], rng.standard_normal(is_latent.size) / 2)
    hyperparameters = model.constants[: model.kernel.hyperparameters]
    return State(
        labels,
        log_jumps,
        np.empty((0, len(model.statistics))),
        imputed,
        hyperparameters,
        numbers[:SIZE],
        positions,
        0,
        rng,
    )
