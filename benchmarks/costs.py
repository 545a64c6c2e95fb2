"""What a mixture costs: at the defaults, against the first release, by prior and by move."""

import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import bnp
from benchmarks.mixtures import data, ess, start
from benchmarks.timing import duration, heading, once, row
from tests.tables import PANEL

ROOT = Path(__file__).parents[1]
RELEASE = "c55cc0c"
SEEDS = 9
SUMMARIES = {
    "density": lambda fit, grid: fit.density(grid),
    "cdf": lambda fit, grid: fit.cdf(grid),
    "quantile": lambda fit, grid: fit.quantile(0.05),
    "partition": lambda fit, grid: fit.partition(),
    "clusters": lambda fit, grid: fit.clusters(),
    "membership": lambda fit, grid: fit.membership(),
    "sample": lambda fit, grid: fit.sample(10_000, rng=1),
    "loo": lambda fit, grid: fit.loo(),
}


def three_groups(n: int, step: float = 0) -> np.ndarray:
    """Draw three groups, two of which overlap, and round them to a step."""
    rng = np.random.default_rng(n)
    group = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    y = rng.normal(np.array([0, 2.5, 8])[group], np.array([1, 0.7, 1.5])[group])
    return step * np.round(y / step) if step else y


def _peak_memory() -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):,.0f} MB"


def _default_fit(n: int, step: float) -> None:
    """Print one row of `defaults`, from a process that has done nothing else of any size."""
    grid = np.linspace(-4, 12, 200)
    warm = bnp.fit_mixture(three_groups(50, step), draws=20, burn=20, progress=False)
    for ask in SUMMARIES.values():
        ask(warm, grid)
    began = time.monotonic()
    cpu, fit = once(lambda: bnp.fit_mixture(three_groups(n, step), rng=1, progress=False))
    clock = time.monotonic() - began
    # In this order each summary pays for what it adds to those before it.
    shares = [once(lambda ask=ask: ask(fit, grid))[0] / cpu for ask in SUMMARIES.values()]
    draws = f"{fit.trace['clusters'].shape[1]:,}" + ("" if fit.converged else ", not converged")
    name = f"{n:,}" + (f", rounded to {step}" if step else "")
    cells = [f"{share:.2f}" for share in shares]
    row(name, draws, duration(clock), duration(cpu), _peak_memory(), *cells)


def _million() -> None:
    """Print the cost of a short fit, which already stores as many labels as any longer one."""
    bnp.fit_mixture(three_groups(50), draws=20, burn=20, progress=False)
    began = time.monotonic()
    fit = bnp.fit_mixture(three_groups(10**6), draws=300, burn=100, rng=1, progress=False)
    clock = duration(time.monotonic() - began)
    sampling = _peak_memory()
    for ask in SUMMARIES.values():
        ask(fit, np.linspace(-4, 12, 200))
    row(clock, sampling, _peak_memory())


def million() -> None:
    """Print the time and the memory of a million points."""
    columns = "Clock time", "Peak memory", "With every summary"
    heading("400 iterations of the default fit of a million points", *columns)
    code = "from benchmarks.costs import _million; _million()"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def _timed_fit(table: Any, seed: int) -> tuple[bool, int, float]:
    """Return whether a default fit converged, its draws a chain, and its seconds by the clock."""
    began = time.monotonic()
    fit = bnp.fit_mixture(table, rng=seed, progress=False)
    return fit.converged, fit.trace["clusters"].shape[1], time.monotonic() - began


def defaults() -> None:
    """Print the time to a converged default fit, its memory, and each summary's share."""
    columns = "Points", "Draws a chain", "Clock time", "CPU time", "Peak memory", *SUMMARIES
    heading("Default fits of three groups on the line", *columns)
    for case in ((100, 0), (1000, 0), (1000, 0.5), (10_000, 0), (10_000, 0.1), (100_000, 0)):
        code = f"from benchmarks.costs import _default_fit; _default_fit{case}"
        subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)

    columns = "Table", "Converged", "Median draws a chain", "Median clock time", "Longest"
    heading(f"Default fits of the panel, from {SEEDS} seeds", *columns)
    for name, table in PANEL.items():
        converged, draws, clocks = zip(*(_timed_fit(table, seed) for seed in range(SEEDS)))
        times = duration(np.median(clocks)), duration(max(clocks))
        row(name, f"{sum(converged)} of {SEEDS}", f"{np.median(draws):,.0f}", *times)


def _first_fit(sources: Path) -> float:
    """Return the seconds that a new process takes to fit the galaxies, with nothing compiled."""
    code = "import bnp; bnp.fit_mixture(bnp.load('galaxy'), progress=False)"
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", code], check=True, cwd=sources, env=settings)
        return time.monotonic() - began


def against_release() -> None:
    """Print the same chains' rates here and in the first release, which git supplies."""
    archive = subprocess.run(["git", "archive", RELEASE, "bnp"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        print(f"\nCommit {RELEASE} is not in this checkout, so there is no ratio to it.")
        return
    columns = "Data", "ESS/s of K", "Ratio", "The deviance's ratio", "E K", "E K in the release"
    heading(f"A fixed kernel under DP(1), against commit {RELEASE}", *columns)
    cases = [(100, 1, 50_000, 0), (1000, 5, 20_000, 0), (10_000, 1, 10_000, 0)]
    cases += [(100_000, 1, 2500, sample) for sample in range(3)]  # which differ greatly
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as sources:
            sources.extractall(folder, filter="data")
        for case in cases:
            code = f"from benchmarks.mixtures import rates; rates{case}"
            now, then = (
                json.loads(
                    subprocess.check_output(
                        [sys.executable, "-P", "-c", code],
                        env=os.environ | {"PYTHONPATH": f"{place}{os.pathsep}{ROOT}"},
                    )
                )
                for place in (ROOT, folder)
            )
            ratios = [f"{now[i] / then[i]:.1f}x" for i in range(2)]
            row(f"n = {case[0]:,}, d = {case[1]}", f"{now[0]:,.0f}", *ratios, now[2], then[2])

        heading("The first fit ever, by the clock", "Here", "In the release", "Ratio")
        now, then = _first_fit(ROOT), _first_fit(Path(folder))
        row(duration(now), duration(then), f"{now / then:.2f}")


def priors() -> None:
    """Print the cost of an iteration under other priors."""
    y = data(1000, 1, seed=1)
    py = bnp.PitmanYor(sigma=0.4, theta=1)
    ngg = bnp.NGG(sigma=0.4, theta=1)
    learn = {"learn": {"sigma": stats.beta(1, 3)}}
    heading("An iteration at n = 1,000", "Prior", "Time", "Mean K", "Ratio to Pitman-Yor")
    baseline = None
    for name, prior, options in [
        ("Pitman-Yor", py, {}),
        ("NGG", ngg, {}),
        ("Pitman-Yor, sigma learned", py, learn),
        ("NGG, sigma learned", ngg, learn),
        ("a user's Levy density", bnp.NRMI(bnp.CRM(ngg.crm.log_rho)), {}),
    ]:
        burnt = start(y, prior, 500, **options)
        spent, fit = once(lambda burnt=burnt: burnt.resume(10_000, progress=False))
        baseline = baseline or spent
        mean = f"{fit.trace['clusters'].mean():.1f}"
        row(name, duration(spent / 10_000), mean, f"{spent / baseline:.2f}")


def moves() -> None:
    """Print the effective samples of K a second with each move left out in turn."""
    without = {
        "All moves": {},
        "No births": {"births": False},
        "No split-merge": {"split_merges": 0.0},
        "No peel": {"peels": 0},
        "No overshoot": {"overshoot": 0.0},
    }
    heading("Effective samples of K per CPU second, at the defaults", "Data", *without)
    tables = {name: (PANEL[name], 25_000) for name in ("galaxies", "thyroid", "crabs")}
    tables["carat"] = PANEL["carat"], 40_000
    tables["1,000 points in 10 columns"] = data(1000, 10), 10_000
    tables["30,000 points"] = three_groups(30_000), 10_000
    for name, (y, draws) in tables.items():
        burnt = bnp.fit_mixture(y, draws=1, burn=5000, rng=1, progress=False)  # for late chains
        cells = []
        for change in without.values():
            model = replace(burnt._model, schedule=burnt._model.schedule._replace(**change))
            ablated = bnp.MixtureFit(burnt._contents, model)
            spent, fit = once(lambda fit=ablated, draws=draws: fit.resume(draws, progress=False))
            cells.append(f"{ess(fit.trace['clusters']) / spent:,.0f}")
        row(name, *cells)
