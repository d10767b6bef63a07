"""Two-valued drivers and categories, between the user's words and the model's columns."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.scm.model import SCM


def siblings(model: SCM, name: str) -> tuple[str, ...]:
    """The indicators of all categories of the user's column from which this one was made."""
    coding = model.panel.codings.get(name)
    return model.panel.columns_of(coding.source, "the categories") if coding else (name,)


def as_columns(model: SCM, name: object, value: Any, where: str) -> dict[str, float]:
    """The model's columns, and their values, when a variable is set to a number or to one of its words."""
    columns, codings = model.panel.columns_of(name, where), model.panel.codings
    if isinstance(value, str) and columns[0] in codings:
        coded = {
            each: float(codings[each].apply(pd.Series([value]))[0]) for each in siblings(model, columns[0])
        }
        if any(map(math.isnan, coded.values())):
            coding = codings[columns[0]]
            raise unknown_name(value, [*coding.ones, *coding.zeros], f"the values of {coding.source!r}")
        return coded
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise InputError(f"{name!r} can't be set to {value!r}. Give a finite number.")
    column = model.name(name, where)
    others = dict.fromkeys(siblings(model, column), 0.0) if value else {}
    return others | {column: float(value)}
