"""`causalgp explain`."""

from json import dumps
from pathlib import Path

from causalgp.cli.reading import Reading, read
from causalgp.errors import InputError
lazy from causalgp.analysis.sentences import explanation, upset_sentence
lazy from causalgp.analysis.words import counted
lazy from causalgp.cli.models import open_model, plain, records
lazy from causalgp.discovery.summary import laid_out

_PRINTED = 30  # upsets


def explain(
    model: Path,
    series: str | None = None,
    /,
    *,
    at: str | None = None,
    new: tuple[Path, ...] = (),
    false_alarms: float = 0.001,
    subject: str | None = None,
    reading: Reading | None = None,
    json: bool = False,
) -> int:
    """List the upsets at the series where they arose or, given a series, divide one value among its sources.

    With --new and no series, the exit status is 1 if the new rows hold an upset, and 0 if they don't.

    Parameters
    ----------
    model
        The model.nc that discover wrote, or its folder.
    series
        The series whose value is explained.
    at
        The time of that value; by default the last.
    new
        A file with later rows, to examine in place of the record. Repeat it for several.
    false_alarms
        How many false alarms to expect in each row.
    subject
        Whose record, if the model is of a group.
    json
        Print the result as JSON.
    """
    if at is not None and series is None:
        raise InputError("--at needs the series to explain, as in: causalgp explain MODEL SERIES --at TIME.")
    found, rows = open_model(model, subject), read(new, reading) if new else None
    if series is not None:
        table = found.explain(series, at, rows)
        opening, lines = explanation(table)
        result = plain(table.attrs) | {"sources": records(table.reset_index())}
        print(dumps(result, indent=2) if json else laid_out(opening, {"Sources": lines}))
        return 0
    table = found.anomalies(rows, false_alarms=false_alarms)
    if not (examined := table.attrs["rows"]):
        raise InputError(
            f"The new rows all lie within the record, which runs to {found.data.index[-1]}. Give later ones."
        )
    counts = (
        counted(len(table), "upset") if len(table) else "No upsets",
        counted(examined, "new " * bool(new) + "row"),
    )
    opening = f"{' in '.join(counts)}, where {examined * false_alarms:.2g} false alarms are expected."
    surest = table.loc[table.probability.nlargest(_PRINTED).index].sort_index()
    heading = "Upsets" if len(surest) == len(table) else f"The {_PRINTED} surest"
    said = {heading: list(map(upset_sentence, surest.itertuples()))} if len(table) else {}
    result = {"rows": examined, "expected_false_alarms": examined * false_alarms, "anomalies": records(table)}
    print(dumps(result, indent=2) if json else laid_out(opening, said))
    return int(bool(new) and not table.empty)
