"""The compiled steps through which the moves reach a kernel and a prior.

They are passed as function pointers, so that one compiled sampler serves every model.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from bnp.base import Floats
from bnp.mixture.kernels import Kernel
from bnp.numerics.compiler import cached, is_ours, lean
from bnp.numerics.pipelines import Compact
from bnp.priors.augmented import Urn

_number = numba.float64
_row = numba.float64[::1]
_table = numba.float64[:, ::1]
_rng = numba.typeof(np.random.default_rng(0))


class Steps(NamedTuple):
    """The functions of `Kernel` and of `Urn` that have these names."""

    log_marginal: Any
    draw: Any
    to_noise: Any
    from_noise: Any
    refresh: Any
    update: Any
    leap: Any
    impute: Any
    log_opening: Any
    log_density: Any
    log_departure: Any
    redraw_jump: Any


_SIGNATURES = Steps(
    log_marginal=_number(_row, _row),
    draw=numba.void(_row, _row, _rng, _row),
    to_noise=numba.void(_row, _row, _rng, _row),
    from_noise=numba.void(_row, _row, _rng, _row),
    refresh=numba.void(_row),
    update=numba.void(_row, _table, _rng),
    leap=_number(_row, _rng),
    impute=numba.void(_row, _table, numba.int32[::1], _table, _table, _table, _rng),
    log_opening=_number(_row, _number),
    log_density=_number(_row, _number),
    log_departure=_number(_row, _number),
    redraw_jump=_number(_row, _number, _number, _number, _rng),
)


@lru_cache(maxsize=256)
def _compile(function: Callable[..., Any], name: str, fit: str) -> Any:
    # Counting references costs as much as a small step itself, and only allocation needs it.
    may_allocate = bool(fit) and name != "log_marginal"
    return cached(
        numba.cfunc, function, getattr(_SIGNATURES, name), _nrt=may_allocate, pipeline_class=Compact
    )


def compile_steps(kernel: Kernel, urn: Urn, fit: str, imputes: bool) -> Steps:
    """Compile a model's steps. A user's serve only one `fit`, as numba freezes their globals."""
    functions = {
        name: getattr(urn if hasattr(urn, name) else kernel, name) for name in Steps._fields
    }
    if not imputes:
        functions["impute"] = Kernel.impute
    if not kernel.overrelaxes:
        functions |= {"to_noise": Kernel.to_noise, "from_noise": Kernel.from_noise}
    owners = ["" if is_ours(one) else fit for one in functions.values()]
    return Steps(*map(_compile, functions.values(), Steps._fields, owners))


@lean
def set_hyperparameters(steps: Steps, constants: Floats, hyperparameters: Floats) -> None:
    """Put a kernel's hyperparameters in place, and derive its other constants."""
    for q in range(hyperparameters.size):
        constants[q] = hyperparameters[q]
    steps.refresh(constants)
