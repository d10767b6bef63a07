"""The kinds of model, by the name that `model=` takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from causalgp.discovery.design import Design
from causalgp.discovery.equations.fitter import Fitter
from causalgp.scm.linear import LinearMechanism
from causalgp.scm.nonlinear import NonlinearMechanism

Family = Callable[[Design], Fitter]
MECHANISMS: dict[str, Any] = {"linear": LinearMechanism, "nonlinear": NonlinearMechanism}


def family_of(model: str, smoothness: str) -> Family:
    return partial(Fitter, smoothness=smoothness, bends=model == "nonlinear")
