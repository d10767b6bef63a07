"""Any table in memory as a DataFrame with named columns of NumPy's types."""

from typing import Any

import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.limits import check_size


def as_frame(data: Any) -> pd.DataFrame:
    """A table of a permitted size whose column names are distinct strings."""
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError(f"Expected a table, not {data!r}. Read a file with read_table first.")
    shape = getattr(data, "shape", ())
    if len(shape) > 2:
        raise InputError(f"The array has the shape {shape}. Give one row per time and one column per series.")
    if len(shape) == 2:
        check_size(*shape)
    if type(data).__module__.startswith("polars") and hasattr(data, "lazy"):
        data = _from_polars(data)
    try:
        frame = pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data).copy(deep=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"This is not a table ({error}). Give a DataFrame or a 2-D array.") from None
    check_size(*frame.shape)
    if frame.empty:
        raise InputError("The table is empty.")
    frame.attrs = dict(data.attrs) if isinstance(data, pd.DataFrame) else {}
    names = pd.Index([" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame])
    if names.has_duplicates:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    frame.columns = names
    frame = frame.reset_index() if isinstance(frame.index, pd.MultiIndex) else frame
    if isinstance(frame.index.dtype, pd.ArrowDtype):
        frame.index = pd.Index(_without_arrow(frame.index), name=frame.index.name)
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.ArrowDtype):
            frame[name] = _without_arrow(frame[name])
    return frame


def _from_polars(data: Any) -> pd.DataFrame:
    """Column by column, because its own `to_pandas` needs pyarrow."""
    columns = {}
    for column in data.lazy().collect():
        values = pd.Series(column.to_numpy())
        if zone := getattr(column.dtype, "time_zone", None):
            values = values.dt.tz_localize("UTC").dt.tz_convert(zone)
        labels = str(column.dtype).startswith(("Categorical", "Enum"))
        columns[column.name] = values.astype("category") if labels else values
    return pd.DataFrame(columns)


def _without_arrow(values: pd.Series | pd.Index) -> Any:
    """Arrow's times lack much of what NumPy's have, and pandas takes its categories for plain numbers."""
    return values.array.__arrow_array__().to_pandas(date_as_object=False).array
