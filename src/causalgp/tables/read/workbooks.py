"""The table in a workbook, as text."""

import io
from datetime import date, datetime, time, timedelta

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from causalgp.errors import InputError, unknown_name
from causalgp.tables.limits import check_size
from causalgp.tables.read.numbers import readings


def sheet_cells(raw: bytes, name: str, sheet: str | None) -> tuple[list[list[str]], int, str]:
    """The cells of the named sheet or of the one with a table, its first line, and its name."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown_name(sheet, book.sheet_names, f"the sheets of {name}")
            shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            names = [sheet] if sheet else shown or book.sheet_names
            chosen = _table([book.get_sheet_by_name(each, load_merged_cells=False) for each in names], name)
            check_size(chosen.height - 1, chosen.width, name)
            rows = chosen.to_python()
    except CalamineError as error:
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again.") from None
    clocks = [time in set(map(type, column)) for column in zip(*rows)]
    first = chosen.start[0] + 1 if chosen.start else 1
    return [list(map(_cell_text, row, clocks)) for row in rows], first, chosen.name


def _table(sheets: list[CalamineSheet], name: str) -> CalamineSheet:
    """Cover sheets and notes have few rows of values; two real tables are for the user to choose between."""
    if len(sheets) == 1:
        return sheets[0]
    sizes = {each.name: _rows_of_values(each) if each.height else 0 for each in sheets}
    tables = [each.name for each in sheets if each.width > 1 and sizes[each.name] > max(sizes.values()) / 2]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on the sheets {', '.join(map(repr, tables))}. "
            "Name the one to read (sheet=, --sheet)."
        )
    return max(sheets, key=lambda each: (sizes[each.name], each.height))


def _rows_of_values(sheet: CalamineSheet) -> int:
    return sum(
        any(not isinstance(cell, str) or readings(cell)[0] for cell in row if cell != "")
        for row in sheet.iter_rows()
        if row.count("") < len(row)
    )


def _cell_text(value: object, clock: bool) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.2340 can't be thousands
    if clock and isinstance(value, date) and value.year == 1900:  # a time of day that ran past 24 hours
        value = datetime.fromisoformat(value.isoformat()) - datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        hours, rest = divmod(value, timedelta(hours=1))
        return f"{hours}{str(rest)[1:]}"
    return str(value).strip()
