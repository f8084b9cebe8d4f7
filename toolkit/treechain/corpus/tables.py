"""Reads the wanted columns of a table in any of our formats, as text and as they were typed."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from treechain.corpus.cells import (
    HEADER_WITHIN,
    Cells,
    as_text,
    check_size,
    counted,
    number_as_text,
    pick_cells,
    read_text,
    tidy,
)
from treechain.corpus.columns import Roles
from treechain.corpus.workbook import read_workbook
from treechain.errors import InputError

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_AS_RECORDS = 'write one object on each line, or save it from pandas with orient="records"'
_QUOTED_ROW = re.compile(r'^"(?:[^"]++|"")*+"$', re.MULTILINE)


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
            cells, numbers = read_workbook(path, roles, sheet)
        case other:
            raise InputError(
                f"cannot read {other} files: save it as .csv, .tsv, .jsonl, .parquet or .xlsx"
            )
    table = pd.DataFrame({role: tidy(column) for role, column in cells.items()})
    table.index = pd.Index(np.array(numbers, np.int64))
    return table


def _read_separated(text: str, roles: Roles) -> Cells:
    if not text or text.isspace():
        raise InputError("the file is empty")
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    top = list(islice(lines, HEADER_WITHIN))
    choices = []
    for separator in _SEPARATORS:
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        ends, split = zip(*((reader.line_num, row) for row in reader), strict=True)
        at = roles.header_row(split)
        choices.append((ends[at], separator, split[at]))
    above, separator, header = max(choices, key=lambda one: (roles.fit(one[2]), len(one[2])))
    if len(header) == 1:
        separator = _NO_SEPARATOR

    def rows(quoting: Any) -> Iterator[tuple[int, list[str]]]:
        lines.seek(0)
        reader = csv.reader(
            islice(lines, above, None),
            delimiter=separator,
            quoting=quoting,
            skipinitialspace=len(header) > 1,
            strict=True,
        )
        number = above + 1
        try:
            for row in reader:
                extra_lines = above + reader.line_num - number
                tabs_of_rows = extra_lines * (len(header) - 1) if separator == "\t" else 0
                if tabs_of_rows and "".join(row).count("\t") == tabs_of_rows:
                    raise csv.Error("it swallows whole rows")
                yield number, row
                number += extra_lines + 1
        except csv.Error as error:
            raise _QuoteError(f"row {number} has a stray or unclosed quote ({error})") from error

    try:
        return pick_cells(header, rows(csv.QUOTE_MINIMAL), roles, separator)
    except _QuoteError:
        # Tab-separated files often quote nothing. So may one column, if no row shows otherwise.
        if separator != "\t" and (separator != _NO_SEPARATOR or _QUOTED_ROW.search(text)):
            raise
        return pick_cells(header, rows(csv.QUOTE_NONE), roles, separator)


class _QuoteError(InputError):
    pass


def _read_json(text: str, roles: Roles) -> Cells:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    is_array = text[:100].lstrip().startswith("[")
    lines = [text] if is_array else text.split("\n")
    check_size(rows=len(lines) - 1)
    records: dict[int, Any] = {}
    for number, line in enumerate(counted(lines), 1):
        try:
            if line.strip():
                records[number] = decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"row {number + getattr(error, 'lineno', 1) - 1} is not a whole JSON object "
                f"({getattr(error, 'msg', 'nested too deeply')}): {_AS_RECORDS}"
            ) from error
    if is_array:
        records = dict(enumerate(records[1], 1))
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"row {number} is not a JSON object: {_AS_RECORDS}")
    records = {number: record for number, record in records.items() if not _is_empty_row(record)}
    if not records:
        raise InputError("the file is empty")
    first = next(iter(records.values())).values()
    if len(records) == 1 and not is_array and all(isinstance(v, dict | list) for v in first):
        raise InputError(f"it holds a whole table in one JSON object: {_AS_RECORDS}")
    keys = list(dict.fromkeys(chain.from_iterable(records.values())))
    cells = {
        role: [record.get(keys[at]) for record in records.values()]
        for role, at in roles.assign(keys).items()
    }
    return cells, list(records)


def _is_empty_row(record: dict[str, Any]) -> bool:
    """A lone blank field is an empty text, which keeps its place beside the user's vectors."""
    return len(record) != 1 and not any(record.values())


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
    is_null = [column.is_null().to_numpy() for column in table.columns]
    filled = np.flatnonzero(~np.all(is_null, axis=0) | (len(is_null) == 1))
    return {role: column.take(filled) for role, column in cells.items()}, (filled + 1).tolist()


def _column_as_text(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        column = pa.array(map(as_text, column.to_pylist()))
    elif pa.types.is_floating(column.type):  # whole numbers become floats beside a missing value
        column = pa.array(map(number_as_text, column.to_pylist()))
    return column.cast(pa.large_string())
