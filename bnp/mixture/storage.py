"""A fit as one ``.npz`` file of plain arrays, with a JSON header and no pickle.

It holds what cannot be derived: the data's intervals, the model's description, the tabulated laws
of what is learned, and each chain's state and record under the names of their fields. The header's
"version" changes whenever one of those does. In version 1 a state has no noise.
"""

import json
import os
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnp.base import Floats
from bnp.crm import GeneralizedDirichlet, GeneralizedGamma
from bnp.mixture.chains import Chains
from bnp.mixture.data import Data
from bnp.mixture.kernels import (
    AdaptiveNormal,
    Kernel,
    MultivariateNormal,
    Normal,
    NormalKnownVariance,
    Poisson,
)
from bnp.mixture.record import Record
from bnp.mixture.state import State
from bnp.mixture.support import Support
from bnp.priors import NGG, NRMI, DirichletProcess, PitmanYor, Prior

FORMAT = "bnp mixture fit"
VERSION = 2

#: The classes that a file can describe, with the arguments that build them.
_ARGUMENTS: dict[type, tuple[str, ...]] = {
    DirichletProcess: ("theta",),
    PitmanYor: ("sigma", "theta"),
    NGG: ("sigma", "theta", "tau"),
    NRMI: ("crm",),
    GeneralizedGamma: ("theta", "sigma", "tau"),
    GeneralizedDirichlet: ("theta", "terms", "tau"),
    AdaptiveNormal: ("centre", "covariance", "clumping"),
    MultivariateNormal: ("m0", "k0", "df", "scale"),
    Normal: ("m0", "k0", "a0", "b0"),
    NormalKnownVariance: ("sd", "m0", "s0"),
    Poisson: ("a0", "b0"),
}
_STATE_ARRAYS = [field.name for field in fields(State) if field.name not in ("iteration", "rng")]


class Contents(NamedTuple):
    """All that makes a fit."""

    data: Data
    prior: Prior
    kernel: Kernel
    laws: dict[str, Floats]
    chains: Chains
    seed: int  # of the summaries' own draws


def _describe(item: Any) -> Any:
    """Describe a number, an array or a built-in value in JSON's terms; a user's own gives None."""
    if isinstance(item, np.ndarray | float | int):
        return np.asarray(item).tolist()
    if type(item) not in _ARGUMENTS:
        return None
    arguments = {name: _describe(getattr(item, name)) for name in _ARGUMENTS[type(item)]}
    return None if None in arguments.values() else {"class": type(item).__name__} | arguments


def _rebuild(description: Any) -> Any:
    if not isinstance(description, dict):
        return np.array(description) if isinstance(description, list) else description
    built = {cls.__name__: cls for cls in _ARGUMENTS}[description["class"]]
    return built(**{name: _rebuild(description[name]) for name in _ARGUMENTS[built]})


def _fingerprint(item: Prior | Kernel, data: Data) -> list[float]:
    """Evaluate a user's prior or kernel at a few places, so that another can be told from it."""
    if isinstance(item, Prior):
        return [item.log_eppf(counts) for counts in ([2], [3, 1], [4, 2, 1])]
    origin = item.origin(data.on_line)
    y = data.on_line[:3] - origin
    constants = np.array(item.constants(len(y) + 1, origin), dtype=float)
    item.refresh(constants)
    log_marginal = item.log_marginal(constants, item.statistics(y).sum(axis=1, dtype=float))
    return [float(log_marginal + item.log_base(y).sum())]


def _generator_state(rng: np.random.Generator) -> dict[str, Any]:
    state: dict[str, Any] = dict(rng.bit_generator.state)
    return state | {"state": {"state": state["state"]["state"].tolist()}}


def save(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write a file beside the target and rename it, so that no one sees it half written."""
    data, chains = contents.data, contents.chains
    header = {
        "format": FORMAT,
        "version": VERSION,
        "names": data.names,
        "learned": list(contents.laws),
        "burn": chains.burn,
        "iteration": chains.states[0].iteration,
        "generators": [_generator_state(state.rng) for state in chains.states],
        "seed": contents.seed,
    }
    for name, item in (("prior", contents.prior), ("kernel", contents.kernel)):
        header[name] = _describe(item)
        if header[name] is None:
            header[f"{name} fingerprint"] = _fingerprint(item, data)
    arrays: dict[str, Any] = {
        "header": np.array(json.dumps(header)),
        "data": np.array([data.values, data.lower, data.upper]),
        "columns": np.array([data.support.low, data.support.high, data.precision]),
        "laws": np.array(list(contents.laws.values())),
    }
    for i, (state, record) in enumerate(zip(chains.states, chains.records)):
        arrays |= {f"state {i} {name}": getattr(state, name) for name in _STATE_ARRAYS}
        arrays |= {f"record {i} {name}": array for name, array in record._asdict().items()}
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bnp-") as folder:
        partial = Path(folder, "fit.npz")
        np.savez_compressed(partial, allow_pickle=False, **arrays)
        partial.replace(target)


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    with open(path, "rb") as stream:
        try:
            with np.load(stream, allow_pickle=False) as file:
                arrays = dict(file)
            header = json.loads(arrays["header"].item())
            if header["format"] != FORMAT:
                raise ValueError(f"it is a {header['format']}")
            version = int(header["version"])
        except Exception as error:  # damage can surface from zip, zlib, the tokenizer or JSON
            raise ValueError(f"{path} is damaged, or is not a saved fit") from error
    if version > VERSION:
        raise ValueError(
            f"{path} was saved by a newer bnp, in version {version} of the format; "
            f"this one reads version {VERSION}: upgrade bnp"
        )
    return header, arrays


def _read_chains(header: dict[str, Any], arrays: dict[str, Any]) -> Chains:
    states, records = [], []
    for i, saved in enumerate(header["generators"]):
        rng = np.random.Generator(np.random.SFC64())
        rng.bit_generator.state = saved | {"state": {"state": np.uint64(saved["state"]["state"])}}
        if header["version"] == 1:
            p = arrays[f"record {i} clusters"].shape[1] - 1
            arrays[f"state {i} noise"] = np.empty((0, p))
        parts = {name: arrays[f"state {i} {name}"] for name in _STATE_ARRAYS}
        states.append(State(**parts, iteration=header["iteration"], rng=rng))
        records.append(Record(*(arrays[f"record {i} {name}"] for name in Record._fields)))
    return Chains(states, records, header["burn"])


def load(path: str | os.PathLike[str], prior: Prior | None, kernel: Kernel | None) -> Contents:
    """Read a file back. A prior or a kernel that it could not describe must be given."""
    header, arrays = _read(path)
    try:
        values, lower, upper = arrays["data"]
        low, high, precision = arrays["columns"]
        data = Data(values, lower, upper, header["names"], Support(low, high), precision)
        laws = dict(zip(header["learned"], arrays["laws"]))
        chains = _read_chains(header, arrays)
        model = {name: _rebuild(header[name]) for name in ("prior", "kernel")}
    except (KeyError, ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: a part is missing or malformed ({error})") from error

    for name, given in (("prior", prior and prior.simplest()), ("kernel", kernel)):
        if given is None and model[name] is None:
            raise ValueError(f"{path} was fitted with a {name} of your own: pass it as {name}=")
        if given is None:
            continue
        expected = header.get(f"{name} fingerprint") or _fingerprint(model[name], data)
        if not np.allclose(_fingerprint(given, data), expected, rtol=1e-9, atol=1e-9):
            raise ValueError(f"{name} = {given!r} is not the {name} that {path} was fitted with")
        model[name] = model[name] or given
    return Contents(data, model["prior"], model["kernel"], laws, chains, header["seed"])
