"""Print the manual's measured tables: all, or the parts that are named."""

import argparse

import numpy as np

from benchmarks import calls, costs, mixtures, peers, quality, species
from benchmarks.timing import heading, row
from tests.sweeps import SWEEPS


def accuracy(cases: int = 150) -> None:
    """Print the worst error over random cases, none of which the tests use."""
    heading(f"Worst error in {cases} cases each", "Quantity", "Target", "Worst error")
    for name, (error, target) in SWEEPS.items():
        row(
            name,
            f"{target:.0e}",
            f"{np.max([error(np.random.default_rng(1000 + i)) for i in range(cases)]):.0e}",
        )


PARTS = {
    "quality": quality.quality,
    "defaults": costs.defaults,
    "million": costs.million,
    "release": costs.against_release,
    "traces": mixtures.other_traces,
    "priors": costs.priors,
    "moves": costs.moves,
    "jumps": peers.jumps,
    "weights": peers.weights,
    "dirichlet": peers.dirichlet,
    "calls": calls.calls,
    "start": calls.start,
    "mixtures": mixtures.against_bnpmix,
    "species": species.species,
    "accuracy": accuracy,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}")
for part in chosen:
    PARTS[part]()
