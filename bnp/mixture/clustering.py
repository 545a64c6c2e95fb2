"""Summaries of sampled partitions, given as an (n, draws) array of labels."""

import numpy as np

from bnp.base import Floats, Ints
from bnp.mixture.moves import Labels
from bnp.numerics.compiler import jit


@jit
def coclustering(labels: Labels) -> Floats:
    """Return the share of the draws, fewer than 65,536, in which each two points are together."""
    out = np.empty((len(labels), len(labels)))
    for i, one in enumerate(labels):
        for j, other in enumerate(labels[: i + 1]):
            together = np.uint16(0)  # narrow integers fill a vector register
            for s in range(one.size):
                together = np.uint16(together + np.uint16(one[s] == other[s]))
            out[i, j] = out[j, i] = together / one.size
    return out


@jit
def _descend(blocks: Labels, guess: Ints, xlogx: Floats) -> float:
    """Improve a partition by moving points and merging clusters, and return its loss.

    Up to constants, the expected variation of information is the sum of x log x over the partition's
    cluster sizes, less twice the mean of that sum over its contingency tables with the draws. `blocks`
    numbers the clusters of all draws in one sequence, so these tables are the columns of `table`.
    """
    slots, twice, rise = guess.max() + 9, 2 / blocks.shape[1], xlogx[1:] - xlogx[:-1]
    table, sizes = np.zeros((slots, blocks.max() + 1), np.uint32), np.zeros(slots, np.int64)
    for i, row in enumerate(blocks):
        sizes[guess[i]] += 1
        for block in row:
            table[guess[i], block] += 1
    changed = True
    while changed:
        changed = False
        for i, row in enumerate(blocks):
            own, best, least = guess[i], guess[i], np.inf
            for j in range(slots):
                inside, shared = np.uint32(j == own), 0.0
                for s in range(row.size if sizes[j] > inside else 0):
                    shared += rise[np.uint32(table[j, np.uint32(row[s])] - inside)]
                cost = rise[sizes[j] - inside] - twice * shared - 1e-9 * inside
                best, least = (j, cost) if cost < least else (best, least)
            if best != own:
                guess[i], sizes[own], sizes[best], changed = best, sizes[own] - 1, sizes[best] + 1, True
                for block in row:
                    table[own, block], table[best, block] = table[own, block] - 1, table[best, block] + 1
        for a in range(slots):
            for b in range(a):
                cost = xlogx[sizes[a] + sizes[b]] - xlogx[sizes[a]] - xlogx[sizes[b]]
                for block in range(table.shape[1] if sizes[a] and sizes[b] else 0):
                    x, y = table[a, block], table[b, block]
                    cost -= twice * (xlogx[x + y] - xlogx[x] - xlogx[y])
                if cost < -1e-9:
                    for block in range(table.shape[1]):
                        table[a, block], table[b, block] = table[a, block] + table[b, block], 0
                    for i in range(guess.size):
                        guess[i] = a if guess[i] == b else guess[i]
                    sizes[a], sizes[b], changed = sizes[a] + sizes[b], 0, True
    loss = 0.0
    for j in range(slots):
        loss += xlogx[sizes[j]]
        for count in table[j]:
            loss -= twice * xlogx[count]
    return loss


def least_variation(labels: Labels, starts: int) -> Ints:
    """Search greedily for the least expected variation of information, from some draws and from one cluster."""
    n, draws = labels.shape
    counts = labels.max(axis=0) + 1
    blocks, x = labels + (counts.cumsum() - counts).astype(np.int32), np.arange(n + 2.0)
    guesses = [np.zeros(n, np.int64), *labels.T[:: -(-draws // starts)].astype(np.int64, order="C")]
    return min(guesses, key=lambda guess: _descend(blocks, guess, x * np.log(np.maximum(x, 1))))


def in_order_of_appearance(labels: Ints) -> Ints:
    """Renumber a partition's clusters 0, 1, ... by their first points."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
