"""`causalgp study`: experiments that are run by hand, kept in a folder."""

import sys
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from causalgp.errors import InputError
lazy from causalgp.cli import study_options as options
lazy from causalgp.cli.models import open_model
lazy from causalgp.cli.study_options import assignments
lazy from causalgp.decision.folder import description, sheet
lazy from causalgp.decision.folder.contents import with_candidates
lazy from causalgp.decision.folder.study_folder import StudyFolder
lazy from causalgp.decision.trial import Trial, describe
lazy from causalgp.reporting import page

study = App(name="study", help="Find the best setting by experiment, with everything kept in a folder.")


@study.command
def init(
    folder: Path,
    /,
    *,
    target: list[str],
    goal: list[Literal["minimize", "maximize", "learn"]] | None = None,
    lever: list[str] | None = None,
    graph: str | None = None,
    model: Annotated[Path | None, Parameter(name="--from")] = None,
    horizon: int | None = None,
    at: str | None = None,
    subject: str | None = None,
    constraint: Annotated[list[str] | None, Parameter(alias="--mixture")] = None,
    forbid: list[str] | None = None,
    candidates: Path | None = None,
    context: list[str] | None = None,
    bounds: list[str] | None = None,
    limit: list[str] | None = None,
    probability: float = 0.9,
    observations: Path | None = None,
    trials: Path | None = None,
    missing: list[float] | None = None,
    keep: list[float] | None = None,
    undetected: list[str] | None = None,
    undetermined: list[str] | None = None,
    encoding: str | None = None,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Start a study. All of this can be changed later, in the folder's study.toml.

    Args:
        folder: Where to keep it.
        graph: What causes what, such as "Temp -> Purity -> Yield", or a file of arrows, dagitty or DOT.
            Without one, every lever acts on every outcome.
        model: In place of a graph and observations, the model.nc that discover wrote.
        horizon: With --from, the steps for which levers are held; the target is read in the last. Default 1.
        at: With --from, the time after which to act. By default, the model's last row.
        subject: With --from, whose model to use, if it is of a group.
        target: The variable to improve. For several, repeat it with their goals, as in "Yield=maximize".
        goal: Which way; or to learn the effect of every setting.
        lever: Once for each variable that you can set: "Temp=20..80", "Dose=0..1,step=0.1,cost=3",
            "Passes=1..3,integer", "Dose=0.001..10,log" or "Solvent=water,ethanol". Add ",shared" if a whole
            batch must have one value.
        constraint: A rule on levers, such as "Water + Ethanol <= 1", or a mixture: "A + B + C = 100".
        forbid: A combination that must not be run, such as "Solvent=DCM and Temp>40".
        candidates: A table of the combinations that may be run. Without --lever, its columns are the levers.
        context: A condition that is known before a run, but can't be set.
        bounds: What an outcome can be at all, such as "Yield=0..100".
        limit: A bound on another outcome, such as "Impurity <= 2".
        probability: How sure it must be that the limits hold.
        observations: A table of runs in which nothing was set.
        trials: A table of earlier experiments. A column with a lever's name is what was set.
        missing: A number that stands for "not recorded", such as --missing=-999.
        keep: A measured number that only looks like such a code.
        undetected: An outcome for which n.d. means "not detected".
        undetermined: An outcome for which n.d. means "not determined".
        encoding: That of tables that aren't Unicode, such as cp1251.
        seed: The same seed and results give the same suggestions.
        json: Print the result as JSON.
    """
    limits = dict(options.limit(text, probability) for text in limit or ())
    outcomes: dict[str, Any] = options.targets(target, goal or ()) | {
        "limits": limits,
        "context": context or (),
    }
    outcomes |= {"bounds": dict(map(options.bounds, bounds or ())), "encoding": encoding}
    tabled = {}
    if candidates and not (lever and all("=" in text.split(",")[0] for text in lever)):
        tabled = with_candidates(candidates, outcomes | {"levers": {}}, lambda notice: None)["levers"]
    levers = dict(options.lever(text, tabled) for text in lever or ())
    if not (levers or tabled):
        raise InputError('Say what can be set, with --lever "Temp=20..80" or with --candidates.')
    if len(levers) < len(lever or ()) or len(limits) < len(limit or ()):
        raise InputError("A variable has two levers or two limits. Give one; a limit can be '6 <= pH <= 8'.")
    if graph is not None and model is not None:
        raise InputError("Give either --graph, or --from with a model that discover wrote.")
    if model is None and (horizon, at, subject) != (None, None, None):
        raise InputError("--horizon, --at and --subject go with --from. Leave them out.")
    StudyFolder.create(
        folder,
        open_model(model, subject) if model else None if graph is None else options.graph_text(graph),
        **outcomes,
        levers=levers,
        forbid=forbid,
        candidates=candidates,
        undetected=undetected,
        undetermined=undetermined,
        constraints=[options.constraint(text, list(levers or tabled)) for text in constraint or ()],
        observations=observations,
        trials=trials,
        missing=missing,
        keep=keep,
        seed=seed,
        horizon=horizon,
        at=at,
        notify=_notify,
    )
    files = {"description": str(folder / description.NAME), "sheet": str(folder / sheet.NAME)}
    said = f"Wrote {' and '.join(files.values())}. 'causalgp study next' suggests a trial."
    understood = [f"{name}: {options.described(each)}" for name, each in (levers or tabled).items()]
    print(dumps(files) if json else "\n".join([*understood, said]))


@study.command(name="next")
def suggest(
    folder: Path,
    /,
    *,
    count: Annotated[int, Parameter(alias="-n")] = 1,
    context: list[str] | None = None,
    json: bool = False,
) -> None:
    """Suggest what to try next, and enter it in the sheet as pending.

    Args:
        folder: The study.
        count: How many trials to run side by side.
        context: NAME=VALUE for each of the conditions in which they will be run.
        json: Print the result as JSON.
    """
    trials = _open(folder).ask(count, context=assignments(context or ()))
    _show(trials, json, reasons=True)


@study.command
def record(
    folder: Path,
    trial: str | None = None,
    /,
    *measured: str,
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    context: list[str] | None = None,
    failed: bool = False,
    correct: bool = False,
    replicate: bool = False,
    ignore: bool = False,
    source: Annotated[Path | None, Parameter(name="--from")] = None,
    cost: float | None = None,
    time: str | None = None,
    note: str | None = None,
    encoding: str | None = None,
    json: bool = False,
) -> None:
    """Record a result: record DIR 3 Yield=71.5. Typing it into the folder's trials.csv does the same.

    Args:
        folder: The study.
        trial: The trial's number, or "new" for an experiment that the study didn't ask for.
        measured: NAME=VALUE for each variable that was measured. A value may be 12%, "<5" or n.d.
        settings: NAME=VALUE that was really set, once for each. NAME= says that it was left alone.
        context: NAME=VALUE for a condition of the run, if it wasn't given before or has changed.
        failed: The run gave no result.
        correct: Replace values that are already recorded.
        replicate: This was another run with the trial's settings.
        ignore: Leave the trial out of the study.
        source: A table of experiments; or, with a trial, of the observations that it asked for.
        cost: What the run really cost.
        time: When it was run: a date such as 2027-03-31, or a number.
        note: A remark for the sheet.
        encoding: That of a table of experiments that isn't Unicode.
        json: Print the result as JSON.
    """
    opened, outcomes, do = _open(folder), assignments(list(measured)), assignments(settings or [])
    details: dict[str, Any] = {"do": do, "cost": cost, "time": time, "note": note}
    details["context"] = assignments(context or ())
    modes = {"failed": failed, "correct": correct, "replicate": replicate, "ignore": ignore, "from": source}
    mode = _one_of(modes, bool(outcomes), cost is not None or any(details.values()))
    if source and trial is None:
        _show(opened.add_trials(source, encoding=encoding), json)
    elif trial == "new" and mode in (None, "failed"):
        if not do:
            raise InputError("Say what was set, with --set NAME=VALUE, or with --set NAME= if nothing was.")
        _show([opened.add(outcomes=None if failed else outcomes, **details)], json)
    elif trial is None or not trial.isdecimal():
        raise InputError(
            "Give the trial's number first, as in 'record DIR 3 Yield=71.5', or 'new' with --set."
        )
    elif source:
        _show([opened.observe(int(trial), source)], json)
    elif ignore:
        opened.ignore(int(trial))
        print(dumps([{"id": int(trial), "status": "ignored"}]) if json else f"Trial {trial} is ignored.")
    elif failed:
        _show([opened.fail(int(trial), **details)], json)
    else:
        method = opened.correct if correct else opened.replicate if replicate else opened.tell
        _show([method(int(trial), outcomes, **details)], json)


@study.command
def best(folder: Path, /, *, context: list[str] | None = None, json: bool = False) -> None:
    """Say which setting is best so far, how sure that is, and whether to go on.

    Args:
        folder: The study.
        context: NAME=VALUE for a condition to plan for. By default, the typical one so far.
        json: Print the result as JSON.
    """
    found = _open(folder).best(context=assignments(context or ()))
    fields: dict[str, Any] = {
        key: None if value != value else value for key, value in asdict(found).items()
    }  # JSON has no NaN
    fields["others"] |= {name: None for name in found.others if name in found.unmeasured}
    # Before any measurement these are the prior's numbers, on a scale that means nothing.
    fields["limits"] |= {name: None for name in found.limits if name in found.unmeasured}
    if found.target in found.unmeasured:
        fields |= dict.fromkeys(("do", "mean", "sd", "lower", "upper", "gain", "gain_sd", "next_gain"))
    print(dumps(fields) if json else found)
    if found.others and not (json or found.unmeasured):
        print("'causalgp study front' lists the other trade-offs.")


@study.command
def front(folder: Path, /, *, context: list[str] | None = None, json: bool = False) -> None:
    """List the best trade-offs between several targets.

    Args:
        folder: The study.
        context: NAME=VALUE for a condition to plan for. By default, the typical one so far.
        json: Print the result as JSON.
    """
    table = _open(folder).front(context=assignments(context or ()))
    if json:
        print(dumps(table.astype(object).where(table.notna(), None).to_dict("records")))
    elif table.empty:
        print("No setting is known yet that has a result for every target and meets the limits.")
    else:
        shown = table.astype({table.columns[-1]: float})
        print(shown.to_string(index=False, na_rep="", float_format="{:.4g}".format))


@study.command
def report(folder: Path, /, *, out: Path | None = None, json: bool = False) -> None:
    """Write a web page about the study so far.

    Args:
        folder: The study.
        out: The page's file. By default, report.html in the folder.
        json: Print the result as JSON.
    """
    path = page.report(_open(folder).study(), out or folder / "report.html")
    print(dumps({"report": str(path)}) if json else f"Wrote {path}.")


def _one_of(modes: dict[str, Any], outcomes: bool, details: bool) -> str | None:
    """The chosen way of recording, once sure that it will use all that was typed."""
    chosen = [mode for mode, given in modes.items() if given]
    if len(chosen) > 1:
        raise InputError(f"--{chosen[0]} and --{chosen[1]} don't go together. Give one.")
    mode = chosen[0] if chosen else None
    if (mode in ("ignore", "from") and (outcomes or details)) or (mode == "failed" and outcomes):
        raise InputError(f"--{mode} would not use the values given with it. Leave them out.")
    return mode


def _open(folder: Path) -> StudyFolder:
    return StudyFolder(folder, _notify)


def _notify(notice: str) -> None:
    print(notice, file=sys.stderr)


def _show(trials: list[Trial], json: bool, reasons: bool = False) -> None:
    if json:
        print(dumps(list(map(asdict, trials)), default=str))
        return
    for trial in trials:
        task = f"observe {trial.observe} runs" if trial.observe else describe(trial.do)
        task += f", given {describe(trial.context)}" if trial.context else ""
        result = f"; measured {describe(trial.outcomes)}" if trial.outcomes else ""
        print(f"Trial {trial.id} ({trial.status}): {task}{result}")
        if reasons:
            print(f"  Cost {trial.cost:g}. {trial.reason}")
    if not trials:
        print("No new trials.")
