"""The model file of a group: the pooled terms at its root, and each subject's model as a NetCDF group."""

import json
import os
from dataclasses import asdict
from typing import TYPE_CHECKING

import pandas as pd

from causalgp.discovery import storage
from causalgp.discovery.group.fitting import TRIED, Pooled
from causalgp.discovery.settings import Settings
from causalgp.files import atomic

if TYPE_CHECKING:
    import xarray as xr


def write(pooled: Pooled, path: str | os.PathLike[str]) -> None:
    import xarray as xr

    description = {
        "group": pooled.group,
        "names": pooled.names,
        "settings": asdict(pooled.settings),
        "subjects": list(pooled.models),
        "traits": pooled.traits.to_dict("list"),
        "order": pooled.order,
        "leak": pooled.leak,
        "tried": pooled.tried.to_dict("list"),
    }
    root = xr.Dataset(
        {"measures": (("term", "measure", "subject"), pooled.measures)},
        attrs={"format": storage.FORMAT, "version": storage.VERSION, "group": json.dumps(description)},
    )
    with atomic(path) as scratch:
        root.to_netcdf(scratch, engine="h5netcdf")
        for place, model in enumerate(pooled.models.values()):
            storage.dataset_of(model).to_netcdf(scratch, "a", group=f"subject{place}", engine="h5netcdf")


def read(path: str | os.PathLike[str], root: "xr.Dataset") -> Pooled:
    stored = json.loads(root.attrs["group"])
    subjects = stored["subjects"]
    return Pooled(
        stored["group"],
        tuple(stored["names"]),
        Settings(**stored["settings"]),
        {name: storage.model_of(storage.opened(path, f"subject{i}")) for i, name in enumerate(subjects)},
        pd.DataFrame(stored["traits"], pd.Index(subjects, name="subject"), dtype=object),
        tuple(stored["order"]),
        stored["leak"],
        pd.DataFrame(stored["tried"]).astype(TRIED),
        root["measures"].to_numpy(),
    )
