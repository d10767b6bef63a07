"""The model file: NetCDF with the arrays as variables and everything else as one JSON attribute."""

import json
import os
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from causalgp.discovery.families import MECHANISMS
from causalgp.discovery.fitting import Fitted
from causalgp.discovery.listing import with_links
from causalgp.discovery.settings import Settings
from causalgp.errors import InputError
from causalgp.files import atomic
from causalgp.gp.selection import Belief
from causalgp.scm.equation import Equation, HiddenCause, Link
from causalgp.scm.model import SCM
from causalgp.scm.terms import Structure, Term
from causalgp.tables.panel import Panel

if TYPE_CHECKING:
    import xarray as xr  # slow to import, and most runs never need it

FORMAT, VERSION = "causalgp-model", 2
_PLAIN = ("memory", "inflation", "likelihood", "dispersion", "sensor")  # version 1 has the first two


def write(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    with atomic(path) as scratch:
        dataset_of(fitted).to_netcdf(scratch, engine="h5netcdf")


def read(path: str | os.PathLike[str]) -> Fitted:
    return model_of(opened(path))


def dataset_of(fitted: Fitted) -> "xr.Dataset":
    import xarray as xr

    model = fitted.model
    series, panel = model.panel.stored()
    arrays, equations = {f"panel.{key}": array for key, array in series.items()}, []
    for i, equation in enumerate(model.equations.values()):
        values, own = equation.mechanism.stored()
        arrays |= {f"mechanism{i}.{key}": array for key, array in own.items()}
        arrays |= {f"equation{i}.residual": equation.residual, f"equation{i}.scale": equation.scale}
        beliefs = [[*term, *astuple(belief)] for term, belief in equation.beliefs.items()]
        equations.append(
            {
                "mechanism": values,
                "beliefs": beliefs,
                "links": {cause: astuple(link) for cause, link in equation.links.items()},
                **{key: getattr(equation, key) for key in _PLAIN},
            }
        )
    structure = model.structure
    description = {
        "panel": panel,
        "settings": asdict(fitted.settings),
        "scales": model.scales,
        "equations": equations,
        "order": structure.order,
        "directions": list(structure.directions.items()),
        "plausible": list(structure.plausible.items()),
        "windows": list(structure.windows.items()),
        "confounded": structure.confounded,
        "checks": fitted.checks.to_dict("list"),
        "hidden": [astuple(cause) for cause in model.hidden],
    }
    variables = {
        key: ([f"{key}.{axis}" for axis in range(array.ndim)], array) for key, array in arrays.items()
    }
    return xr.Dataset(
        variables, attrs={"format": FORMAT, "version": VERSION, "model": json.dumps(description)}
    )


def opened(path: str | os.PathLike[str], group: str | None = None) -> "xr.Dataset":
    """The contents of a model file, or of one NetCDF group in it, once its format is checked."""
    import xarray as xr

    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}. Name the model.nc that discover wrote.")
    foreign = InputError(
        f"{path} is not a causalgp model, or it is damaged. Name the model.nc that discover wrote."
    )
    try:
        dataset = xr.load_dataset(path, engine="h5netcdf", group=group, decode_cf=False)
    except (OSError, ValueError):
        raise foreign from None
    if dataset.attrs.get("format") != FORMAT:
        raise foreign
    if (version := dataset.attrs["version"]) > VERSION:
        raise InputError(
            f"{path} has format version {version}; this causalgp reads up to {VERSION}. Upgrade it."
        )
    return dataset


def model_of(dataset: "xr.Dataset") -> Fitted:
    def arrays(group: str) -> dict[str, Any]:
        named = ((str(key).partition("."), array) for key, array in dataset.data_vars.items())
        return {key: array.to_numpy() for (first, _, key), array in named if first == group}

    stored = json.loads(dataset.attrs["model"])
    panel, settings = Panel.restored(arrays("panel"), stored["panel"]), Settings(**stored["settings"])
    equations = {
        name: Equation(
            MECHANISMS[settings.model].restore(each["mechanism"], arrays(f"mechanism{i}")),
            {Term(cause, lag): Belief(*belief) for cause, lag, *belief in each["beliefs"]},
            links={cause: _link(*link) for cause, link in each.get("links", {}).items()},
            **arrays(f"equation{i}") | {key: each[key] for key in _PLAIN if key in each},
        )
        for i, (name, each) in enumerate(zip(panel.names, stored["equations"]))
    }
    if dataset.attrs["version"] == 1:
        equations = with_links(equations, settings.fdr)
    hidden = tuple(
        HiddenCause(persistence, {name: tuple(pair) for name, pair in loadings.items()})
        for persistence, loadings in stored.get("hidden", ())
    )
    structure = Structure(
        tuple(stored["order"]),
        {tuple(edge): grounds for edge, grounds in stored["directions"]},
        {tuple(order): odds for order, odds in stored["plausible"]},
        {tuple(edge): tuple(map(tuple, spans)) for edge, spans in stored["windows"]},
        stored["confounded"],
    )
    checks = pd.DataFrame(stored["checks"], pd.Index(panel.names, name="variable"))
    scales = {name: tuple(scale) for name, scale in stored["scales"].items()}
    return Fitted(SCM(panel, scales, equations, structure, hidden, settings.seed), settings, checks)


def _link(probability: float, varying: float, listed: bool, lags: list[int], grounds: str) -> Link:
    return Link(probability, varying, listed, tuple(lags), grounds)
