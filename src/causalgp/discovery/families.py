"""The kinds of model, by the name that `model=` takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from causalgp.discovery.design import Design
from causalgp.discovery.linear import LinearFitter, LinearMechanism
from causalgp.discovery.terms import Fitter

Family = Callable[[Design], Fitter]
MECHANISMS: dict[str, Any] = {"linear": LinearMechanism}


def family_of(model: str, smoothness: str) -> Family:
    return partial(LinearFitter, smoothness=smoothness)
