"""Effective samples of the number of clusters per CPU second, beside BNPmix."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

import bnp
from benchmarks.peers_in_r import installed_in_r
from benchmarks.timing import heading, once, row

ENOUGH = 300  # effective samples
CASES = [(82, 1), (1000, 1), (10_000, 1), (1000, 2), (1000, 5)]


class Chain(NamedTuple):
    """One timed chain, without its burn-in."""

    name: str
    seconds: float
    ess: float
    mean: float

    @property
    def rate(self) -> float:
        """Effective samples per CPU second."""
        return self.ess / self.seconds


def data(n: int, d: int, seed: int = 2027) -> np.ndarray:
    """Return the galaxies, or two groups of weights 3 : 1; 5 sd apart on the line, else 3."""
    rng = np.random.default_rng(seed)
    centres = np.where(rng.random((n, 1)) < 0.75, -1, 1) * (2.5 if d == 1 else 1.5 / np.sqrt(d))
    y = bnp.load("galaxy").to_numpy() if n == 82 else centres + rng.standard_normal((n, d))
    return (y - y.mean(axis=0)) / y.std(axis=0, ddof=1)


def ess(trace: np.ndarray) -> float:
    """Return the bulk effective sample size of one chain, or of a (chain, draw) array."""
    return float(array_stats.ess(np.atleast_2d(trace).astype(float), chain_axis=0, draw_axis=1))


def start(
    y: np.ndarray, prior: Any, burn: int, chains: int = 1, rng: int = 1, **options: Any
) -> bnp.MixtureFit:
    """Burn the chains in, under the fixed kernel."""
    d = y.shape[1]
    kernel = bnp.MultivariateNormal(m0=np.zeros(d), k0=0.2, df=d + 3, scale=2 * np.eye(d))
    return bnp.fit_mixture(
        y,
        prior=prior,
        kernel=kernel,
        draws=1,
        burn=burn,
        chains=chains,
        rng=rng,
        progress=False,
        **options,
    )


def ours(y: np.ndarray, sigma: float) -> tuple[Chain, float]:
    """Run for five times `ENOUGH`; also return the deviance's effective samples a second."""
    fit, total = start(y, bnp.PitmanYor(sigma=sigma, theta=1), 2000), 0.0
    while total < 5 or ess(fit.trace["clusters"]) < 5 * ENOUGH:
        spent, fit = once(
            lambda fit=fit: fit.resume(
                max(20_000_000 // len(y) // 10, fit.trace["clusters"].size // 2), progress=False
            )
        )
        total += spent
    clusters = fit.trace["clusters"]
    return Chain("bnp", total, ess(clusters), clusters.mean()), ess(fit.trace["deviance"]) / total


def _bnpmix(file: Path, method: str, sigma: float, iterations: int, limit: float) -> Chain | None:
    command = [
        "Rscript",
        str(Path(__file__).with_name("bnpmix.R")),
        str(file),
        method,
        str(sigma),
        str(iterations),
    ]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=limit).stdout
    except subprocess.TimeoutExpired, subprocess.CalledProcessError:
        return None
    spent, *clusters = map(float, output.split())
    kept = np.array(clusters[iterations // 10 :])
    return Chain(method, 0.9 * spent + 1e-3, ess(kept), kept.mean())


def theirs(y: np.ndarray, sigma: float) -> Chain | None:
    """Return BNPmix's fastest sampler, right or not.

    Each chain grows until it has `ENOUGH`. A sampler is dropped when it has used the time in which
    the best so far got there, or does not finish a short run.
    """
    best, most = None, 400_000_000 // len(y)  # it stores every label
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "y.txt"), y)
        for method in ("ICS", "SLI", "MAR"):
            iterations, limit = 100, 30.0
            while chain := _bnpmix(file, method, sigma, iterations, limit):
                if chain.ess >= ENOUGH and chain.seconds > 1 or iterations == most:
                    best = chain if best is None or chain.rate > best.rate else best
                    break
                if best and (
                    chain.seconds > max(ENOUGH / best.rate, 1)
                    or iterations / chain.seconds < best.rate
                ):
                    break
                iterations, limit = min(3 * iterations, most), 30 + 20 * chain.seconds
    return best


def against_bnpmix() -> None:
    """Print the comparison, or our side alone if BNPmix is not installed."""
    found = installed_in_r("BNPmix")
    columns = (
        "Data",
        "Prior",
        "bnp ESS/s",
        "Deviance ESS/s",
        "BNPmix ESS/s",
        "Ratio",
        "ESS, each side",
        "E K, each side",
    )
    heading("Mixtures: effective samples of K per CPU second", *columns)
    for n, d in CASES:
        for sigma in (0, 0.4):
            y = data(n, d)
            (our, deviance), peer = ours(y, sigma), theirs(y, sigma) if found else None
            name = "galaxies" if n == 82 else f"n = {n:,}, d = {d}"
            cells = ["-", "-", f"{our.ess:.0f}", f"{our.mean:.2f}"]
            if peer:
                both = f"{our.ess:.0f}, {peer.ess:.0f}", f"{our.mean:.2f}, {peer.mean:.2f}"
                cells = [f"{peer.rate:,.1f} ({peer.name})", f"{our.rate / peer.rate:.1f}x", *both]
            row(
                name,
                "PY(0.4, 1)" if sigma else "DP(1)",
                f"{our.rate:,.0f}",
                f"{deviance:,.0f}",
                *cells,
            )


def _densities(fit: bnp.MixtureFit, points: np.ndarray) -> np.ndarray:
    """Return the drawn densities of the first column at some points, as (points, draws)."""
    weights, parameters = fit.mixtures()
    law = fit.kernel.law(**parameters)
    return np.array([(weights * np.atleast_3d(law.pdf(x))[..., 0]).sum(axis=1) for x in points])


def other_traces() -> None:
    """Print the effective samples a second of K, of the deviance and of the density."""
    title = "Effective samples per CPU second, under DP(1); the density's is the least of 5 points"
    heading(title, "Data", "K", "Deviance", "Density")
    draws = 2000  # so few that each keeps its mixture
    for n, d in [(100, 1), (1000, 5), (10_000, 1), (100_000, 1)]:
        y = data(n, d, seed=n + d)
        points = np.quantile(y[:, 0], [0.05, 0.25, 0.5, 0.75, 0.95])
        total = 0.0
        traces = []
        for seed in range(8):
            fit = start(y, bnp.DirichletProcess(theta=1), 500, rng=seed)
            spent, fit = once(lambda fit=fit: fit.resume(draws, progress=False))
            total += spent
            traces.append(np.vstack([*fit.trace.values(), _densities(fit, points)]))
        clusters, deviance, *densities = (ess(one) / total for one in np.stack(traces, axis=1))
        row(f"n = {n:,}, d = {d}", *(f"{x:,.0f}" for x in (clusters, deviance, min(densities))))


def rates(n: int, d: int, draws: int, sample: int) -> None:
    """Print the effective samples a second of K and of the deviance, and E K with its error.

    It takes several chains, since one alone would not show that it is stuck.
    """
    fit = start(data(n, d, seed=n + d + sample), bnp.DirichletProcess(theta=1), 500, chains=4)
    spent, fit = once(lambda: fit.resume(draws, progress=False))
    clusters = fit.trace["clusters"]
    error = clusters.std() / np.sqrt(ess(clusters))
    per_second = [ess(clusters) / spent, ess(fit.trace["deviance"]) / spent]
    print(json.dumps([*per_second, f"{clusters.mean():.2f} ± {error:.2f}"]))
