"""Which reader a file needs."""

from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name

from doselab.models.errors import InputError, lacks_room
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.unpacking import unpacked

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_R_FILES = (".rds", ".rda", ".rdata")
_READERS = {
    **dict.fromkeys((".parquet", ".pq"), "arrow:read_parquet"),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), "arrow:read_feather"),
    **dict.fromkeys(_WORKBOOKS, "excel:read_excel"),
    **dict.fromkeys((".sav", ".zsav"), "spss_sas:read_spss"),
    **dict.fromkeys(_R_FILES, "r_data:read_r"),
    ".sas7bdat": "spss_sas:read_sas",
    ".xpt": "spss_sas:read_transport",
    ".dta": "stata:read_stata",
}
_FOREIGN = (".json", ".jsonl", ".pkl", ".h5", ".tar", ".por", ".arrows")


def read_file(path: Path, request: ReadRequest) -> Table:
    if not path.exists():
        neighbours = sorted(other.name for other in path.parent.glob(f"*{path.suffix}") if other.is_file())
        raise InputError(f"There is no file at {str(path)!r}.{_nearest(path.name, neighbours)}")
    try:
        with unpacked(path, _is_text) as (plain, name):
            return _read_plain(plain, name, request)
    except InputError as error:
        raise error.within(path.name) from None
    except OSError as error:
        if lacks_room(error):  # to unpack it
            raise
        raise InputError(f"{path.name} cannot be read: {error}") from None


def _is_text(name: str) -> bool:
    return Path(name).suffix.lower() not in (*_READERS, *_FOREIGN)


def _nearest(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, n=1))


def _read_plain(path: Path, name: str, request: ReadRequest) -> Table:
    suffix = ".parquet" if path.is_dir() else Path(name).suffix.lower()
    if suffix in _FOREIGN:
        raise InputError(f"A {suffix} file cannot be read. Export it as CSV or Parquet.")
    if request.sheet is not None and suffix not in (*_WORKBOOKS, *_R_FILES):
        raise InputError("Only a workbook has sheets. Leave the sheet out.")
    if not path.is_file() and not path.is_dir():
        raise InputError("A pipe cannot be read twice, and the reader must. Save the table to a file.")
    reader = resolve_name(f"{__package__}.{_READERS.get(suffix, 'delimited:read_delimited')}")
    table: Table = reader(path, request)
    return table
