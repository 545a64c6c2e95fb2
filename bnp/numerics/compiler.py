"""The settings with which numba compiles the package."""

import _signal  # type: ignore[import-not-found]
import hashlib
import threading
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher

from bnp.numerics.pipelines import Apart, Compact, Pipeline

#: Casts for compiled code. One type of index avoids compiling a callee twice, and an unsigned
#: index avoids the test for a negative one.
int64: Any = np.int64
uint32: Any = np.uint32


def _digest(package: Path) -> str:
    """Hash the sources of the mathematics, which is all that compiled code can depend on."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in ("compendium", "data"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_VERSION = f"v{_digest(Path(__file__).parents[1])}"


class _Dispatcher(CPUDispatcher):
    """A compiled function that holds back Ctrl-C until a call from Python has returned.

    numba runs a little Python code as it converts a Generator argument or an array result, and
    does not check it for errors. If the interpreter raises a pending KeyboardInterrupt there, it
    comes out as a SystemError, or the process crashes. So the signal is only noted during the
    call, and handled after it. Calls between compiled functions do not pass through here.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # _signal is the module behind `signal`, whose wrappers would add 10 microseconds a call.
        handler = _signal.getsignal(_signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(handler):
            return super().__call__(*arguments, **keywords)
        held = []
        _signal.signal(_signal.SIGINT, lambda *received: held.append(received))
        try:
            return super().__call__(*arguments, **keywords)
        finally:
            _signal.signal(_signal.SIGINT, handler)
            if held:
                handler(*held[0])


def is_ours(function: Callable[..., Any]) -> bool:
    """Say whether a function is bnp's own, and no closure, which might hold a user's."""
    return str(function.__module__).startswith("bnp.") and not function.__closure__


def cached(
    decorator: Callable[..., Any], function: Callable[..., Any], *arguments: Any, **options: Any
) -> Any:
    """Apply a numba decorator, and keep the machine code on disk if the function is bnp's own.

    numba builds a function's callees and globals into its machine code, but checks only the
    function's own file before it reuses that code. So a user's function, or a closure that may
    hold one, is never kept. Ours are kept under a name that carries a hash of all our sources:
    numba names its files after the function, in whichever folder it finds that it can write.
    """
    options = {"error_model": "numpy", "pipeline_class": Pipeline} | options
    if not is_ours(function):
        return decorator(*arguments, **options)(function)
    original = function  # which keeps its name, since pickle finds a function by it
    function = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    update_wrapper(function, original)
    function.__qualname__ = f"{_VERSION}.{original.__qualname__}"
    try:
        return decorator(*arguments, cache=True, **options)(function)
    except RuntimeError:  # no folder at all can be written
        return decorator(*arguments, **options)(function)


def jit[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function on first use, and let threads run it side by side."""
    # An option left unset would be inherited from whichever caller happens to be compiled first.
    explicit: dict[str, Any] = {"fastmath": False, "_nrt": True, "forceinline": False} | options
    compiled = cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True, **explicit)
    if isinstance(compiled, CPUDispatcher):  # under NUMBA_DISABLE_JIT it is the plain function
        compiled.__class__ = _Dispatcher
    return compiled


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function into its callers, which lets it take other functions as arguments."""
    return jit(function, inline="always")


def lean[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a hot function that allocates nothing, and so need not count references.

    A private one is also inlined.
    """
    private = function.__name__.startswith("_")
    return jit(function, fastmath={"contract"}, _nrt=False, forceinline=private, **options)


def inner[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a lean function that only compiled code may call, as a part of its callers."""
    settings: dict[str, Any] = {"fastmath": {"contract"}, "_nrt": False, "forceinline": False}
    settings |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    settings |= {"pipeline_class": Compact, "no_rewrites": True}
    return cast(F, numba.njit(function, **settings | options))


def vectorized[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile an inner function that has long loops, into vector instructions."""
    return inner(function, pipeline_class=Apart, **options)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """Compile an inner function that makes arrays."""
    return inner(function, _nrt=True)


def tiny[F: Callable[..., Any]](function: F) -> F:
    """Compile an inner function into its callers, since a call would cost as much as its work."""
    return inner(function, forceinline=True)
