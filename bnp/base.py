"""What every module shares: types and argument checks."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Seed = np.random.Generator | np.random.SeedSequence | int | None

MAX_ENTRIES = 10**9


def require(valid: ArrayLike, name: str, value: ArrayLike, domain: str) -> None:
    """Raise a ValueError with the name, the first invalid value and the domain."""
    if valid is not True and not np.all(valid):
        valid, value = np.broadcast_arrays(valid, value)
        raise ValueError(f"{name} = {value[~valid].flat[0]}, but it must be {domain}")


def reals(name: str, value: ArrayLike) -> Floats:
    """Convert an argument to an array of doubles, none of them NaN or masked."""
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from None
    if np.ma.isMaskedArray(value):
        array = np.where(np.ma.getmask(value), np.nan, array)
    require(~np.isnan(array), name, array, "a number")
    return array


def real(name: str, value: Any) -> float:
    """Convert a parameter to one finite double."""
    array = reals(name, value)
    if array.ndim:
        raise ValueError(f"{name} = {value}, but it must be a single number")
    require(bool(np.isfinite(array)), name, array, "finite")
    return float(array)


def positive(name: str, value: Any) -> float:
    """Convert a parameter to one positive, finite double."""
    number = real(name, value)
    require(number > 0, name, number, "positive")
    return number


def representable(name: str, value: float) -> float:
    """Refuse a total mass so extreme that its log jumps, or their squares, leave the doubles."""
    require(1e-290 <= value <= 1e100, name, value, "between 1e-290 and 1e100")
    return value


def integers(name: str, value: ArrayLike, least: int = 0, most: int = 10**15) -> Ints:
    """Convert an argument to an array of whole numbers between two bounds."""
    array = reals(name, value)
    whole = (array >= least) & (array == np.floor(array))
    require(whole, name, value, f"a whole number, at least {least}")
    require(array <= most, name, value, f"at most {most:,}")
    return array.astype(np.int64)


def integer(name: str, value: Any, least: int = 0, most: int = MAX_ENTRIES) -> int:
    """Convert an argument to one whole number between two bounds."""
    if type(value) is int and least <= value <= most:
        return value
    real(name, value)
    return int(integers(name, value, least, most))


def sample_size(size: Any, columns: int) -> int:
    """Check a number of draws, and that so many rows of `columns` numbers can be held."""
    return integer("size", size, most=MAX_ENTRIES // max(columns, 1))


def elementwise(loop: Callable[..., Floats], *arrays: ArrayLike) -> Floats:
    """Broadcast arguments through a compiled loop over flat arrays; scalars give a scalar."""
    views = np.broadcast_arrays(*arrays)
    flat = [view.astype(float, order="C").ravel() for view in views]
    return loop(*flat).reshape(views[0].shape)[()]


def call_on_arrays(function: Callable[..., Any], name: str, *arrays: NDArray[Any]) -> Floats:
    """Call a user's function on arrays of one shape, and name the usual slips in writing one."""
    try:
        with np.errstate(all="ignore"):
            returned = function(*(array.copy() for array in arrays))
            result = np.asarray(returned, dtype=float)
    except (TypeError, ValueError) as error:
        if "bitwise_xor" in str(error) or "for ^" in str(error):
            raise ValueError(f"{name} uses ^, which is not a power in Python: write **") from error
        if isinstance(function, np.vectorize):  # it was given one number at a time
            raise
        raise ValueError(f"{name} must work on arrays (use np.log, np.where): {error}") from error
    if returned is None:
        raise ValueError(f"{name} returned None: it needs a return statement")
    if result.shape == arrays[0].shape:
        return result
    if result.ndim:
        raise ValueError(f"{name} must return one value for each element of its argument")
    return np.full(arrays[0].shape, result)


def spawn(rng: Seed, count: int) -> list[np.random.Generator]:
    """Derive independent generators from the present state of `rng`."""
    entropy = np.random.default_rng(rng).integers(2**63, size=2)
    return np.random.Generator(np.random.SFC64(entropy)).spawn(count)


def plot_label(text: Any) -> str:
    """Keep a user's text as text in a plot: no TeX, and no leading underscore to hide it."""
    return re.sub("^_", " _", str(text).replace("$", r"\$"))
