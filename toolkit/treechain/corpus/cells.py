"""What the readers of all formats share: limits, decoding, and cells as tidy text."""

import gzip
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treechain.corpus.columns import Roles
from treechain.errors import InputError
from treechain.progress import progress

MAX_BYTES = 2 * 2**30
MAX_ROWS = 5_000_000
HEADER_WITHIN = 50  # rows

Row = TypeVar("Row")
# Cells by role, and the number of each row as an editor or a spreadsheet shows it.
Cells = tuple[dict[str, Any], Sequence[int]]


def tidy(cells: Any) -> "pd.Series[str]":
    """Cells as text, trimmed, with plain spaces for no-break ones and with accents composed."""
    if isinstance(cells, list | tuple):
        try:
            cells = pa.array(cells, pa.large_string())
        except (pa.ArrowException, UnicodeEncodeError):
            cells = pa.array([as_text(cell) for cell in cells], pa.large_string())
    text = pc.utf8_trim_whitespace(cells.fill_null("")).to_pandas()
    foreign = ~text.str.isascii().to_numpy(bool)
    text[foreign] = text[foreign].str.normalize("NFC").str.replace("\xa0", " ")
    return pd.Series(text)


def as_text(cell: object) -> str:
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


def number_as_text(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return str(int(value)) if value % 1 == 0 else str(value)


def pick_cells(
    header: Sequence[str], rows: Iterable[tuple[int, list[str]]], roles: Roles, separator: str = ""
) -> Cells:
    """The cells under each role's column. In a separated file, a row must match the header."""
    places = roles.assign(header)
    width = max(at for at, name in enumerate(header) if name.strip()) + 1
    needed = max(places[role] for role in roles.required) + 1
    cells: dict[str, list[str]] = {role: [] for role in places}
    appends = [(cells[role].append, at) for role, at in places.items()]
    numbers = []
    for number, row in counted(rows):
        # A single column writes an empty text as "", and an empty row as nothing.
        if not "".join(row).strip() and not (separator and len(header) == 1 and row == [""]):
            continue
        if len(row) != width:
            if separator and (len(row) < needed or "".join(row[len(header) :]).strip()):
                raise InputError(
                    f"row {number} has {len(row)} fields where the header has {width}: put quotes "
                    f"around a text that holds {separator!r} or a line break, and remove footers"
                )
            row += [""] * (width - len(row))
        numbers.append(number)
        for append, at in appends:
            append(row[at])
        if len(numbers) > MAX_ROWS:
            break
    check_size(rows=len(numbers))
    return cells, numbers


def counted(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, with progress shown."""
    with progress(0, "reading", "row") as bar:
        for row in rows:
            yield row
            bar.update()
