"""Finds the table in an xlsx file."""

import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from treechain.corpus.cells import (
    HEADER_WITHIN,
    Cells,
    check_size,
    number_as_text,
    pick_cells,
)
from treechain.corpus.columns import Roles
from treechain.errors import InputError

Book = Callable[..., Any]  # opens the workbook with its formulas, or with their saved values


def read_workbook(path: Path, roles: Roles, sheet: str | None) -> Cells:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
        # openpyxl warns about the styles and extensions that it skips.
        with warnings.catch_warnings(action="ignore"), ExitStack() as books:

            @cache
            def book(*, data_only: bool) -> Any:
                opened = openpyxl.load_workbook(path, read_only=True, data_only=data_only)
                for page in opened.worksheets:
                    page.reset_dimensions()  # some writers store a wrong size, which cuts the table
                return books.enter_context(closing(opened))

            name, start, header = _choose_sheet(book, roles, sheet)
            rows = islice(enumerate(_sheet_rows(book, name), 1), start + 1, None)
            return pick_cells(header, rows, roles)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"it is not a readable xlsx file ({reason})") from error


def _choose_sheet(book: Book, roles: Roles, wanted: str | None) -> tuple[str, int, list[str]]:
    """The sheet that holds the table, the place of its header, and the header."""
    names = [page.title for page in book(data_only=False).worksheets]
    if not names:
        raise InputError("it has no sheet of cells")
    titles = ", ".join(map(repr, names))
    if wanted is not None:
        names = [name for name in names if name.casefold() == str(wanted).casefold()]
        if not names:
            raise InputError(f"it has no sheet {wanted!r}, only {titles}")
    choices = []
    for name in names:
        top = list(islice(_sheet_rows(book, name), HEADER_WITHIN)) or [[]]
        start = roles.header_row(top)
        choices.append((name, start, top[start]))
    if sum(roles.fit(header)[0] for *_, header in choices) > 1:
        raise InputError(
            f"several of its sheets ({titles}) could hold the table: "
            "choose one with --sheet (in Python, sheet=)"
        )
    return max(choices, key=lambda choice: roles.fit(choice[2]))


def _sheet_rows(book: Book, name: str) -> Iterator[list[str]]:
    """A formula gives its saved value. With none saved, it is a text that began with "="."""
    saved_rows = None
    for number, row in enumerate(book(data_only=False)[name].iter_rows(), 1):
        if saved_rows is None and any(cell.data_type == "f" for cell in row):
            saved_rows = book(data_only=True)[name].iter_rows(min_row=number)
        saved = row if saved_rows is None else next(saved_rows)
        yield [
            _as_shown(typed if cell.value is None and cell.data_type == "n" else cell)
            for typed, cell in zip(row, saved, strict=True)
        ]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        zeros = cell.number_format  # the id 007 is the number 7 in the format 000
        return number_as_text(value).zfill(0 if zeros.strip("0") else len(zeros))
    if isinstance(value, datetime) and "h" not in cell.number_format.lower():
        return str(value).removesuffix(" 00:00:00")  # a bare date
    return "" if value is None else str(value).replace("_x000D_", "")  # how xlsx stores a CR
