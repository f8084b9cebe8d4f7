"""Keeps users' text literal in spreadsheets and in Markdown."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
# An underscore between two letters or digits opens no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>&$|~#]|(?<![^\W_])_|_(?![^\W_])")


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell


def spreadsheet_csv(frame: "pd.DataFrame") -> str:
    """The frame as CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    safe = frame.apply(lambda cells: cells.map(_defuse) if cells.dtype.kind == "O" else cells)
    # With CRLF as the terminator, the writer also quotes a cell that holds a lone CR.
    return str(safe.rename(columns=_defuse).to_csv(index=False, lineterminator="\r\n"))


def markdown_text(text: object) -> str:
    """One line of Markdown that shows `text` as it is: no tag, link, emphasis or formula."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))
