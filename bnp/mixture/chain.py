"""The compiled loop that advances one chain."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnp.base import Floats, Ints
from bnp.mixture import record
from bnp.mixture.data import Labels
from bnp.mixture.model import Model, Schedule
from bnp.mixture.moves import atoms, births, clusters, overrelax
from bnp.mixture.moves.clusters import Clusters
from bnp.mixture.moves.parameters import Learned, set_and_weigh, slice_sample
from bnp.mixture.moves.peel import peel
from bnp.mixture.moves.reseat import MOST_CLUSTERS, reseat
from bnp.mixture.moves.split_merge import split_merge
from bnp.mixture.record import Record
from bnp.mixture.state import State, as_clusters, find_nearest
from bnp.mixture.steps import Steps, set_hyperparameters
from bnp.numerics.compiler import inner, int64, lean
from bnp.numerics.pipelines import Compact
from bnp.priors.augmented import SIZE

#: With over `FEW` rows, a chain first runs on `PILOT_ROWS` of them for `PILOT_ITERATIONS`.
FEW = 5000
PILOT_ROWS = 2000
PILOT_ITERATIONS = 500
#: Before any label moves, the hyperparameters are redrawn so many times, to suit the start.
WARM_UP = 20
#: The extra reseats of a young chain fade over about so many iterations.
EARLY = 300
#: What `iterate` counts: the draws, the kept ones, their clusters' rows and the labelled ones that
#: it has written, and whether it stopped half-way through an iteration.
DRAWS, KEPT, ROWS, LABELLED, HALFWAY = range(5)


@inner
def redraw_parameters(
    c: Clusters,
    steps: Steps,
    learned: Learned,
    positions: Floats,
    schedule: Schedule,
    t: int,
    rng: np.random.Generator,
) -> None:
    """Redraw the jumps, the learned scalars and the kernel's own hyperparameters."""
    k = c.used[0]
    for j in range(k):
        c.log_jumps[j] = steps.redraw_jump(
            c.numbers, c.sums[j, 0], c.log_jumps[j], schedule.overshoot, rng
        )
    for which in range(positions.size):
        if t % schedule.urn_period == 0 or learned.of_kernel[which]:
            positions[which] = slice_sample(c, steps, learned, which, positions[which], rng)
    steps.update(c.constants, c.sums[:k], rng)


@inner
def note(c: Clusters, learned: Learned, row: Floats) -> None:
    """Write a row of the trace, but for the deviance."""
    row[record.CLUSTERS] = c.used[0]
    for place in range(SIZE):
        row[record.SIGMA + place] = c.numbers[place]
    for which in range(learned.places.size):
        source = c.constants if learned.of_kernel[which] else c.numbers
        row[record.LEARNED + which] = source[learned.places[which]]


@inner
def keep(c: Clusters, hyperparameters: Floats, rows: Floats) -> None:
    """Write the hyperparameters, and a row for each cluster."""
    for q in range(hyperparameters.size):
        hyperparameters[q] = c.constants[q]
    for j in range(c.used[0]):
        rows[j, 0] = c.log_jumps[j]
        for q in range(c.trial.size):
            rows[j, 1 + q] = c.sums[j, q]


@inner
def keep_labels(c: Clusters, values: Floats, labels: Labels, imputed: Any) -> None:
    """Write the labels, and how far each imputed value is from the recorded one."""
    for i in range(labels.size):
        labels[i] = c.labels[i]
    for j in range(len(imputed)):
        for i in range(labels.size):
            imputed[j, i] = c.statistics[1 + j, i] - values[i, j]


@inner
def move_partition(
    c: Clusters,
    room: atoms.Atoms,
    steps: Steps,
    schedule: Schedule,
    t: int,
    hyperparameters: int,
    rng: np.random.Generator,
) -> None:
    """Make the moves of iteration t in which the clusters' parameters are integrated out."""
    if rng.random() < schedule.reseats + schedule.early_reseats / (1 + (t / EARLY) ** 2):
        reseat(c, steps, hyperparameters, rng)
    for _ in range(int(schedule.split_merges + rng.random())):
        split_merge(c, steps, schedule.deal_size, rng)
    for _ in range(schedule.peels):
        peel(c, steps, room, rng)


@inner
def move_atoms(
    c: Clusters, room: atoms.Atoms, steps: Steps, schedule: Schedule, rng: np.random.Generator
) -> float:
    """Make the move in which the labels are summed out, and return the deviance before it."""
    first_point = int64(rng.random() * c.labels.size)
    k = c.used[0]
    atoms.find_anchors(c, room, first_point)
    overrelax.draw_atoms(c, steps, room, schedule.overshoot, rng)
    deviance = -2 * atoms.weigh_points(room, k)
    if schedule.allocates:
        if schedule.overshoot:
            overrelax.turn_uniforms(c, room, first_point, rng)
        else:
            for i in range(room.uniforms.size):
                room.uniforms[i] = rng.random()
        if schedule.births:
            k = births.sweep(c, steps, room, k, rng)
        atoms.allocate(c, room, k, first_point)
    return deviance


@partial(lean, pipeline_class=Compact)
def iterate(
    c: Clusters,
    room: atoms.Atoms,
    steps: Steps,
    schedule: Schedule,
    learned: Learned,
    positions: Floats,
    intervals: tuple[Floats, ...],
    first: int,
    out: Record,
    done: Ints,
    rng: np.random.Generator,
) -> None:
    """Run iterations from the `first` on, until `out` is full, or it or `room` proves too small.

    `done` says how far the work has come, so that it can go on with more space.
    """
    values, lower, upper = intervals
    if not done[HALFWAY]:
        clusters.recount(c)
    while done[DRAWS] < len(out.trace):
        draw = done[DRAWS]
        t = first + draw
        if not done[HALFWAY]:
            if done[ROWS] + c.used[0] > len(out.clusters):
                return
            if t == 0:
                for which in range(positions.size):
                    set_and_weigh(c, steps, learned, which, positions[which])
            for _ in range(WARM_UP if t == 0 else 1):
                redraw_parameters(c, steps, learned, positions, schedule, t, rng)

            note(c, learned, out.trace[draw])
            if done[KEPT] < out.kept.size and out.kept[done[KEPT]] == draw:
                keep(c, out.hyperparameters[done[KEPT]], out.clusters[done[ROWS] :])
                done[KEPT] += 1
                done[ROWS] += c.used[0]
            if done[LABELLED] < out.labelled.size and out.labelled[done[LABELLED]] == draw:
                keep_labels(c, values, out.labels[done[LABELLED]], out.imputed[done[LABELLED]])
                done[LABELLED] += 1
            move_partition(c, room, steps, schedule, t, out.hyperparameters.shape[1], rng)

        done[HALFWAY] = c.used[0] + births.WINDOW > room.living.size
        if done[HALFWAY]:
            return
        out.trace[draw, record.DEVIANCE] = move_atoms(c, room, steps, schedule, rng)
        if schedule.allocates and t % schedule.impute_period == 0:
            steps.impute(c.constants, c.sums, c.labels, lower, upper, c.statistics, rng)
        clusters.recount(c)
        if schedule.allocates and len(c.noise):
            overrelax.keep_noise(c, steps, room, rng)
        done[DRAWS] += 1


def working_state(model: Model, state: State) -> Clusters:
    """Expand a state into the arrays that the moves work on."""
    p, n = model.statistics.shape
    # Workers may hand over read-only arrays, for which numba would compile everything again.
    statistics = np.require(model.statistics, requirements=["C", "W"])
    if model.imputes:
        statistics = model.kernel.chain_statistics(state.imputed)
    numbers = model.urn.numbers.copy()
    numbers[:SIZE] = state.variables
    slots = n + MOST_CLUSTERS + 3  # the memory of those that are never used is never touched
    c = Clusters(
        statistics=statistics,
        constants=model.constants.copy(),
        numbers=numbers,
        labels=state.labels,
        used=np.array([state.log_jumps.size]),
        sums=np.empty((slots, p)),
        log_jumps=np.empty(slots),
        noise=np.empty((slots if model.kernel.overrelaxes else 0, p)),
        noisy=np.array([len(state.noise)]),
        marginals=np.empty(slots),
        weights=np.empty(slots),
        trial=np.empty(p),
        members=np.empty(n, np.int32),
    )
    c.log_jumps[: state.log_jumps.size] = state.log_jumps
    c.noise[: len(state.noise)] = state.noise
    set_hyperparameters(model.steps, c.constants, state.hyperparameters)
    return c


def empty_record(model: Model, draws: int = 0, kept: Any = (), labelled: Any = ()) -> Record:
    """Make room for some draws, and for the details of those that are listed."""
    p, n = model.statistics.shape
    columns = model.kernel.dimension if model.imputes else 0
    return Record(
        trace=np.empty((draws, record.LEARNED + model.learned.places.size)),
        kept=np.array(kept, dtype=np.int64),
        hyperparameters=np.empty((len(kept), model.kernel.hyperparameters)),
        clusters=np.empty((0, 1 + p)),
        labelled=np.array(labelled, dtype=np.int64),
        labels=np.empty((len(labelled), n), np.int32),
        imputed=np.empty((len(labelled), columns, n), np.float32),
    )


def _after_pilot(model: Model, state: State) -> State:
    """Improve a start on the first rows, and give each other row the label of the nearest of them.

    The time that a surplus cluster takes to die grows with its size, so a start's surplus is far
    cheaper to shed on a few rows. No draw of the pilot is kept.
    """
    labels, log_jumps = as_clusters(model, state.labels[:PILOT_ROWS])
    few = replace(state, labels=labels, log_jumps=log_jumps, imputed=state.imputed[:PILOT_ROWS])
    few, _ = advance(model.head(PILOT_ROWS), few, PILOT_ITERATIONS, PILOT_ITERATIONS, (1, 1))
    nearest = find_nearest(state.imputed if model.imputes else model.values, np.arange(PILOT_ROWS))
    labels, log_jumps = as_clusters(model, few.labels[nearest])
    return replace(
        state,
        labels=labels,
        log_jumps=log_jumps,
        hyperparameters=few.hyperparameters,
        rng=few.rng,
    )


def advance(
    model: Model, state: State, iterations: int, burn: int, strides: tuple[int, int]
) -> tuple[State, Record]:
    """Run some iterations on a copy of the state, so that a lost task can simply be run again.

    They must lie wholly within the burn-in, or wholly after it.
    """
    state = copy.deepcopy(state)
    if state.iteration == 0 and state.labels.size > FEW:
        state = _after_pilot(model, state)
    c = working_state(model, state)
    p, n = c.statistics.shape
    burning = state.iteration < burn
    kept, labelled = (range(-state.iteration % s, 0 if burning else iterations, s) for s in strides)
    out = empty_record(model, iterations, kept, labelled)
    intervals = tuple(np.array(part) for part in model.intervals)
    learned = Learned._make(np.array(part) for part in model.learned)
    done = np.zeros(5, np.int64)
    while done[DRAWS] < iterations:
        k = c.used[0]
        more_rows = np.empty((2 * k * (len(kept) - done[KEPT] + 1), 1 + p))
        out = out._replace(clusters=np.concatenate([out.clusters[: done[ROWS]], more_rows]))
        room = atoms.make_room(p, n, 2 * k + 16 + births.WINDOW)
        moves = model.steps, model.schedule, learned
        iterate(c, room, *moves, state.positions, intervals, state.iteration, out, done, state.rng)

    state.iteration += iterations
    state.log_jumps = c.log_jumps[: c.used[0]].copy()
    state.noise = c.noise[: c.noisy[0]].copy()
    state.hyperparameters = c.constants[: state.hyperparameters.size].copy()
    state.variables = c.numbers[:SIZE].copy()
    if model.imputes:
        state.imputed = c.statistics[1 : 1 + model.kernel.dimension].T.copy()
    if burning:
        return state, empty_record(model)
    return state, out._replace(clusters=out.clusters[: done[ROWS]].copy())
