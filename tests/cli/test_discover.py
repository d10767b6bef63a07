import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.cli import discover_options, discover_output, main, results_folder
from causalgp.discovery import api


def river(seed=0, rows=300):
    rain, noise = np.random.default_rng(seed).laplace(size=(2, rows))
    days = pd.date_range("2024-01-01", periods=rows, name="date")
    return pd.DataFrame({"rain": rain, "river": noise - 0.8 * np.roll(rain, 2)}, days)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    river().to_csv("river.csv")

    def run(*arguments):
        return main(["discover", *arguments]), *capsys.readouterr()

    return run


def test_every_output_shows_the_same_edge(run, tmp_path):
    status, said, _ = run("river.csv", "--out", "a/b", "--json")
    out, account = tmp_path / "a/b", json.loads(said)
    assert status == 0
    assert {path.name for path in out.iterdir()} == set(account["files"]) >= {"report.html", "checks.csv"}
    found = cg.load(out / "model.nc")
    for edges in (pd.read_csv(out / "edges.csv"), pd.DataFrame(account["edges"]), found.edges):
        assert edges[["cause", "effect", "lag"]].to_numpy().tolist() == [["rain", "river", 2]]
        assert edges["mean"][0] == pytest.approx(-0.8, abs=0.1)
    for links in (pd.read_csv(out / "links.csv"), pd.DataFrame(account["links"])):
        assert links[["cause", "effect", "delay"]].to_numpy().tolist() == [["rain", "river", 2]]
    curve = pd.read_csv(out / "coefficients.csv", index_col="time", parse_dates=True)
    assert curve.index.equals(found.data.index)
    np.testing.assert_allclose(curve[["mean", "lower", "upper"]], found.coefficient("rain", "river", 2))


def test_two_price_files_give_a_result_in_one_command(run, tmp_path):
    east, own = 0.01 * np.random.default_rng(1).laplace(size=(2, 500))
    days = pd.bdate_range("2020-01-01", periods=500, name="Date")
    for name, returns, holidays in (("east", east, [40, 200]), ("west", 0.7 * east + own, [90, 91, 350])):
        close = 1000 * np.exp(returns.cumsum())
        prices = pd.DataFrame({"Open": close * 0.99, "Close": close, "Adj Close": close, "Volume": 0}, days)
        prices = prices.astype(object)
        prices.iloc[holidays[0]] = "null"
        prices.drop(days[holidays[1:]]).to_csv(f"{name}.csv")
    status, said, _ = run("east.csv", "west.csv", "--columns", "Adj Close", "--log-returns")
    assert status == 0
    assert "in east raises west by 0." in said
    assert (tmp_path / "causalgp-results/report.html").stat().st_size > 1000


def test_the_example_can_be_run_again_from_its_file(run):
    status, said, _ = run("--example", "--out", "demo")
    assert status == 0
    assert "valve" in said
    assert run("demo/house.csv", "--out", "demo")[:2] == (0, said)


def test_rules_and_settings_reach_the_fit(run):
    rules = ["--require", "rain -> river @ 1", "--forbid", "rain->river@2", "--exogenous", "rain"]
    _, said, _ = run("river.csv", *rules, "--lags", "3", "--order", "rain, river", "--no-cycles", "--json")
    account = json.loads(said)
    assert [edge["lag"] for edge in account["edges"] if edge["cause"] == "rain"] == [1]
    assert [account["settings"][name] for name in ("lags", "order", "exogenous", "cycles")] == [
        3,
        [["rain"], ["river"]],
        ["rain"],
        False,
    ]


def test_kinds_targets_and_periods_reach_the_fit(run):
    recipe = np.random.default_rng(3).choice([1, 1, 2, 3], 300)
    river().assign(recipe=recipe, river=river().river + 3 * np.roll(recipe > 1, 1)).to_csv("river.csv")
    options = ["--kind", "recipe=category", "--target", "river", "--period", "12, 7D", "--no-select"]
    account = json.loads(run("river.csv", *options, "--lags", "2", "--json")[1])
    settings = [account["settings"][name] for name in ("kinds", "targets", "cycles", "select")]
    assert settings == [[["recipe", "category"]], ["river"], ["12", "7D"], False]
    assert (
        sum(link["cause"].startswith("recipe=") for link in account["links"] if link["effect"] == "river")
        == 2
    )


def test_names_are_not_taken_apart():
    names = ["a, b", "Na+", "T @ 2", "c"]
    assert discover_options.order(["a, b -> Na+", "c + T @ 2"], names) == [["a, b"], ["Na+"], ["c", "T @ 2"]]
    assert discover_options.kinds(["a, b=count", "c=binary, Na+ = count"], names) == {
        "a, b": "count",
        "c": "binary",
        "Na+": "count",
    }
    assert discover_options.edge("a, b -> T @ 2", names, "") == ("a, b", "T @ 2")
    assert discover_options.edge("c -> T @ 2 @ 0", names, "") == ("c", "T @ 2", 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--example"),
        (["river.csv", "--example"], "--example alone"),
        (["river.csv", "--out", "river.csv/results"], "is a file"),
        (["edges.csv", "--out", "."], "an input file"),
        (["*.csv", "--out", "."], "an input file"),
        (["river.csv", "--out", "."], "edges.csv, which causalgp did not write"),
        (["river.csv", "--require", "rain"], "in quotes"),
        (["river.csv", "--forbid", "rian -> river"], "Did you mean 'rain'"),
        (["river.csv", "--kind", "rain"], "cases=count"),
        (["river.csv", "--kind", "rain=count"], "no count"),
        (["river.csv", "--period", "7D", "--no-cycles"], "only one"),
        (["river.csv", "--period", "soon"], "number of steps"),
        (["river.csv", "--lags", "few"], "whole number"),
        (["river.csv", "--contrast", "arm"], "--group"),
        (["river.csv", "house.csv", "--group", "site", "--contrast", "arm"], "there is none"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(run, tmp_path, arguments, cause):
    for name in ("edges.csv", "house.csv"):
        river().to_csv(name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said, error = run(*arguments)
    assert (status, said, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_bad_folder_is_refused_before_the_fit(run, monkeypatch):
    monkeypatch.setattr(api, "discover", lambda *_, **__: pytest.fail("It was fitted."))
    assert run("river.csv", "--out", "river.csv")[0] == 2


def test_an_interruption_leaves_the_last_results_whole(run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("river.csv", "--out", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    monkeypatch.setattr(cg, "report", interrupt)
    assert run("river.csv", "--out", "out", "--lags", "1")[0] == 130
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_long_curves_are_thinned_from_end_to_end(run, monkeypatch):
    monkeypatch.setattr(discover_output, "MOST_LINES", 60)
    data = river()
    data["lake"] = np.linspace(0, 3, 300) * data.river.shift() + np.random.default_rng(5).normal(size=300)
    data.to_csv("lake.csv")
    run("lake.csv", "--out", "out")
    times = pd.read_csv("out/coefficients.csv", parse_dates=["time"]).groupby("effect").time
    assert times.size()["river"] == 50  # a constant
    assert 60 <= times.size()["lake"] < 70
    assert (set(times.min()), set(times.max())) == ({data.index[0]}, {data.index[-1]})


def test_twenty_subjects_files_are_matched_by_name(run, tmp_path):
    rng, names = np.random.default_rng(2), [f"s{i:02}" for i in range(20)]
    for i, name in enumerate(names):
        own = river(i, 100 + 5 * i).reset_index(drop=True) + rng.normal(0, 100, 2)
        own.iloc[:, :: (-1) ** i].assign(river=own.river * (1 + i // 10)).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"subject": names, "soil": np.repeat(["sand", "clay"], 10)}).to_csv("soil.csv", index=False)
    options = ["--group", "subject", "--contrast", "soil.csv", "--lags", "2", "--jobs", "1", "--out", "out"]
    status, said, _ = run(*(f"{name}.csv" for name in names), *options)
    edges, own, checks, contrast = (
        pd.read_csv(f"out/{name}.csv") for name in ("edges", "subject_edges", "checks", "contrast")
    )
    assert status == 0
    assert edges[["cause", "effect", "lag"]].to_numpy().tolist() == [["rain", "river", 2]]
    assert own.query("cause == 'rain' and effect == 'river' and lag == 2").subject.tolist() == names
    # No lag crosses from one file to the next.
    assert checks.query("variable == 'river'").rows.tolist() == [98 + 5 * i for i in range(20)]
    assert contrast.query("differs").difference.tolist() == pytest.approx([-0.8], abs=0.15)
    # Every table is known as a result, so the next run replaces it.
    assert all(map(results_folder._is_result, (tmp_path / "out").iterdir()))
    assert "for sand and" in " ".join(said.split())
    assert not list((tmp_path / "out").glob(".*"))


def results_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def test_the_example_spares_a_file_of_its_name(run, tmp_path):
    (tmp_path / "house.csv").write_text("mine")
    assert "would replace house.csv" in run("--example", "--out", ".")[2]
    assert (tmp_path / "house.csv").read_text() == "mine"


def test_at_no_moment_does_the_folder_mix_two_runs(run, tmp_path, monkeypatch):
    river(1).to_csv("other.csv")
    run("river.csv", "--out", "out")
    (tmp_path / "out/edges.csv").chmod(0o600)
    first, seen, replace = results_in(tmp_path / "out"), [], os.replace

    def watched(*paths):
        replace(*paths)
        seen.append(results_in(tmp_path / "out"))

    monkeypatch.setattr(os, "replace", watched)
    assert run("other.csv", "--out", "out")[0] == 0
    second = results_in(tmp_path / "out")
    assert first.keys() == second.keys() and first["edges.csv"] != second["edges.csv"]
    assert all(now.items() <= first.items() or now.items() <= second.items() for now in seen)
    assert all(now in (first, second) for now in seen if "model.nc" in now)
    assert os.name != "posix" or (tmp_path / "out/edges.csv").stat().st_mode & 0o777 == 0o600


def test_a_table_that_is_open_in_excel_costs_neither_run(run, tmp_path, monkeypatch):
    run("river.csv", "--out", "out")
    first, replace = results_in(tmp_path / "out"), os.replace

    def locked(*paths):
        if tmp_path / "out/edges.csv" in paths:
            raise PermissionError(13, "The file is being used by another process", "edges.csv")
        replace(*paths)

    monkeypatch.setattr(os, "replace", locked)
    status, _, error = run("river.csv", "--out", "out", "--lags", "3")
    assert (status, "new-results-1" in error, results_in(tmp_path / "out")) == (2, True, first)
    assert results_in(tmp_path / "out/new-results-1").keys() == first.keys()
    assert cg.load("out/new-results-1/model.nc").settings.lags == 3


def test_only_an_earlier_runs_tables_are_cleared_away(run, tmp_path):
    run("river.csv", "--out", "out")
    shutil.copy("out/edges.csv", "out/strengths.csv")
    shutil.copy(os.path.join(os.path.dirname(__file__), "../stored/version-1/linear.nc"), "out/model.nc")
    (tmp_path / "out/terms.csv").write_text("mine")
    assert run("river.csv", "--out", "out")[0] == 0
    assert not (tmp_path / "out/strengths.csv").exists()
    assert (tmp_path / "out/terms.csv").read_text() == "mine"


def test_redirected_output_keeps_any_name(run, monkeypatch):
    river().rename(columns={"rain": "CO₂"}).to_csv("gas.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(kept := io.BytesIO(), "cp1252", write_through=True))
    assert main(["check", "gas.csv"]) == 0
    assert "CO₂" in kept.getvalue().decode()


def test_a_small_fit_does_without_the_slow_imports(run):
    slow = {
        "networkx",
        "xarray",
        "pyfive",
        "scipy.optimize",
        "scipy.stats",
        "causalgp.decision.study",
    }
    program = (
        "import sys; from causalgp.cli import main; main(['discover', 'river.csv']); print(*sys.modules)"
    )
    said = (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
        .stdout.decode()
        .split()
    )
    assert "causalgp.reporting.page" in said
    assert slow.intersection(said) == set()
