"""What the nonlinear components leave for the linear model to explain."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.linear import LinearFitter
from causalgp.gp.varying import Target


@dataclass(frozen=True)
class Remainder(Design):
    """A design whose targets are less their offsets. As causes, the series are unchanged."""

    offsets: Mapping[str, np.ndarray] = field(default_factory=dict)

    def target(self, name: str) -> Target:
        target = super().target(name)
        return replace(target, values=target.values - self.offsets[name])


def lines_beside(design: Design, offsets: Mapping[str, np.ndarray]) -> LinearFitter:
    return LinearFitter(
        Remainder(**{f.name: getattr(design, f.name) for f in fields(design)}, offsets=offsets)
    )
