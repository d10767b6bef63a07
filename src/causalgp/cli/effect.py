"""`causalgp effect`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

lazy from causalgp.cli import effect_options as options
lazy from causalgp.cli.study_options import assignments, graph_text
lazy from causalgp.decision.effects import api
lazy from causalgp.tables.read.cells import read_cells

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]


def effect(
    file: Path,
    /,
    *,
    graph: str,
    target: str,
    do: Repeated,
    versus: Repeated = (),
    given: Repeated = (),
    memory: Annotated[bool, Parameter(negative="--no-memory")] = True,
    missing: Annotated[Repeated, Parameter(allow_leading_hyphen=True)] = (),
    keep: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Estimate what an intervention would do, from a table of observations and a graph.

    Parameters
    ----------
    file
        A CSV, TSV or xlsx file with a column for each measured variable.
    graph
        What causes what, such as "age -> drug -> pressure; age -> pressure", or a file of arrows,
        dagitty or DOT.
    target
        The outcome.
    do
        NAME=VALUE, once for each variable that is set.
    versus
        NAME=VALUE to compare with. NAME= compares with leaving it alone.
    given
        The subgroup: "sex=f", "age=40..60" or "age>=65". Repeat a name for several values. The
        treatment's own name gives the effect on the treated.
    memory
        Whether neighbouring rows may be alike, as in a log.
    missing
        A number or word that stands for "no value", as in --missing=-999.
    keep
        A number that looks like such a code but was measured.
    decimal
        The decimal mark, where the numbers don't show it.
    sheet
        The sheet of a workbook.
    encoding
        The file's encoding, if it isn't Unicode or Western European.
    seed
        Of the simulation.
    json
        Print the result as JSON.
    """
    causal = api.as_graph(graph_text(graph))
    cells = read_cells(file, sheet=sheet, decimal=decimal, encoding=encoding, expect=causal.nodes)
    table = options.observations(cells, causal.nodes, missing, keep)
    setting, other = (options.setting(assignments(words), table) for words in (do, versus))
    found = api.effect(
        causal,
        table,
        target,
        setting,
        versus=other if versus else None,
        given=options.subgroup(given, table),
        memory=memory,
        seed=seed,
    )
    if json:
        print(dumps(asdict(found), indent=2))
        return
    first, *rest = found.sentences()
    print(f"{options.question(target, do, versus, given)}: {first}", *rest, sep="\n")
