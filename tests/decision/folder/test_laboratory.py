"""Results, encodings and dates as laboratories write them, and the options of a folder without a graph."""

import os

import pandas as pd
import pytest

from causalgp import InputError, Lever

HEAD = "trial,set: Temp,measured: Yield,time,notes\n"


@pytest.fixture
def plain(new_lab):
    def create(text=None, encoding=None, **options):
        lab = new_lab(graph=None, **{"levers": {"Temp": Lever(20, 80)}} | options)
        if text is not None:
            lab.sheet.write_bytes(text.encode(encoding or "utf-8"))
        return lab

    return create


@pytest.mark.parametrize(
    ("text", "free", "bounded"),
    [
        ("12%", 12, 12),
        ("<5", 2.5, 3),
        ("≤ 5 %", 2.5, 3),
        (">98", 98, 99),
        ("~40", 40, 40),
        ("n.d.", 0, 1),
        ("Trace", 0, 1),
    ],
)
def test_written_results_count_as_numbers_and_keep_their_text(new_lab, text, free, bounded):
    for name, bounds, value in (("a", None, free), ("b", {"Yield": (1, 100)}, bounded)):
        lab = new_lab(name, bounds=bounds)
        lab.add({"Temp": 30}, {"Yield": text})
        lab.save([*lab.rows(), {"set: Temp": "40", "measured: Yield": text}])
        lab.add({"Temp": 50}, {"yield": 20})
        assert lab.results() == {1: value, 2: value, 3: 20}
        lab.sheet.unlink()
        lab.correct(3)
        assert [row["measured: Yield"] for row in lab.rows()] == [text, text, "20"]
        assert (f"Yield {text} counts as {value}." in lab.notices) == (text != "12%")


def test_nd_never_makes_a_run_look_good_unasked(new_lab):
    targets = {"target": {"Yield": "maximize", "Purity": "minimize"}, "goal": None}
    with pytest.raises(InputError, match="'not detected' or 'not determined'"):
        new_lab(**targets).add({"Temp": 30}, {"Yield": 5, "Purity": "n.d."})
    for key, outcomes in (("undetected", {"Purity": 0, "Yield": 5}), ("undetermined", {"Yield": 5})):
        lab = new_lab(key, **targets, **{key: ["Purity"]})
        lab.save([{"set: Temp": "30", "measured: Yield": "5", "measured: Purity": "ND"}])
        assert lab.correct(1).outcomes == outcomes
        assert lab.rows()[0]["measured: Purity"] == "ND"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("12%", "0.4"), r"0\.4% or 40%"),
        (("-3", "trace"), "line 3.*give Yield bounds"),
        (("50", "quant."), "line 3.*give Yield bounds"),
        (("50", "<five"), "line 3.*not a number"),
    ],
)
def test_results_that_have_no_one_number(plain, cells, message):
    with pytest.raises(InputError, match=message):
        plain(HEAD + "1,30,{},,\n2,40,{},,\n".format(*cells)).study()


def test_words_such_as_trace_stay_names_among_names(new_lab):
    lab = new_lab()
    lab.add({"Temp": 30}, {"Yield": 5, "Purity": "trace"})
    lab.add({"Temp": 40}, {"Yield": 6, "Purity": "high"})
    assert [trial.outcomes["Purity"] for trial in lab.study().records] == ["trace", "high"]


def test_a_result_outside_its_bounds_is_refused(plain):
    with pytest.raises(InputError, match="1250 is outside its bounds"):
        plain(bounds={"Yield": (0, 100)}).add({"Temp": 30}, {"Yield": 1250})


def test_cells_are_written_back_as_they_were(plain):
    lines = [
        "trial;status;set: Temp;measured: Yield;time",
        "1;OK;30,0 °C;41,50;14.03.2027",
        "2;running;35 °C;n/a;",
    ]
    lab = plain("\n".join(lines))
    lab.add({"Temp": 42.5}, {"Yield": "<0.5"})
    written = lab.sheet.read_text("utf-8-sig").splitlines()
    assert all(new.startswith(old) for new, old in zip(written, lines))
    assert written[3].startswith("3;done;42,5 °C;<0,5;")
    assert lab.results() == {1: 41.5, 3: 0.25}


def test_a_sheet_of_unknown_encoding_keeps_its_bytes(plain):
    lab = plain(HEAD + "1,30,5,,мутный\n", "cp1251")
    lab.ask()
    assert "мутный" in lab.sheet.read_text("cp1251")
    assert "Windows-1252" in lab.notices[0]
    before = lab.sheet.read_bytes()
    with pytest.raises(InputError, match="Nothing was changed"):
        lab.tell(2, {"Yield": 6}, note="жёлтый")
    assert lab.sheet.read_bytes() == before


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "вода"), ("cp932", "水溶液")])
def test_a_declared_encoding_is_used_until_it_will_not_do(new_lab, encoding, word):
    lab = new_lab(levers={"Solvent": Lever(choices=[word, "oil"])}, encoding=encoding)
    lab.add({"Solvent": word}, {"Yield": 5}, note=word)
    lab.sheet.write_bytes(lab.sheet.read_text("utf-8-sig").encode(encoding))
    lab.add({"Solvent": word}, {"Yield": 6})
    assert lab.sheet.read_text(encoding).count(word) == 3
    lab.correct(2, note="CO₂")
    assert lab.rows()[0]["notes"] == word
    assert [trial.do for trial in lab.study().records] == [{"Solvent": word}] * 2
    assert not lab.notices


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        (("46480", "46482.5"), ("2027-04-03", "2027-04-05 12:00")),
        (("2027-04-03", "46482"), ("2027-04-03", "2027-04-05")),
        (("3", "46482"), (3, 46482)),
        (("1", "2"), (1, 2)),
    ],
)
def test_a_spreadsheets_counts_of_days_are_dates(plain, cells, times):
    lab = plain(HEAD + "1,30,5,{},\n2,40,6,{},\n".format(*cells))
    for _ in range(2):
        assert [t.time for t in lab.study().records] == [
            pd.Timestamp(t) if isinstance(t, str) else t for t in times
        ]
        lab.correct(1)


def test_a_trial_is_saved_though_the_folder_cannot_be_flushed(plain, monkeypatch):
    lab, flush = plain(), os.fsync

    def refuse_folders(descriptor):
        if os.path.isdir(descriptor):
            raise OSError(22, "Invalid argument")
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", refuse_folders)
    lab.add({"Temp": 30}, {"Yield": 5})
    assert (lab.results(), lab.notices) == ({1: 5}, [])


def test_a_sheet_has_no_unused_columns_and_deleted_ones_stay_away(plain):
    lab = plain(context=["Damp"])
    lab.ask(context={"Damp": "40%"})
    assert ",".join(lab.rows()[0]) == "trial,status,context: Damp,set: Temp,measured: Yield,cost,reason,notes"
    lab.save([{key: text for key, text in lab.rows()[0].items() if key != "notes"}])
    assert lab.tell(1, {"Yield": 5}).context == {"Damp": 40}
    assert lab.replicate(1, {"Yield": 6, "Damp": 45}).context == {"Damp": 45}
    assert "notes" not in lab.rows()[0]
    assert lab.best(context={"Damp": "41,5"}).context == {"Damp": 41.5}
    with pytest.raises(InputError, match="--context Damp="):
        lab.ask()


def test_candidates_give_the_levers_and_may_grow(new_lab, tmp_path):
    (tmp_path / "plate.csv").write_text("Base;Dose;yield\nnone;0,5;\nKOH;0,5;\nKOH;1,5;\n")
    lab = new_lab(graph=None, levers=None, candidates=tmp_path / "plate.csv", forbid="Base=KOH and Dose>1")
    assert {tuple(trial.do.values()) for trial in lab.ask(3)} == {("none", 0.5), ("KOH", 0.5)}
    with (lab.path / "candidates.csv").open("a") as file:
        file.write("NaH;2;\n")
    assert lab.ask().do == {"Base": "NaH", "Dose": 2}
