import os

import openpyxl
import pandas as pd
import pytest

from causalgp import InputError, Lever

CLEAN = """trial,status,set: Temp,set: Solvent,measured: Yield,measured: Purity,time
1,done,30.5,water,41.25,0.8,2027-03-01
2,failed,50,none,,,2027-03-14
3,pending,70,ethanol,,,
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "Run log,,\n\n" + CLEAN.replace("\n", "\r\n,,,,,,\r\n"),
        CLEAN.upper().replace(": ", " "),
        CLEAN.replace("set: ", "").replace("measured: ", ""),
        CLEAN.replace("2027-03-01", "3/1/2027").replace("2027-03-14", "3/14/2027"),
        CLEAN.replace("2027-03-01", "01.03.2027").replace("2027-03-14", "14.03.2027"),
        CLEAN.replace("done", "pending").replace("failed,50,none,", ",50,none,Failed"),
        CLEAN.replace("none,,", "none,0,spilled").replace("ethanol,,", "ethanol,n/a,-"),
        CLEAN.replace("\n3,pending", "\n,"),
        CLEAN + "4,cancelled,too hot,,,,\n",
    ],
)
def test_sheets_as_people_save_them(new_lab, text):
    lab = new_lab()
    lab.sheet.write_text(CLEAN)
    expected = lab.study().records
    assert [trial.outcomes for trial in expected] == [{"Yield": 41.25, "Purity": 0.8}, {}, {}]
    assert expected[1].do == {"Temp": 50, "Solvent": "none"}
    lab.sheet.write_bytes(text.encode())
    assert lab.study().records == expected
    lab.correct(1)
    assert lab.study().records == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("41.25", "4l.25", "line 2: '4l.25'.*not a number"),
        ("41.25", "41,25", "line 2: 8 cells under 7 names"),
        ("30.5", "#DIV/0!", "line 2.*Give the value that was set"),
        ("41.25", "inf", "line 2.*infinite"),
        ("41.25,0.8", ",", "line 2 is done but has no measurement"),
        ("\n3,", "\n1,", "lines 2 and 4 are both trial 1"),
        ("\n3,", "\n2.5,", "line 4: trial numbers"),
        ("done", "dnoe", "line 2.*Did you mean 'done'"),
        ("measured: Yield", "measured: Yeild", "Did you mean 'Yield'"),
        ("measured: Yield", "Yield (%)", r"'Yield \(%\)' but none for 'Yield'"),
        ("measured: Purity", "yield", "mean the same"),
        ("measured: Purity", "measured: Temp", r"Temp both set \(30.5\) and measured \(0.8\)"),
        ("3,pending,70,ethanol,", ",,,,41.25", "line 4 has measurements but no settings"),
        ("2027-03-14", "03/04/2027", "line 3.*2027-04-03 or 2027-03-04"),
        ("2027-03-14", "Tuesday", "line 3.*neither a number nor a date"),
    ],
)
def test_a_bad_sheet_is_explained_and_left_alone(new_lab, old, new, message):
    lab = new_lab()
    lab.sheet.write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=message):
        lab.tell(3, {"Yield": 1})
    assert lab.sheet.read_text() == CLEAN.replace(old, new)


def test_the_users_layout_survives(new_lab):
    lab = new_lab()
    text = "Étude 7\nOperator;Yield;Temp;trial;Lot\nZoë;41,5;30;1;007\n;;50;2;1.10\nask about lot 8;;;;\n"
    lab.sheet.write_bytes(text.encode("cp1252"))
    lab.tell(2, {"Yield": 1.234}, note='cloudy; "odd"\nsmell')
    saved = pd.read_csv(lab.sheet, sep=";", skiprows=1, dtype=str, keep_default_na=False, encoding="cp1252")
    assert lab.sheet.read_text("cp1252").startswith("Étude 7;")
    assert list(saved["Operator"]) == ["Zoë", "", "ask about lot 8"]
    assert list(saved["Lot"]) == ["007", "1.10", ""]
    assert saved["notes"][1] == 'cloudy; "odd"\nsmell'
    assert saved["measured: Yield"][0] == "41,5"
    assert lab.results() == {1: 41.5, 2: 1.234}


def test_formulas_stay_text(new_lab):
    lab = new_lab(levers={"Solvent": Lever(choices=["=A1", "+salt"])})
    lab.add({"Solvent": "=A1"}, {"Yield": -2.5}, note="=1+1")
    lab.add({"Solvent": "+salt"}, {"Yield": 3})
    row = lab.rows()[0]
    assert (row["set: Solvent"], row["measured: Yield"], row["notes"]) == ("'=A1", "-2.5", "'=1+1")
    assert lab.study().records[0].do == {"Solvent": "=A1"}


def test_edits_take_effect_and_are_named(lab):
    lab.edit(0, {"measured: Yield": "45.1", "measured: Purity": ""})
    lab.edit(1, {"measured: Yield": "60", "set: Temp": "52"})
    first, second, _ = lab.study().records
    assert first.outcomes == {"Yield": 45.1}
    assert (second.status, second.do, second.outcomes) == ("done", {"Temp": 52}, {"Yield": 60})
    assert "Trial 1: 'measured: Yield' was 41.5 and is now 45.1." in lab.notices
    lab.fail(3)
    assert '"measured: Yield": 41.5' in (lab.path / "history.jsonl").read_text()


def test_saving_an_old_copy_loses_no_result(lab):
    old = lab.rows()
    lab.tell(2, {"Yield": 60}, do={"Temp": 52}, note="ran hot")
    lab.fail(3)
    lab.add({"Temp": 25}, {"Yield": 33})
    old[1]["measured: Purity"] = "0.9"
    lab.save([*old, {"set: Temp": "40", "measured: Yield": "50"}])
    assert lab.results() == {1: 41.5, 2: 60, 4: 33, 5: 50}
    assert len(lab.notices) == 3
    lab.correct(1)
    lab.save([*old, {"set: Temp": "40", "measured: Yield": "50"}])
    records = lab.study().records
    assert [trial.status for trial in records] == ["done", "done", "failed", "done", "done"]
    assert (records[1].do, records[1].outcomes) == ({"Temp": 52}, {"Yield": 60, "Purity": 0.9})


def test_a_deleted_sheet_comes_back(lab):
    lab.sheet.unlink()
    lab.tell(3, {"Yield": 70})
    assert lab.results() == {1: 41.5, 3: 70}


def test_withdrawn_trials_keep_their_numbers(lab):
    lab.ignore(1)
    lab.save(lab.rows()[1:2])
    assert lab.add({"Temp": 25}, {"Yield": 33}).id == 4
    assert [trial.id for trial in lab.study().records] == [2, 4]


@pytest.mark.parametrize("texts", [("4/3/2027", "4/5/2027 14:30"), ("46480", "46482.604166667")])
def test_history_tells_how_a_date_was_respelled(lab, texts):
    lab.correct(1, time="2027-04-03")
    lab.edit(0, {"time": texts[0]})
    lab.edit(1, {"time": texts[1]})
    times = [trial.time for trial in lab.study().records]
    assert times == [pd.Timestamp("2027-04-03"), pd.Timestamp("2027-04-05 14:30"), None]


def test_edits_in_a_workbook_are_not_overlooked(lab):
    openpyxl.Workbook().save(lab.path / "trials.xlsx")
    os.utime(lab.sheet, (0, 0))
    with pytest.raises(InputError, match=r"trials\.xlsx is newer"):
        lab.best()


def test_a_misspelt_choice_is_pointed_out(lab):
    lab.edit(0, {"set: Solvent": "watr"})
    lab.study()
    assert any("'watr' is not a choice" in notice for notice in lab.notices)
    with pytest.raises(InputError, match="Did you mean 'water'"):
        lab.add({"Solvent": "watr"}, {"Yield": 1})
