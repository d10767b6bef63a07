import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalgp.errors import InputError
from causalgp.tables import limits
from causalgp.tables.read import contents
from causalgp.tables.read.cells import read_cells
from causalgp.tables.write import write_csv


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,5", "2", "1,234"], [1.5, 2, 1.234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "1\u202f000", "12'000"], [1234.5, 1000, 12000]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["\u22123", "(4.5)", "6-", "+1e-2"], [-3, -4.5, -6, 0.01]),
        (["12.5 kg", "3kg"], [12.5, 3]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["1", "NA", "#N/A", "-", "", "null"], [1] + [np.nan] * 5),
    ],
)
def test_numbers_as_people_write_them(save, texts, values):
    cells = read_cells(save("id;x\n" + "".join(f"{at};{text}\n" for at, text in enumerate(texts))))
    np.testing.assert_array_equal(cells.numbers("x"), values)


def test_an_ambiguous_number_names_its_line_and_the_option(save):
    path = save("id;x\n1;12\n2;1.234\n")
    with pytest.raises(InputError, match=r"line 3: '1.234'.*1.234 or 1234.*--decimal"):
        read_cells(path).numbers("x")
    assert list(read_cells(path, decimal=",").numbers("x")) == [12, 1234]


@pytest.mark.parametrize("text", ["1_0", "12 g", "<0.5", "1.2.3"])
def test_other_text_is_no_number(save, text):
    with pytest.raises(InputError, match="line 4"):
        read_cells(save(f"id,x\n1,1.5\n2,2.5\n3,{text}\n")).numbers("x")


def test_expected_names_find_the_header_and_every_row_is_kept(save):
    cells = read_cells(save('My study\n\nTrial;note\n;odd\n\n2;"a\nb";extra\n3\n'), expect=["trial"])
    assert (cells.separator, cells.header, list(cells.frame.index)) == (";", 3, [4, 6, 8])
    assert cells.frame.to_numpy().tolist() == [["", "odd", ""], ["2", "a\nb", "extra"], ["3", "", ""]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,a\n1,2,3\n", "two columns named 'a'"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quote"),
        ("a,b\n5,2\n3,4,5\n6,7\n", "line 3: 3 cells under 2 names"),
    ],
)
def test_broken_files(save, text, message):
    with pytest.raises(InputError, match=message):
        read_cells(save(text))


def test_limits(save, monkeypatch):
    with pytest.raises(InputError, match="501 columns; the limit is 500"):
        read_cells(save("1," * 500 + "1\n"))
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="6 rows"):
        read_cells(save("x\n" + "1\n" * 6))
    monkeypatch.setattr(contents, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="over the limit"):
        read_cells(save("x\n1\n2\n3\n"))


def test_formulas_are_written_as_text(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-1.5", "-x"], "b": [-1.0, None, 2, 3]}), tmp_path / "t.csv")
    expected = "\ufeff'=a,b\r\n'=1+1,-1.0\r\n'@x,\r\n-1.5,2.0\r\n'-x,3.0\r\n"
    assert (tmp_path / "t.csv").read_bytes().decode() == expected


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(
            st.text("=+-@'\",;\n\t aé1.").map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False) | st.just(1.234),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_what_is_written_is_read_back(tmp_path_factory, records, dialect):
    path, frame = tmp_path_factory.getbasetemp() / "round.csv", pd.DataFrame(records, columns=["=note", "x"])
    write_csv(frame, path, separator=dialect[0], decimal=dialect[1])
    cells = read_cells(path, expect=["x"])
    assert list(cells.frame["=note"]) == list(frame["=note"])
    assert list(cells.numbers("x")) == list(frame.x)
