import importlib
import inspect
import pickle
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
import scipy
from scipy import stats

import bnp
from tests.oracles import gnedin_log_v


def log_rho(s):
    return -1.5 * np.log(s) - s


VALUES = [
    "Dirichlet([1, 2.5])",
    "NormalizedInverseGaussian([0.1, 3])",
    "Carlton([0.3, 0.7], theta=2)",
    "GeneralizedGamma(theta=2, sigma=0.3, tau=0)",
    "NRMI(GeneralizedDirichlet(theta=1, terms=3).tilt(2))",
    "CRM(log_rho, theta=2, upper=3)",
    "CRM(log_rho)",
    "CRM(log_rho).tilt(2)",
    "DirichletProcess(theta=2)",
    "PitmanYor(sigma=0.5, theta=-0.2)",
    "NGG(sigma=0.3, beta=7)",
    "GibbsPrior(sigma=-1, log_v=gnedin_log_v)",
    "RandomMeasure(NGG(sigma=0.5, beta=0), scipy.stats.norm(1, scale=2)).condition([1, 1, 2.5])",
    "RandomMeasure(DirichletProcess(theta=1), scipy.stats.Normal())",
    "RandomMeasure(DirichletProcess(theta=1), scipy.stats.Normal(mu=1, sigma=2))",
    "Normal(m0=0, k0=0.2, a0=2, b0=1)",
    "NormalKnownVariance(sd=0.1, m0=0, s0=1)",
    "MultivariateNormal(m0=[0, 1], k0=1, df=4, scale=[[2, 1], [1, 2]])",
]
REFUSALS = {
    "Dirichlet([0, 0])": "sum of alpha = 0",
    "Dirichlet([1, -1])": "alpha = -1",
    "Dirichlet([1, np.nan])": "alpha = nan",
    "Dirichlet([1, 2, 3]).pdf([0.5, 0.5])": "all 3 coordinates",
    "Dirichlet([1, 2]).pdf([0.5, 0.6])": "sum of y = 1.1",
    "Dirichlet([1, 2]).merge([[0], [0, 1]])": "once",
    "Dirichlet([1, 2]).sample(-1)": "size = -1",
    "Carlton([0.5, 0.5], theta=-0.5)": "theta = -0.5",
    "GeneralizedGamma(theta=1, sigma=-0.5, tau=1)": r"sigma = -0.5.*\(H2\)",
    "GeneralizedGamma(theta=1, sigma=1, tau=1)": r"sigma = 1.*\(12\)",
    "GeneralizedGamma(theta=1, sigma=0, tau=0)": "tau = 0",
    "GeneralizedGamma(theta=np.inf, sigma=0, tau=1)": r"\(H1\)",
    "GeneralizedGamma(theta=1, sigma=0, tau=1).psi(-1)": "u = -1",
    "GeneralizedGamma(theta=1, sigma=0, tau=1).tail(np.nan)": "x = nan",
    "GeneralizedGamma(theta=1, sigma=0, tau=1).sample(10**6, 10**6)": "size = 1000000.*at most",
    "GeneralizedDirichlet(theta=1, terms=1.5)": "terms = 1.5",
    "DirichletProcess(theta=0)": "theta = 0",
    "DirichletProcess(theta=1e-310)": "between 1e-290 and 1e100",
    "CRM(lambda s: -1 if s > 1 else 0)": "must work on arrays",
    "PitmanYor(sigma=0.5, theta=-0.5)": "theta = -0.5",
    "PitmanYor(sigma=-1, theta=2.5)": "whole multiple",
    "PitmanYor(sigma=-1, theta=2).predictive([1, 1, 1])": "impossible",
    "NGG(sigma=0, beta=1)": "give theta",
    "NGG(sigma=0.5, beta=1, theta=1)": "either beta",
    "NGG(sigma=0.5, beta=1).log_v(3, 4)": "k = 4",
    "NGG(sigma=0.5, beta=1).cluster_pmf(10**7)": "at most 300,000",
    "NGG.fit([3, -1])": "counts = -1",
    "NGG.fit([3, 1.5])": "counts = 1.5",
    "NGG.fit([7])": "only one species",
    "PitmanYor.fit([1, 1, 1])": "seen once",
    "NGG.calibrate(n=82, clusters=8, sigma=0.5)": "10.202344",
    "DirichletProcess.calibrate(n=10, clusters=10)": "between 1.0+, .* and 10",
    "RandomMeasure(NGG(sigma=0.5, beta=1), stats.poisson(3)).condition([1])": "has atoms",
    "RandomMeasure(NGG(sigma=0.5, beta=1), stats.uniform()).condition([2])": "data = 2",
    "RandomMeasure(NGG(sigma=0.5, beta=1), stats.norm(), np.ma.masked_equal([9], 9))": "data = nan",
    "MultivariateNormal(m0=[0, 0], k0=1, df=3, scale=[[1, 2], [2, 1]])": "positive definite",
    "load('galaxies_and_more')": "one of acidity",
}


def build(source):
    names = {
        "np": np,
        "inf": np.inf,
        "scipy": scipy,
        "stats": stats,
        "log_rho": log_rho,
        "gnedin_log_v": gnedin_log_v,
    }
    return eval(source, vars(bnp) | names)


@pytest.mark.parametrize("source", VALUES)
def test_values_are_immutable_and_rebuilt_by_repr_and_pickle(source):
    value = build(source)
    assert build(repr(value)) == value == pickle.loads(pickle.dumps(value))
    assert hash(value) == hash(build(source))
    assert sum(value == build(other) for other in VALUES) == 1
    with pytest.raises(AttributeError):
        value.theta = 3


def test_arrays_are_copied_and_locked():
    alpha = np.ones(2)
    law = bnp.Dirichlet(alpha)
    alpha[0] = 5
    assert law.alpha.tolist() == [1, 1]
    with pytest.raises(ValueError, match="read-only"):
        law.alpha[0] = 5


@pytest.mark.parametrize(("source", "message"), REFUSALS.items())
def test_bad_input_is_named(source, message):
    with pytest.raises(ValueError, match=message):
        build(source)


def test_the_mathematics_imports_no_plotting_or_notebook_library():
    heavy = ("matplotlib", "papermill", "pandas", "IPython")
    code = f"import sys, bnp; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_signature_can_be_read():
    """Annotations are evaluated late, when a method may hide the module that one of them names."""
    modules = [importlib.import_module(m.name) for m in pkgutil.walk_packages(bnp.__path__, "bnp.")]
    things = [thing for module in modules for thing in vars(module).values()]
    classes = [c for c in things if inspect.isclass(c) and c.__module__.startswith("bnp.")]
    things += [member for cls in classes for member in vars(cls).values()]
    functions = [f for f in things if inspect.isfunction(f) and f.__module__.startswith("bnp.")]
    assert len(functions) > 500
    for function in functions:
        assert not any(map(inspect.isfunction, inspect.get_annotations(function).values()))
