"""Among many series most columns are spread responses that explain nothing. Only the likeliest are made."""

from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

import numpy as np

from causalgp.discovery.equations.columns import Filter, Offer
from causalgp.gp.blocks.curve import Column
from causalgp.gp.likelihoods.target import Scatter

MANY_SPREAD, SHORTLIST = 128, 32  # spread responses of absent links; of that many, only the best are searched
HOPELESS = 2.5  # a promise that chance makes every few dozen times; a link needs about four times that


def shortlisted_causes(offer: Offer, begun: Collection[Any]) -> set[str]:
    """The causes that a search begins without, if they have many spread responses between them."""
    required = [term for term, odds in offer.candidates.items() if odds == np.inf]
    absent = offer.spreading.keys() - {getattr(key, "cause", None) for key in (*begun, *required)}
    return absent if sum(len(offer.shapes(cause)) for cause in absent) >= MANY_SPREAD else set()


def shortlist(offer: Offer, causes: Collection[str], scatter: Scatter) -> Mapping[Any, Column]:
    """The spread responses of these causes that promise to explain most of a first fit's scatter."""
    keys, ranking = offer.design.responses
    odds = ranking.promise(*scatter.working)
    ranked = (Filter(*keys[j]) for j in np.argsort(-odds, kind="stable")[: (odds > HOPELESS).sum()].tolist())
    offered = (key for key in ranked if key.cause in causes and key in offer.shapes(key.cause))
    return {key: offer.response(key, offer.shapes(key.cause)[key]) for key in islice(offered, SHORTLIST)}
