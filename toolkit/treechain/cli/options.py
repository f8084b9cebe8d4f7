"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from treechain.errors import InputError


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


class Precision(StrEnum):
    exact = "exact"
    fast = "fast"


ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name a column, as in text=Body or time=Filed. Repeat for each role.",
    ),
]
DateOrderOption = Annotated[
    DateOrder | None,
    typer.Option("--date-order", help="The order of day, month and year in 03/04/2026."),
]
SheetOption = Annotated[str | None, typer.Option("--sheet", help="The sheet of an xlsx file.")]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="The encoding of a text file that is not UTF-8.")
]
LimitOption = Annotated[
    int | None, typer.Option("--limit", help="Use a repeatable sample of this many texts.")
]
VectorsOption = Annotated[
    str | None,
    typer.Option("--vectors", metavar="FILE", help="Your own vectors (.npy), a row for each text."),
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", help="A sentence-transformers model: its name or its folder."),
]
PrecisionOption = Annotated[
    Precision,
    typer.Option("--precision", help="exact repeats on any machine; fast uses a GPU or bfloat16."),
]
LeafBudgetsOption = Annotated[
    list[str] | None,
    typer.Option("--max-leaf-items", metavar="N,N", help="The leaf budgets to try: 32,64,128."),
]
BudgetOption = Annotated[
    int | None, typer.Option("--budget", help="The largest response a client accepts, in bytes.")
]
SpillToleranceOption = Annotated[
    float | None,
    typer.Option("--spill-tolerance", help="The share of members allowed in leaves that spill."),
]
OrdersOption = Annotated[
    int | None, typer.Option("--orders", help="How many insertion orders to average over.")
]
IdLengthOption = Annotated[
    int | None, typer.Option("--id-length", help="The length of an id in a response row.")
]
PageSizeOption = Annotated[
    int | None, typer.Option("--page-size", help="The most leaves on one page of a chain.")
]


def leaf_budgets(given: list[str] | None) -> list[int] | None:
    """--max-leaf-items, given once with commas or once for each number."""
    try:
        return [int(number) for text in given or [] for number in text.split(",")] or None
    except ValueError:
        raise InputError("--max-leaf-items takes whole numbers, as in 32,64,128") from None


def reading_options(
    column: list[str] | None, date_order: DateOrder | None, sheet: str | None, encoding: str | None
) -> dict[str, Any]:
    """The options that were given, as keywords for the readers."""
    columns = {}
    for pair in column or []:
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, as in text=Body, not {pair!r}")
        columns[role.strip().lower()] = name
    options = {
        "columns": columns,
        "date_order": date_order and date_order.value,
        "sheet": sheet,
        "encoding": encoding,
    }
    return {name: value for name, value in options.items() if value}
