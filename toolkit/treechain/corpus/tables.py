"""Reads the wanted columns of a table in any of our formats, as text and as they were typed."""

import csv
import gzip
import io
import json
import math
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treechain.corpus.columns import Roles
from treechain.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_ROWS = 5_000_000
_HEADER_WITHIN = 50  # rows
_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"

# Cells by role, and the number of each row as an editor or a spreadsheet shows it.
Cells = tuple[dict[str, Any], Sequence[int]]


def file_format(path: Path) -> str:
    """The extension that tells the format, under any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, roles: Roles, sheet: str | None, encoding: str | None) -> pd.DataFrame:
    """A column of trimmed text for each role found, indexed by row number, without empty rows."""
    match file_format(path):
        case ".csv" | ".tsv" | ".tab" | ".txt" | "":
            cells, numbers = _read_separated(read_text(path, encoding), roles)
        case ".jsonl" | ".ndjson" | ".json":
            cells, numbers = _read_json(read_text(path, encoding), roles)
        case ".parquet" | ".pq":
            cells, numbers = _read_parquet(path, roles)
        case ".xlsx" | ".xlsm":
            cells, numbers = _read_workbook(path, roles, sheet)
        case other:
            raise InputError(
                f"cannot read {other} files: save it as .csv, .tsv, .jsonl, .parquet or .xlsx"
            )
    table = pd.DataFrame({role: tidy(column) for role, column in cells.items()})
    table.index = pd.Index(np.array(numbers, np.int64))
    return table[table.ne("").any(axis=1)]


def tidy(cells: Any) -> "pd.Series[str]":
    """Cells as text, trimmed, with plain spaces for no-break ones and with accents composed."""
    if isinstance(cells, list | tuple):
        try:
            cells = pa.array(cells, pa.large_string())
        except (pa.ArrowException, UnicodeEncodeError):
            cells = pa.array([_as_text(cell) for cell in cells], pa.large_string())
    text = pc.utf8_trim_whitespace(cells.fill_null("")).to_pandas()
    foreign = ~text.str.isascii().to_numpy(bool)
    text[foreign] = text[foreign].str.normalize("NFC").str.replace("\xa0", " ")
    return pd.Series(text)


def _as_text(cell: object) -> str:
    text = cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else text.encode(errors="replace").decode()


def check_size(size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes: use a part of it")
    if rows > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows: use a part of it")


def read_text(path: Path, encoding: str | None) -> str:
    """A file's text, with \\n as every line end."""
    check_size(path.stat().st_size)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    pieces, size = [], 0
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            while piece := file.read(2**24):
                pieces.append(piece)
                check_size(size := size + len(piece))
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text: save it as UTF-8, or name its "
            "encoding with --encoding, such as cp1252 or utf-16 (in Python, encoding=)"
        ) from error
    except LookupError as error:
        raise InputError(f"there is no text encoding called {encoding!r}") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error})") from error
    return "".join(pieces).removeprefix("\ufeff")


def _read_separated(text: str, roles: Roles) -> Cells:
    if not text or text.isspace():
        raise InputError("the file is empty")
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    top = list(islice(lines, _HEADER_WITHIN))
    choices = []
    for separator in _SEPARATORS:
        split = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in top
        ]
        start = roles.header_row(split)
        choices.append((start, separator, split[start]))
    start, separator, header = max(
        choices, key=lambda choice: (roles.fit(choice[2]), len(choice[2]))
    )
    if len(header) == 1:
        separator = _NO_SEPARATOR

    def rows(quoting: Any) -> Iterator[tuple[int, list[str]]]:
        lines.seek(0)
        reader = csv.reader(
            islice(lines, start + 1, None),
            delimiter=separator,
            quoting=quoting,
            skipinitialspace=True,
            strict=True,
        )
        number = start + 2
        try:
            for row in reader:
                yield number, row
                number = start + 2 + reader.line_num
        except csv.Error as error:
            raise _QuoteError(f"row {number} has a stray or unclosed quote ({error})") from error

    try:
        return _pick(header, rows(csv.QUOTE_MINIMAL), roles, separator)
    except _QuoteError:
        if separator not in ("\t", _NO_SEPARATOR):
            raise
        return _pick(header, rows(csv.QUOTE_NONE), roles, separator)  # such files often quote none


class _QuoteError(InputError):
    pass


def _pick(
    header: Sequence[str], rows: Iterable[tuple[int, list[str]]], roles: Roles, separator: str = ""
) -> Cells:
    """The cells under each role's column. In a separated file, a row must match the header."""
    places = roles.assign(header)
    width = max(at for at, name in enumerate(header) if name.strip()) + 1
    needed = max(places[role] for role in roles.required) + 1
    cells: dict[str, list[str]] = {role: [] for role in places}
    appends = [(cells[role].append, at) for role, at in places.items()]
    numbers = []
    for number, row in islice(rows, MAX_ROWS + 1):
        if len(row) != width:
            if not "".join(row).strip():
                continue
            if separator and (len(row) < needed or "".join(row[len(header) :]).strip()):
                raise InputError(
                    f"row {number} has {len(row)} fields where the header has {width}: put quotes "
                    f"around a text that holds {separator!r} or a line break, and remove footers"
                )
            row += [""] * (width - len(row))
        numbers.append(number)
        for append, at in appends:
            append(row[at])
    check_size(rows=len(numbers))
    return cells, numbers


def _read_json(text: str, roles: Roles) -> Cells:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    is_array = text[:100].lstrip().startswith("[")
    lines = [text] if is_array else text.split("\n")
    check_size(rows=len(lines) - 1)
    records: dict[int, Any] = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                records[number] = decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"row {number + getattr(error, 'lineno', 1) - 1} is not a whole JSON object "
                f"({getattr(error, 'msg', 'nested too deeply')}): write one object on each line"
            ) from error
    if is_array:
        records = dict(enumerate(records[1], 1))
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"row {number} is not a JSON object: write one object on each line")
    if not records:
        raise InputError("the file is empty")
    keys = list(dict.fromkeys(chain.from_iterable(records.values())))
    cells = {
        role: [record.get(keys[at]) for record in records.values()]
        for role, at in roles.assign(keys).items()
    }
    return cells, list(records)


def _read_parquet(path: Path, roles: Roles) -> Cells:
    import pyarrow.parquet as pq

    check_size(path.stat().st_size)
    try:
        with pq.ParquetFile(path) as file:
            check_size(rows=file.metadata.num_rows)
            header = file.schema_arrow.names
            names = {role: header[at] for role, at in roles.assign(header).items()}
            table = file.read(list(set(names.values())))
        cells = {role: _column_as_text(table[name]) for role, name in names.items()}
    except pa.ArrowException as error:
        raise InputError(f"it is not a readable Parquet file ({error})") from error
    return cells, range(1, len(table) + 1)


def _column_as_text(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        return column.to_pylist()
    if pa.types.is_floating(column.type):  # whole numbers become floats beside a missing value
        return [_number_as_text(value) for value in column.to_pylist()]
    return column.cast(pa.large_string())


def _number_as_text(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return str(int(value)) if value % 1 == 0 else str(value)


def _read_workbook(path: Path, roles: Roles, sheet: str | None) -> Cells:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions that it skips
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            page, start, header = _choose_sheet(book.worksheets, roles, sheet)
            return _pick(header, islice(enumerate(_sheet_rows(page), 1), start + 1, None), roles)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise InputError(f"it is not a readable xlsx file ({error})") from error


def _choose_sheet(pages: list[Any], roles: Roles, name: str | None) -> tuple[Any, int, list[str]]:
    """The sheet that holds the table, the place of its header, and the header."""
    titles = ", ".join(repr(page.title) for page in pages)
    if name is not None:
        pages = [page for page in pages if page.title.casefold() == str(name).casefold()]
        if not pages:
            raise InputError(f"it has no sheet {name!r}, only {titles}")
    choices = []
    for page in pages:
        top = list(islice(_sheet_rows(page), _HEADER_WITHIN)) or [[]]
        start = roles.header_row(top)
        choices.append((page, start, top[start]))
    if sum(roles.fit(header)[0] for *_, header in choices) > 1:
        raise InputError(
            f"several of its sheets ({titles}) could hold the table: "
            "choose one with --sheet (in Python, sheet=)"
        )
    return max(choices, key=lambda choice: roles.fit(choice[2]))


def _sheet_rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # some writers store a wrong size, which would cut the table
    for row in page.iter_rows():
        yield [_as_shown(cell) for cell in row]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        zeros = cell.number_format  # the id 007 is the number 7 in the format 000
        return _number_as_text(value).zfill(0 if zeros.strip("0") else len(zeros))
    return "" if value is None else str(value).replace("_x000D_", "")  # how xlsx stores a CR
