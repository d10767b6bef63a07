"""The model file of a group: the pooled terms at its root, and each subject's model as a group."""

import os
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from causalgp import container
from causalgp.discovery import storage
from causalgp.discovery.group.fitting import LINKS, PAIR, TRIED, Pooled
from causalgp.discovery.group.gains import Totals, gain
from causalgp.discovery.group.measuring import MEASURES
from causalgp.discovery.listing import listed_rows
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
        "links": pooled.links.to_dict("list"),
        "likelihoods": pooled.likelihoods,
    }
    subjects = {f"subject{i}": storage.group_of(model) for i, model in enumerate(pooled.models.values())}
    container.write({"": container.Group(description, {"measures": pooled.measures}), **subjects}, path)


def read(groups: dict[str, container.Group]) -> Pooled:
    stored = groups[""].attributes
    subjects, measures = stored["subjects"], groups[""].arrays["measures"]
    if groups[""].version == 1:
        stored = stored | _with_links(stored, measures)
    return Pooled(
        stored["group"],
        tuple(stored["names"]),
        Settings(**stored["settings"]),
        {name: storage.model_of(groups[f"subject{i}"]) for i, name in enumerate(subjects)},
        pd.DataFrame(stored["traits"], pd.Index(subjects, name="subject"), dtype=object),
        tuple(stored["order"]),
        stored["leak"],
        pd.DataFrame(stored["tried"]).astype(TRIED),
        measures,
        pd.DataFrame(stored["links"], columns=list(LINKS)).astype(LINKS),
        stored["likelihoods"],
    )


def _with_links(stored: dict[str, Any], measures: np.ndarray) -> dict[str, Any]:
    """Version 1 weighed terms one by one, and kept no covariances. These are the links that they make up."""
    tried = pd.DataFrame(stored["tried"]).astype({"log_odds": float})
    likely = tried[tried.log_odds > 0]
    edges = likely[listed_rows(likely, stored["settings"]["fdr"])]
    means, errors, shown = (measures[:, MEASURES.index(name)] for name in ("mean", "error", "shown"))
    links = []
    for (cause, effect), terms in edges.groupby(PAIR, sort=False):
        own = edges.index[(edges.cause == effect) & (edges.effect == effect)]
        variances = np.array([(errors[places] ** 2).sum(0) for places in (terms.index, own)])
        totals = Totals(means[terms.index].sum(0), 1 - means[own].sum(0), np.eye(2)[..., None] * variances)
        link = {"cause": cause, "effect": effect, "log_odds": terms.log_odds.max()}
        links.append(link | {"shown_by": (shown[terms.index] == 1).any(0).sum()} | gain(totals, "gaussian"))
    likelihoods = dict.fromkeys(stored["names"], "gaussian")
    return {
        "tried": tried.assign(listed=tried.index.isin(edges.index)),
        "links": links,
        "likelihoods": likelihoods,
    }
