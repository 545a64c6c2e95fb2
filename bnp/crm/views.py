"""The two finite views of an infinite measure: its largest atoms, or its masses on cells.

A view's draws are rows of log masses. Each posterior is written once, as a sum of pieces, against
the methods that the views share.

References
----------
Pitman (2006), Combinatorial Stochastic Processes, section 3.2 (size-biased order).
"""

from functools import partial
from math import inf, lgamma, log
from typing import NamedTuple

import numpy as np
import scipy

from bnp.base import Floats, elementwise, sample_size
from bnp.crm import tabulated, tempered
from bnp.numerics import expint
from bnp.numerics.piecewise import accelerate
from bnp.numerics.tabulate import Table
from bnp.numerics.variates import log_gamma


def log_arrivals(atoms: int, size: int, rng: np.random.Generator) -> Floats:
    """Draw the log times of the first arrivals of unit Poisson processes, one in each row."""
    times = rng.standard_exponential((size, atoms))
    return np.log(np.cumsum(times, axis=1, out=times), out=times)


def log_gamma_jumps(
    sigma: float, log_theta: Floats | float, log_tau: Floats | float, log_w: Floats
) -> Floats:
    """Invert the generalized gamma tail at w; tau is positive everywhere or nowhere."""
    if np.any(log_tau == -inf):
        return (log_theta - log(sigma) - lgamma(1 - sigma) - log_w) / sigma
    targets = np.asarray(log_w + (lgamma(1 - sigma) - log_theta - sigma * log_tau))
    roots = accelerate(partial(expint.invert_upper_gamma, sigma), targets.ravel(), 3000)
    return np.subtract(roots.reshape(targets.shape), log_tau, out=targets)


class Ranked(NamedTuple):
    """The `largest` jumps in decreasing order, then the sum of all the others."""

    largest: int

    def generalized_gamma(
        self, sigma: float, log_theta: Floats, log_tau: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw one generalized gamma measure for each pair of parameters."""
        arrivals = log_arrivals(self.largest, log_theta.size, rng)
        jumps = log_gamma_jumps(sigma, log_theta[:, None], log_tau[:, None], arrivals)
        rest = tempered.remainders(sigma, log_theta, log_tau, jumps[:, -1].copy(), rng)
        return np.column_stack([jumps, rest])

    def tabulated(
        self, table: Table, log_theta: float, log_u: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw one measure for each tilt u of a tabulated Levy density."""
        top = np.full(log_u.size, inf)
        return tabulated.masses(table, log_theta, log_u, top, self.largest, np.ones(1), rng)

    def gamma_atoms(self, shape: float, count: int, size: int, rng: np.random.Generator) -> Floats:
        """Draw `size` measures that each have `count` independent Gamma(shape) jumps.

        The jumps are broken off their total in size-biased order, until what is left is too small
        to hold one of the largest. With a small shape that is soon, however many there are.
        """
        sample_size(size, min(count, int(count * shape)))  # so many at least will be needed
        out = np.full((size, self.largest + 1), -inf)
        log_left = log_gamma(count * shape, size, rng)
        while count and (log_left > out[:, -2]).any():
            block = min(count, 2 * self.largest + 100)
            later = count - 1.0 - np.arange(block)
            # The odds of each jump against all the later ones; the last takes all that is left.
            log_odds = log_gamma(shape + 1, (size, block), rng)
            log_odds -= log_gamma(later * shape, (size, block), rng)
            left = np.column_stack([log_left, -np.logaddexp(0, log_odds)]).cumsum(axis=1)
            out = self.add(out, self.atoms(left[:, :-1] - np.logaddexp(0, -log_odds), rng))
            log_left = left[:, -1]
            count -= block
        out[:, -1] = np.logaddexp(out[:, -1], log_left)
        return out

    def atoms(self, log_jumps: Floats, rng: np.random.Generator) -> Floats:
        """View finitely many jumps, a row for each draw."""
        return self._rank(log_jumps, np.full((len(log_jumps), 1), -inf))

    def add(self, first: Floats, second: Floats) -> Floats:
        """Add two independent measures."""
        jumps = np.hstack([first[:, :-1], second[:, :-1]])
        return self._rank(jumps, np.logaddexp(first[:, -1:], second[:, -1:]))

    def _rank(self, jumps: Floats, rest: Floats) -> Floats:
        padding = np.full((len(jumps), self.largest), -inf)
        ranked = -np.sort(-np.hstack([jumps, padding]), axis=1)
        largest, others = np.hsplit(ranked, [self.largest])
        return np.column_stack(
            [largest, scipy.special.logsumexp(np.hstack([others, rest]), axis=1)]
        )


class Cells(NamedTuple):
    """The masses of disjoint cells, to which the base measure gives these `shares`."""

    shares: Floats

    def generalized_gamma(
        self, sigma: float, log_theta: Floats, log_tau: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw one generalized gamma measure for each pair of parameters."""
        with np.errstate(divide="ignore"):
            log_masses = log_theta[:, None] + np.log(self.shares)
        return elementwise(partial(tempered.totals, sigma, rng=rng), log_masses, log_tau[:, None])

    def tabulated(
        self, table: Table, log_theta: float, log_u: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw one measure for each tilt u of a tabulated Levy density."""
        top = np.full(log_u.size, inf)
        return tabulated.masses(table, log_theta, log_u, top, 0, self.shares, rng)

    def gamma_atoms(self, shape: float, count: int, size: int, rng: np.random.Generator) -> Floats:
        """Draw `size` measures that each have `count` independent Gamma(shape) jumps.

        A cell gets a multinomial number of them, and their sum is a gamma variable.
        """
        in_cell = rng.multinomial(count, self.shares, size)
        return log_gamma(shape * in_cell, in_cell.shape, rng)

    def atoms(self, log_jumps: Floats, rng: np.random.Generator) -> Floats:
        """View finitely many jumps, a row for each draw, placing each at random."""
        out = np.full((len(log_jumps), self.shares.size), -inf)
        rows, columns = np.nonzero(log_jumps > -inf)
        cells = rng.choice(self.shares.size, rows.size, p=self.shares)
        np.logaddexp.at(out, (rows, cells), log_jumps[rows, columns])
        return out

    def add(self, first: Floats, second: Floats) -> Floats:
        """Add two independent measures."""
        return np.logaddexp(first, second)


type View = Ranked | Cells
