"""Compile the first fit ever on two cores.

numba compiles one function at a time in a process. But the sampler is the same for every model,
so a second process can put it into the cache while this one compiles the model's own steps. If
that process fails, the sampler is simply compiled here, when it is called.
"""

import os
import subprocess
import sys
from pathlib import Path

from bnp.mixture.chain import iterate
from bnp.mixture.model import Model

#: A fit with the kernel that compiles soonest. An executor keeps it from starting a third process.
SMALLEST_FIT = """
from concurrent.futures import ThreadPoolExecutor
import bnp
kernel = bnp.Poisson(a0=1, b0=1)
bnp.fit_mixture([0, 1], kernel=kernel, draws=1, burn=0, chains=1, executor=ThreadPoolExecutor())
"""


def needs_compiling() -> bool:
    """Say whether the sampler is in neither memory nor a cache, where there is a cache."""
    if getattr(iterate, "signatures", True):  # a plain function under NUMBA_DISABLE_JIT
        return False
    folder = iterate.stats.cache_path  # type: ignore[attr-defined]
    return folder is not None and not any(Path(folder).glob(f"*{iterate.__qualname__}-*.nbi"))


def compile_side_by_side(model: Model) -> None:
    """Compile the model's steps here, and the sampler in another process, if that saves time."""
    is_python = sys.executable and not hasattr(sys, "frozen")
    if not (is_python and os.process_cpu_count() != 1 and needs_compiling()):
        return
    command = [sys.executable, "-P", "-c", SMALLEST_FIT]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=settings, stdin=quiet, stdout=quiet, stderr=quiet):
        model.steps  # noqa: B018
