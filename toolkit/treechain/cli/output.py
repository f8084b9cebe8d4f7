"""How commands print a table."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from treechain.escape import spreadsheet_csv
from treechain.readable import whole_sizes

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the table.")]


def print_table(frame: "pd.DataFrame", format: Format) -> None:
    """Print the frame's columns, without its index, on stdout."""
    if format == Format.csv:
        sys.stdout.write(spreadsheet_csv(frame))
    elif format == Format.json:
        print(frame.to_json(orient="records", date_format="iso", force_ascii=False))
    elif frame.empty:
        print(*frame.columns, sep="  ")
    else:
        rounded = frame.round(dict.fromkeys(frame.select_dtypes("float"), 3))
        print(rounded.to_string(index=False, formatters=whole_sizes(frame)))
