"""`causalgp respond`."""

from json import dumps
from pathlib import Path

lazy import numpy as np
lazy import pandas as pd

lazy from causalgp.analysis.sentences import link_sentence
lazy from causalgp.analysis.variance import memory
lazy from causalgp.analysis.words import figures, stamp
lazy from causalgp.cli.models import open_model, records, refuse_other_than_csv
lazy from causalgp.discovery.result import findings_of
lazy from causalgp.discovery.summary import laid_out
lazy from causalgp.tables.write import write_csv

_LONGEST = 200  # steps that are followed unless more are asked for
_PRINTED = 12  # steps


def respond(
    model: Path,
    cause: str,
    /,
    *,
    at: tuple[str, ...] = (),
    steps: int | None = None,
    impulse: bool = False,
    size: float | None = None,
    level: float = 0.95,
    subject: str | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Show how late and how much a cause acts: its links, and the response to raising and holding it.

    Parameters
    ----------
    model
        The model.nc that discover wrote, or its folder.
    cause
        The series that is raised.
    at
        The time whose strengths apply; by default the last. Repeat it for several.
    steps
        How many steps to follow; by default, until the responses settle.
    impulse
        Give the cause one shock, and don't hold it.
    size
        By how much it is raised; by default, the response is per unit.
    level
        The probability that a band holds the response.
    subject
        Whose response, if the model is of a group.
    out
        Also write every step to this CSV file.
    json
        Print the result as JSON.
    """
    refuse_other_than_csv(out)
    found, times = open_model(model, subject), at or (None,)
    scm, cause = found.model, found.model.name(cause, "the cause")
    if steps is None:
        steps = max(5, *(memory(scm, scm.step_at(time), _LONGEST, cause) for time in times))
    ask = found.impulse_response if impulse else found.step_response
    response = ask(cause, times, steps, size=size, level=level)
    table, notes = response.stack("variable", future_stack=True).reset_index(), response.attrs["notes"]
    if out:
        write_csv(table, out)
    if json:
        links = records(found.links[found.links.cause == cause])
        print(dumps({"cause": cause, "links": links, "response": records(table), "notes": notes}, indent=2))
        return
    direct = [link_sentence(link) for link in findings_of(found).ranked if link.cause == cause]
    print(
        laid_out("", {"Direct links": direct or [f"{cause} was not found to act on another series."]}).strip()
    )
    reached = [name for name in found.names if name in scm.reached_from(cause) - {cause}]
    shown = np.unique(
        np.r_[: min(steps, _PRINTED // 2), np.linspace(0, steps - 1, _PRINTED // 2 + 1).astype(int)]
    )
    for time, each in response.groupby("time", sort=False) if reached else ():
        what = f"{'a shock' if impulse else 'a lasting rise'} of {1 if size is None else size:g} in {cause}"
        print(f"\nResponse to {what} at {stamp(time)}, through all paths, with {100 * level:g}% bands")
        rows = each.droplevel("time").iloc[shown]
        cells = {
            name: ["{} ({} to {})".format(*figures(*band)) for band in rows[name].to_numpy()]
            for name in reached
        }
        print(pd.DataFrame(cells, shown).rename_axis(columns="step").to_string())
    if notes:
        print(laid_out("", {"Notes": notes}))
