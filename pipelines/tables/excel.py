"""Workbooks: the sheet that holds the named columns."""

from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from doselab.models.errors import InputError, unknown
from doselab.pipelines.tables.grid import HEAD_ROWS, filled, find_header, header_of, read_rows
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.workbook_xml import merges_rows, uncalculated_cells


def read_excel(path: Path, request: ReadRequest) -> Table:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _choose_sheet(book, request)
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read: {error}. Save the table alone, or as CSV.") from None
    # As text, #DIV/0! is refused by name. Left to the library it would be an empty cell.
    rows = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in cells]
    if not any(map(filled, rows)):
        raise InputError(f"The sheet {sheet.name!r} is empty.")
    for (top, column), (bottom, _) in (merged := _merged_ranges(sheet)) or ():
        # A cell merged down several rows shows its value in all of them, and stores it in the first.
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    at, _ = find_header(rows[:HEAD_ROWS], request)
    used = request.positions(header := header_of(rows[at]))
    for line, column in uncalculated_cells(path, sheet.name):
        if line > at and column in used:
            raise InputError(
                f"{header.names[column]!r} holds a formula in row {line + 1} that was never calculated. "
                "Open the workbook in a spreadsheet program, and save it."
            )
    table = read_rows(rows[at], enumerate(rows[at + 1 :], at + 2), request)
    if merged is None and (table.frame == "").any(axis=None) and merges_rows(path):
        raise InputError("It has cells merged down several rows, which an .ods file hides. Save it as .xlsx.")
    return table


def _merged_ranges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]] | None:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        return None


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(book: CalamineWorkbook, request: ReadRequest) -> CalamineSheet:
    if request.sheet is not None:
        if request.sheet not in book.sheet_names:
            raise unknown("sheet", request.sheet, book.sheet_names)
        return _load(book, request.sheet)
    merits = {}
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = _load(book, about.name)
            head = sheet.to_python(nrows=HEAD_ROWS)
            if head:
                merits[sheet] = find_header(head, request)[1]
    if not merits:
        raise InputError("The workbook is empty.")
    best = [sheet for sheet, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and (merits[best[0]] or not request.columns):
        names = ", ".join(repr(sheet.name) for sheet in best)
        raise InputError(f"The sheets {names} all hold the columns asked for. Choose one with --sheet.")
    return max(best, key=lambda sheet: sheet.height)
