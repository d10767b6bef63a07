"""`causalgp forecast`."""

from json import dumps
from pathlib import Path

lazy from causalgp.cli.models import open_model, refuse_other_than_csv
lazy from causalgp.tables.write import write_csv


def forecast(
    model: Path,
    /,
    *,
    steps: int,
    level: float = 0.95,
    subject: str | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Forecast from a saved model: each series' mean and band, one row a step.

    Parameters
    ----------
    model
        The model.nc that discover wrote, or its folder.
    steps
        How many steps to look ahead.
    level
        The share of outcomes that the band holds.
    subject
        Whose forecast, if the model is of a group.
    out
        Also write the forecast to this CSV file.
    json
        Print the result as JSON.
    """
    refuse_other_than_csv(out)
    ahead = open_model(model, subject).forecast(steps, level=level)
    if ahead.index.dtype.kind not in "iuf":
        ahead.index = ahead.index.astype(str)
    table = ahead.rename_axis("time").stack("variable", future_stack=True).reset_index()
    if out:
        write_csv(table, out)
    if json:
        print(dumps({"forecast": table.to_dict("records")}, indent=2))
    else:
        print(ahead.rename_axis(index=None, columns=[None, None]).to_string(float_format="{:.6g}".format))
