"""A mixture's data, as a plain record of values or intervals.

Rounding, censoring and a value on the edge of the support are one thing here: an interval, inside
which the chain imputes a value.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnp.base import Floats, reals, require
from bnp.mixture import rounding
from bnp.mixture.support import Support

type Labels = NDArray[np.int32]

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100
MAX_STATISTICS = 400_000_000


class Intervals(NamedTuple):
    """Observations that are only known to lie between two ends.

    An open end is infinite or NaN. Equal ends are an exact value.

    Attributes
    ----------
    lower, upper : array, pandas.Series or pandas.DataFrame
        The ends, with one row for each observation.

    Examples
    --------
    >>> y = bnp.load("salinity")
    >>> fit = bnp.fit_mixture(bnp.Intervals(y.iloc[:, 0], y.iloc[:, 1]), support="positive", rng=1)
    >>> fit.converged
    True
    """

    lower: ArrayLike
    upper: ArrayLike


@dataclass(frozen=True, eq=False)
class Data:
    """The observations, in the user's units and order.

    Attributes
    ----------
    values : (n, d) array
        As recorded; for a censored value, the middle of its interval or the one finite end.
    lower, upper : (n, d) array
        The ends of what each value stands for.
    names : list of str
    support : Support
    precision : (d,) array
    rows : sequence, optional
        The rows' names, for messages.
    """

    values: Floats
    lower: Floats
    upper: Floats
    names: list[str]
    support: Support
    precision: Floats
    rows: Any = None

    @cached_property
    def has_intervals(self) -> bool:
        """Whether any value is not exact."""
        return bool((self.lower < self.upper).any())

    @cached_property
    def inside(self) -> Floats:
        """The values, with those on an edge of the support moved to mid-interval."""
        on_edge = (self.values == self.support.low) | (self.values == self.support.high)
        with np.errstate(invalid="ignore"):
            return np.where(on_edge, self.lower / 2 + self.upper / 2, self.values)

    @cached_property
    def on_line(self) -> Floats:
        """Those values, as the kernel sees them."""
        return self.support.to_line(self.inside)

    def refuse(self, bad: Any, why: str) -> None:
        """Raise an error that names the first bad entry, if there is one."""
        _refuse(bad, why, self.values, self.names, self.rows)


def _refuse(bad: Any, why: str, values: Floats, names: list[str], rows: Any) -> None:
    if bad.any():
        i, j = np.argwhere(bad)[0]
        row = i if rows is None else rows[i]
        more = f" (and {bad.sum() - 1} more)" if bad.sum() > 1 else ""
        raise ValueError(f"row {row}, column {names[j]!r}: {values[i, j]} {why}{more}")


def _as_table(y: Any) -> Any:
    """Return an array with a row for each observation, within the limits."""
    try:
        array = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
    except ValueError:
        raise ValueError("the rows of y have different lengths") from None
    if array.size == 0:
        raise ValueError("y is empty")
    if array.ndim not in (1, 2):
        raise ValueError(f"y has shape {array.shape}, but it must have a row for each observation")
    array = array.reshape(len(array), -1)
    n, d = array.shape
    if n > MAX_ROWS or d > MAX_COLUMNS or n * (d + 1) * (d + 2) // 2 > MAX_STATISTICS:
        raise ValueError(
            f"y has {n:,} rows and {d:,} columns; the limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS} columns and n (d + 1) (d + 2) / 2 <= {MAX_STATISTICS:,}"
        )
    return array


def _numbers(y: Any) -> tuple[Floats, list[str]]:
    """Return a table's numbers, NaN where one is missing, and the names of its columns."""
    array = _as_table(y)
    if hasattr(y, "iloc") and array.dtype == object:
        array = y.astype(object).to_numpy(object, na_value=np.nan).reshape(array.shape)
    d = array.shape[1]
    unnamed = range(d) if d > 1 else [getattr(y, "name", None) or "y"]
    names = [str(name) for name in getattr(y, "columns", unnamed)]
    values = np.empty(array.shape)
    for j, name in enumerate(names):
        try:
            if array.dtype.kind in "cmM":
                raise TypeError(f"its type is {array.dtype}")
            values[:, j] = array[:, j]
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {name!r} is not numeric: {error}") from None
    return values, names


def _ends(y: Intervals) -> tuple[Floats, Floats, list[str]]:
    """Return the ends of intervals, the open ones infinite."""
    lower, names = _numbers(y.lower)
    upper, upper_names = _numbers(y.upper)
    if lower.shape != upper.shape:
        raise ValueError(f"lower has shape {lower.shape}, but upper has shape {upper.shape}")
    if all(hasattr(end, "iloc") for end in y) and not y.lower.index.equals(y.upper.index):  # type: ignore[union-attr]
        raise ValueError("lower and upper must have the same rows, in the same order")
    if len(set(names)) == len(names) and sorted(names) == sorted(upper_names):
        upper = upper[:, [upper_names.index(name) for name in names]]
    elif len(names) == 1:
        names = ["y"]
    return np.where(np.isnan(lower), -inf, lower), np.where(np.isnan(upper), inf, upper), names


def _middles(lower: Floats, upper: Floats, support: Support, names: list[str]) -> Floats:
    """Choose a value for each interval: its middle, its one closed end, or the column's median."""
    open_below = lower == support.low
    open_above = upper == support.high
    with np.errstate(invalid="ignore"):
        values = np.select([open_below, open_above], [upper, lower], lower / 2 + upper / 2)
    for name, column, unknown in zip(names, values.T, (open_below & open_above).T):
        if unknown.all():
            raise ValueError(f"column {name!r} has no interval with an end")
        column[unknown] = np.median(column[~unknown])
    return np.where(lower == upper, lower, values)


def _given_precision(precision: Any, names: list[str]) -> Floats:
    if hasattr(precision, "keys"):
        by_name = {str(name): precision[name] for name in precision.keys()}  # noqa: SIM118
        if by_name.keys() != set(names):
            raise ValueError(f"precision names {list(by_name)}, but the columns are {names}")
        precision = [by_name[name] for name in names]
    steps = reals("precision", precision)
    if steps.shape not in ((), (len(names),)):
        raise ValueError(f"precision = {precision}, but it must be a number, or one a column")
    require((steps >= 0) & (steps < inf), "precision", steps, "finite, and at least 0")
    return steps + np.zeros(len(names))


def prepare(y: Any, support: Any, precision: Any) -> Data:
    """Check the user's data, and find the interval that each value stands for.

    A `precision` of None is inferred from the repeated values.
    """
    censored = isinstance(y, Intervals)
    if censored:
        lower, upper, names = _ends(y)
    else:
        lower, names = _numbers(y)
        upper = lower
    table = y.lower if censored else y
    rows = table.index if hasattr(table, "iloc") else None
    bounds = Support.parse(support, len(names))

    exact = ~(lower < upper)
    _refuse(lower > upper, "is a lower end above its upper end", lower, names, rows)
    _refuse(exact & ~np.isfinite(lower), "is not a finite number", lower, names, rows)
    outside = f"is outside the support, {support}"
    _refuse(upper < bounds.low, outside, upper, names, rows)
    _refuse(lower > bounds.high, outside, lower, names, rows)
    lower = np.maximum(lower, bounds.low)
    upper = np.minimum(upper, bounds.high)
    exact = lower == upper
    values = _middles(lower, upper, bounds, names) if censored else lower.copy()

    steps = _given_precision(0 if precision is None else precision, names)
    for j, name in enumerate(names):
        column = values[exact[:, j], j]
        widths = np.full(column.size, steps[j])
        if precision is None and column.size > 2:
            steps[j], widths = rounding.infer(column, name, censored)
        # A value on an edge has no place on the line: it stands for the interval beside the edge.
        on_edge = (widths == 0) & np.isin(column, [bounds.low[j], bounds.high[j]])
        if on_edge.any():
            widths[on_edge] = rounding.distance_to_nearest(column[on_edge], np.unique(values[:, j]))
            if np.isinf(widths).any():
                raise ValueError(f"column {name!r} lies on the support's edge: give precision=")
        lower[exact[:, j], j] = np.maximum(column - widths / 2, bounds.low[j])
        upper[exact[:, j], j] = np.minimum(column + widths / 2, bounds.high[j])
    if np.array_equal(lower, upper):
        lower = upper = values
    return Data(values, lower, upper, names, bounds, steps, rows)
