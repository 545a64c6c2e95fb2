"""Laws of random partitions: Gibbs weights, normalized random measures and the named families."""

from bnp.priors.families import NGG, DirichletProcess, PitmanYor
from bnp.priors.gibbs import GibbsPrior
from bnp.priors.nrmi import NRMI
from bnp.priors.prior import Prior

__all__ = ["NGG", "NRMI", "DirichletProcess", "GibbsPrior", "PitmanYor", "Prior"]
