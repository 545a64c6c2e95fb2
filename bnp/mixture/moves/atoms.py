"""Turn the clusters into atoms, sum the labels out, and draw them all again.

Give each cluster a parameter from its posterior, so that it is an atom with a jump J_j and a
density f_j. Read the points from a random start, and call each cluster's first point its anchor,
a_j. Given the atoms and their anchors, every other point i belongs to one of the atoms anchored
before it, independently, with the weights J_j f_j(y_i). Let S_i be their sum. With the labels
summed out the target is then

    v(k) prod_j [J_j^(-sigma) exp(-J_j) r(J_j) f_j(y_(a_j)) P_0(f_j) / Gamma(1 - sigma)] prod_i S_i,

where the last product leaves out the anchors. No atom can end up empty, so nothing is truncated.

`overrelax` draws the parameters, and a uniform for each label. `births` changes the atoms under
this target. `allocate` then reads the labels off their uniforms.

References
----------
De Blasi and Gil-Leyva (2023), for allocation in order of appearance.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnp.base import Floats, Ints
from bnp.mixture.data import Labels
from bnp.mixture.moves.clusters import Clusters
from bnp.numerics.compiler import inline, inner, uint32, vectorized
from bnp.numerics.vectors import (
    CHUNK,
    add_up,
    aligned_rows,
    exponentiate,
    greater,
    log_densities,
    log_product,
)


class Atoms(NamedTuple):
    """The working space. Points are in reading order, and rows may run on past the n of them."""

    statistics: Floats  # (p, n), of which the first row is never read
    log_units: Floats  # (n,) the log of each point's unit of density; infinite for an anchor
    totals: Floats  # (n,) S_i in those units; 1 for an anchor
    uniforms: Floats  # (n,) from which the labels will be drawn
    terms: NDArray[np.float32]  # (rows, n) J_j f_j(y_i) in those units; 0 up to the anchor
    eta: Floats  # (rows, p), with log J_j added to the constant term
    log_jumps: Floats  # (rows,)
    anchors: Ints  # (rows,)
    living: Ints  # (rows,) the rows of the k living atoms, in their anchors' order; then free ones
    scratch: Floats  # (rows + 2, CHUNK)


def make_room(p: int, n: int, rows: int) -> Atoms:
    """Allocate the working space for so many atoms. The memory of unused rows is never touched."""
    log_units, totals, uniforms = aligned_rows(3, n)[:, :n]
    return Atoms(
        statistics=aligned_rows(p, n),
        log_units=log_units,
        totals=totals,
        uniforms=uniforms,
        terms=aligned_rows(rows, n, np.float32),
        eta=np.empty((rows, p)),
        log_jumps=np.empty(rows),
        anchors=np.empty(rows, np.int64),
        living=np.empty(rows, np.int64),
        scratch=aligned_rows(rows + 2, CHUNK),
    )


@inner
def find_anchors(c: Clusters, atoms: Atoms, start: int) -> None:
    """Read the points from `start`, and find each cluster's first."""
    p, n = c.statistics.shape
    for q in range(1, p):
        rotate(c.statistics[q], start, atoms.statistics[q])

    k = c.used[0]
    for j in range(k):
        atoms.anchors[j] = -1
    found = 0
    position = 0
    while found < k:
        j = uint32(c.labels[start + position - n * (start + position >= n)])
        if atoms.anchors[j] < 0:
            atoms.anchors[j] = position
            atoms.living[found] = j
            found += 1
        position += 1


@vectorized
def rotate(source: Floats, start: int, out: Floats) -> None:
    """Copy an array, from its place `start` round to the place before."""
    head = source[start:]
    for i in range(head.size):
        out[i] = head[i]
    tail = out[head.size :]
    for i in range(start):
        tail[i] = source[i]


@vectorized
def weigh_points(atoms: Atoms, k: int) -> float:
    """Compute all the terms and totals; return the log likelihood of the k atoms' mixture."""
    n = atoms.totals.size
    log_mass = -inf
    for j in range(k):
        log_mass = np.logaddexp(log_mass, atoms.log_jumps[j])
    log_likelihood = -n * log_mass

    for first in range(0, n, CHUNK):
        size = min(CHUNK, n - first)
        log_units = atoms.log_units[first : first + size]
        totals = atoms.totals[first : first + size]
        densities = atoms.scratch[k, :size]  # the sums over all atoms, whatever their anchors
        for i in range(size):
            log_units[i] = -inf
            totals[i] = 0.0
            densities[i] = 0.0
        for j in range(k):
            logs = atoms.scratch[j, :size]
            log_densities(atoms.eta[j], atoms.statistics, first, logs)
            for i in range(size):
                log_units[i] = greater(logs[i], log_units[i])
        for j in range(k):
            terms = atoms.terms[j, first : first + size]
            exponentiate(atoms.scratch[j, :size], log_units, terms)
            for i in range(min(atoms.anchors[j] - first + 1, size)):
                densities[i] += terms[i]
                terms[i] = 0.0
            for i in range(size):
                totals[i] += terms[i]
        for i in range(size):
            densities[i] += totals[i]
        log_likelihood += log_product(densities) + add_up(log_units)

    for j in range(k):
        hold(atoms, k, atoms.anchors[j])
    return log_likelihood


@inner
def hold(atoms: Atoms, k: int, point: int) -> None:
    """Make a point an anchor, which no atom weighs."""
    atoms.log_units[point] = inf
    atoms.totals[point] = 1.0
    for place in range(k):
        atoms.terms[atoms.living[place], point] = 0.0


@inline
def next_labels(c: Clusters, start: int, first: int) -> Labels:
    """Return a chunk of the labels, from this place in the reading order, but not round the end."""
    n = c.labels.size
    point = (start + first) % n
    return c.labels[point : point + min(CHUNK, n - first)]


@vectorized
def allocate(c: Clusters, atoms: Atoms, k: int, start: int) -> None:
    """Read every label off its uniform. Slot j is then the j-th living atom; its sums are stale."""
    n = c.labels.size
    first = 0
    while first < n:
        labels = next_labels(c, start, first)
        size = labels.size
        totals = atoms.totals[first : first + size]
        left = atoms.uniforms[first : first + size]
        for i in range(size):
            left[i] *= totals[i]
        for i in range(size):
            labels[i] = 0
        for place in range(k - 1):
            terms = atoms.terms[atoms.living[place], first : first + size]
            for i in range(size):
                left[i] -= terms[i]
                labels[i] += left[i] >= 0
        first += size
    for place in range(k):
        j = atoms.living[place]
        c.labels[(start + atoms.anchors[j]) % n] = place
        c.log_jumps[place] = atoms.log_jumps[j]
        for q in range(c.trial.size):
            c.sums[place, q] = atoms.eta[j, q]  # until the sums are rebuilt, for the imputation
    c.used[0] = k
