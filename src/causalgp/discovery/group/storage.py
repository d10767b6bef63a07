"""The model file of a group: the pooled terms at its root, and each subject's model as a group."""

import os
from dataclasses import asdict

import pandas as pd

from causalgp import container
from causalgp.discovery import storage
from causalgp.discovery.group.fitting import TRIED, Pooled
from causalgp.discovery.settings import Settings


def write(pooled: Pooled, path: str | os.PathLike[str]) -> None:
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
    subjects = {f"subject{i}": storage.group_of(model) for i, model in enumerate(pooled.models.values())}
    container.write({"": container.Group(description, {"measures": pooled.measures}), **subjects}, path)


def read(groups: dict[str, container.Group]) -> Pooled:
    stored = groups[""].attributes
    subjects = stored["subjects"]
    return Pooled(
        stored["group"],
        tuple(stored["names"]),
        Settings(**stored["settings"]),
        {name: storage.model_of(groups[f"subject{i}"]) for i, name in enumerate(subjects)},
        pd.DataFrame(stored["traits"], pd.Index(subjects, name="subject"), dtype=object),
        tuple(stored["order"]),
        stored["leak"],
        pd.DataFrame(stored["tried"]).astype(TRIED),
        groups[""].arrays["measures"],
    )
