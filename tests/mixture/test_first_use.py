"""The first fit ever is compiled by two processes, and says so."""

import os

import numpy as np
import pytest

import bnp
from bnp.mixture import first_use
from tests.mixture.problems import python

FIRST_FIT = """
import contextlib, io
import bnp
from bnp.mixture import chain, first_use

print(first_use.needs_compiling())
with contextlib.redirect_stderr(io.StringIO()) as bar:
    fit = bnp.fit_mixture([1, 2, 9], kernel=bnp.Poisson(a0=2, b0=1), draws=50, rng=1)
print("compiling" in bar.getvalue(), len(chain.iterate.stats.cache_misses))
chain.iterate.overloads.clear()
print(first_use.needs_compiling(), fit.trace["deviance"].sum())
"""


@pytest.mark.skipif(os.process_cpu_count() == 1, reason="there is no second core")
def test_another_process_compiles_the_sampler_once(tmp_path, monkeypatch):
    here = bnp.fit_mixture([1, 2, 9], kernel=bnp.Poisson(a0=2, b0=1), draws=50, rng=1)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with python(FIRST_FIT) as process:
        *facts, total = process.stdout.read().split()
    assert facts == ["True", "True", "0", "False"]
    assert float(total) == pytest.approx(here.trace["deviance"].sum())


def test_a_fit_goes_on_if_no_process_can_be_started(tmp_path, monkeypatch):
    monkeypatch.setattr(first_use, "needs_compiling", lambda: True)
    monkeypatch.setattr("sys.executable", str(tmp_path / "missing"))
    fit = bnp.fit_mixture([1, 2, 9], kernel=bnp.Poisson(a0=2, b0=1), draws=50, rng=1)
    assert np.isfinite(fit.trace["deviance"]).all()
