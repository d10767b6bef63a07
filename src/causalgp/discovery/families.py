"""The kinds of model, by the name that `model=` takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from causalgp.discovery.design import Design
from causalgp.discovery.linear import LinearFitter, LinearMechanism
from causalgp.discovery.nonlinear.fitter import NonlinearFitter
from causalgp.discovery.nonlinear.mechanism import NonlinearMechanism
from causalgp.discovery.terms import Fitter

Family = Callable[[Design], Fitter]
MECHANISMS: dict[str, Any] = {"linear": LinearMechanism, "nonlinear": NonlinearMechanism}


def family_of(model: str, smoothness: str) -> Family:
    if model == "nonlinear":
        return partial(NonlinearFitter, known={})
    return partial(LinearFitter, smoothness=smoothness)
