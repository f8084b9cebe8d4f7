"""Finds the table in an xlsx file."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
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


def read_workbook(path: Path, roles: Roles, sheet: str | None) -> Cells:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions that it skips
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            page, start, header = _choose_sheet(book.worksheets, roles, sheet)
            return pick_cells(
                header, islice(enumerate(_sheet_rows(page), 1), start + 1, None), roles
            )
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
        top = list(islice(_sheet_rows(page), HEADER_WITHIN)) or [[]]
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
        return number_as_text(value).zfill(0 if zeros.strip("0") else len(zeros))
    return "" if value is None else str(value).replace("_x000D_", "")  # how xlsx stores a CR
