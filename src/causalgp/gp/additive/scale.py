"""Noise whose size depends on the inputs: a location-scale model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from causalgp.gp.additive import priors, regression
from causalgp.gp.additive.knots import Input
from causalgp.gp.additive.regression import Regression

Array = np.ndarray

_FEWEST = 30


@dataclass(frozen=True, eq=False)
class NoiseScale:
    """Noise is exp(`logarithm`) times one of the `residuals`. Beyond the data it stays within `limits`."""

    logarithm: Regression
    limits: tuple[float, float]
    residuals: Array

    def at(self, x: Sequence[Array]) -> Array:
        return np.exp(self.logarithm.predict(x).clip(*self.limits))

    @classmethod
    def of(cls, inputs: Sequence[Input], x: Sequence[Array], residuals: Array) -> NoiseScale | None:
        """None if noise of one size explains the residuals as well."""
        sizes = np.abs(residuals)
        if len(sizes) < _FEWEST or not inputs or not (floor := np.quantile(sizes, 0.05)):
            return None
        terms = regression.additive(inputs)
        logs = _centred_logs(sizes + floor)  # a residual near 0 is luck, and would be an outlier here
        model = regression.fit_terms(terms, x, logs)
        if model.evidence < regression.fit_terms(terms[:1], x, logs).evidence + priors.EARNED:
            return None
        # One floor for all rows hides how small the small noise is, so refit with one in proportion.
        rough = np.exp(model.predict(x))
        model = regression.refit(model, x, _centred_logs(sizes + rough * np.quantile(sizes / rough, 0.2)))
        fitted = model.predict(x)
        standard = residuals / np.exp(fitted)
        return cls(model, (fitted.min(), fitted.max()), np.sort(standard - standard.mean()))


def _centred_logs(sizes: Array) -> Array:
    return np.log(sizes) - np.log(sizes).mean()


def location_and_scale(
    fit: Callable[..., Regression], inputs: Sequence[Input], x: Sequence[Array]
) -> tuple[Regression, NoiseScale | None]:
    """Fit the mean, by `fit(weights=...)`, and the noise's size in turns. Each makes the other more exact."""
    model = first = fit(weights=None)
    for _ in range(2):
        if (scale := NoiseScale.of(inputs, x, model.residuals)) is None:
            return first, None
        variances = scale.at(x) ** 2
        model = fit(weights=variances.mean() / variances)
    return model, NoiseScale.of(inputs, x, model.residuals)
