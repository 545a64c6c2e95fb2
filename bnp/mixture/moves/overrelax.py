"""Make the draws of `atoms` overshoot, so that overlapping clusters trade points sooner.

Labels given atoms, and then atoms given labels, make a random walk, whose steps are short where
heavy clusters overlap. If each draw lands on the far side of its law from the last one, the walk
keeps its direction for a while instead.

Each draw is made from some noise: a uniform for a label, and normal variables for a parameter.
Going back, draw the noise that would have given the present value. Under the target that noise
is independent of all else, so it stays so while other moves change the rest, and when it is turned
round: u into u + 1/2 modulo 1, and z into a normal variable whose correlation with z is negative.
A draw from the turned noise is therefore exact. The urn treats the jumps in the same way.

References
----------
Adler (1981), for overrelaxation; Neal (1998), for its use beyond normal laws.
"""

import numpy as np

from bnp.mixture.moves.atoms import Atoms, next_labels
from bnp.mixture.moves.clusters import Clusters, draw, load
from bnp.mixture.steps import Steps
from bnp.numerics.compiler import inner, uint32, vectorized
from bnp.numerics.variates import overshoot


@inner
def keep_noise(c: Clusters, steps: Steps, atoms: Atoms, rng: np.random.Generator) -> None:
    """Find the noise of each atom's parameter, given the points that it has just been allotted."""
    for j in range(c.used[0]):
        for q in range(c.trial.size):
            c.noise[j, q] = atoms.eta[atoms.living[j], q]
        load(c, j)
        steps.to_noise(c.constants, c.trial, rng, c.noise[j])
    c.noisy[0] = c.used[0]


@inner
def draw_atoms(
    c: Clusters, steps: Steps, atoms: Atoms, by: float, rng: np.random.Generator
) -> None:
    """Give each cluster a parameter: from its slot's noise if it has any, and otherwise afresh."""
    for j in range(c.used[0]):
        eta = atoms.eta[j]
        if j < c.noisy[0]:
            for q in range(1, eta.size):
                eta[q] = overshoot(c.noise[j, q], by, rng)
            load(c, j)
            steps.from_noise(c.constants, c.trial, rng, eta)
        else:
            draw(c, steps, j, eta, rng)
        eta[0] += c.log_jumps[j]
        atoms.log_jumps[j] = c.log_jumps[j]
    c.noisy[0] = 0


@vectorized
def turn_uniforms(c: Clusters, atoms: Atoms, start: int, rng: np.random.Generator) -> None:
    """Draw the uniform from which `allocate` would read each point's label, and turn it round."""
    n = c.labels.size
    k = c.used[0]
    places = c.weights
    for place in range(k):
        places[atoms.living[place]] = place
    first = 0
    while first < n:
        labels = next_labels(c, start, first)
        size = labels.size
        totals = atoms.totals[first : first + size]
        uniforms = atoms.uniforms[first : first + size]
        passed = atoms.scratch[0, :size]  # the earlier atoms' terms, and a random part of its own
        for i in range(size):
            passed[i] = places[uint32(labels[i])] + rng.random()
            uniforms[i] = 0.0
        for place in range(k):
            terms = atoms.terms[atoms.living[place], first : first + size]
            for i in range(size):
                part = passed[i] - place if passed[i] > place else 0.0
                uniforms[i] += terms[i] * (part if part < 1 else 1.0)
        for i in range(size):
            turned = uniforms[i] / totals[i] + 0.5
            uniforms[i] = turned - np.floor(turned)
        first += size
    for j in range(k):
        atoms.uniforms[atoms.anchors[j]] = rng.random()  # needed if the atom dies
