"""Two things about a workbook that its reader passes over, and that would turn into gaps or zeros."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

_FORMULA = rb'<(?:\w+:)?c\b(?![^>]*t="str")[^>]*? r="([A-Z]+)(\d+)"[^>]*><(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?'
_NO_VALUE = rb"(?:<(?:\w+:)?v\s*/>|<(?:\w+:)?v></(?:\w+:)?v>)?</(?:\w+:)?c>"


def uncalculated_cells(path: Path, sheet: str) -> Iterator[tuple[int, int]]:
    """Their rows and columns, from 0. A library writes no value, or a zero and asks for a calculation."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as book:
        if "xl/workbook.xml" not in book.namelist():
            return
        about, links = book.read("xl/workbook.xml"), fromstring(book.read("xl/_rels/workbook.xml.rels"))
        own = next(
            each.attrib for each in fromstring(about).iterfind(".//{*}sheet") if each.get("name") == sheet
        )
        link = next(value for key, value in own.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        cells = book.read(target[1:] if target.startswith("/") else f"xl/{target}")
    value = rb"(?:<v>0</v></c>|" + _NO_VALUE + rb")" if b'fullCalcOnLoad="1"' in about else _NO_VALUE
    for letters, row in re.findall(_FORMULA + value, cells) if re.search(rb"[<:]f[ >]", cells) else ():
        yield int(row) - 1, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def merges_rows(path: Path) -> bool:
    """Of an OpenDocument file."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as book:
        content = book.read("content.xml") if "content.xml" in book.namelist() else b""
    return bool(re.search(rb'number-rows-spanned="(?!1")', content))
