"""The interval that each column lies in, and the map from it to the whole line."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import scipy

from bnp.base import Floats

_NAMED = {"real": (-inf, inf), "positive": (0, inf), "unit": (0, 1)}


def _ends(one: Any) -> tuple[float, float]:
    low, high = _NAMED[one or "real"] if one is None or isinstance(one, str) else one
    return -inf if low is None else float(low), inf if high is None else float(high)


@dataclass(frozen=True)
class Support:
    """The (d,) ends of the columns. The kernel models their logarithms, or their logits."""

    low: Floats
    high: Floats

    @classmethod
    def parse(cls, support: Any, d: int) -> "Support":
        """Read one interval for all columns, or else one for each."""
        for columns in ([support] * d, support):
            try:
                low, high = np.transpose([_ends(one) for one in columns])
            except KeyError, TypeError, ValueError:
                continue
            if low.size == d and (low < high).all():
                return cls(low, high)
        raise ValueError(
            f"support = {support!r}, but it must be 'positive', 'unit', (low, high), "
            "or one for each column"
        )

    @property
    def bounded(self) -> Any:
        """Which columns have an end."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    def _log_distances(self, y: Floats, j: Any) -> tuple[Any, Any]:
        with np.errstate(divide="ignore"):
            above = np.log(y[..., j] - self.low[j]) if self.low[j] > -inf else 0
            below = np.log(self.high[j] - y[..., j]) if self.high[j] < inf else 0
        return above, below

    def to_line(self, y: Floats) -> Floats:
        """Map points of the support to the line; its ends go to infinity."""
        z = y.copy()
        for j in np.flatnonzero(self.bounded):
            z[..., j] = np.subtract(*self._log_distances(y, j))
        return z

    def log_slopes(self, y: Floats) -> Floats:
        """Return the log of that map's derivative, in each coordinate."""
        slopes = np.zeros(y.shape)
        for j in np.flatnonzero(self.bounded):
            width = self.high[j] - self.low[j]
            log_width = np.log(width) if width < inf else 0
            slopes[..., j] = log_width - np.add(*self._log_distances(y, j))
        return slopes

    def from_line(self, z: Floats) -> Floats:
        """Map points of the line back. Past exp(700), a distance from an end is held there."""
        y = z.astype(float)
        for j in np.flatnonzero(self.bounded):
            low, high = self.low[j], self.high[j]
            if high - low < inf:
                y[..., j] = low + (high - low) * scipy.special.expit(z[..., j])
            elif high == inf:
                y[..., j] = low + np.exp(np.minimum(z[..., j], 700))
            else:
                y[..., j] = high - np.exp(np.minimum(-z[..., j], 700))
        return y
