"""`treechain report`."""

import html
import json
import signal
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import typer

from treechain.cli import options
from treechain.errors import InputError


def report(
    corpus: Annotated[
        str | None,
        typer.Argument(help="A file or folder of texts, or food, icd10 or hpo.", metavar="CORPUS"),
    ] = None,
    events: Annotated[
        str | None, typer.Option(metavar="FILE", help="An event log, or hpo.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where to write. Default: a new treechain-report."
        ),
    ] = None,
    max_leaf_items: options.LeafBudgetsOption = None,
    budget: options.BudgetOption = None,
    spill_tolerance: options.SpillToleranceOption = None,
    orders: options.OrdersOption = None,
    id_length: options.IdLengthOption = None,
    page_size: options.PageSizeOption = None,
    other: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Any other parameter of the notebooks. Repeatable."
        ),
    ] = None,
    limit: options.LimitOption = None,
    vectors: options.VectorsOption = None,
    model: options.ModelOption = None,
    precision: options.PrecisionOption = options.Precision.exact,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    sheet: options.SheetOption = None,
    encoding: options.EncodingOption = None,
    events_date_order: Annotated[
        options.DateOrder | None, typer.Option(help="--date-order for the event log.")
    ] = None,
    events_sheet: Annotated[str | None, typer.Option(help="--sheet for the event log.")] = None,
    events_encoding: Annotated[
        str | None, typer.Option(help="--encoding for the event log.")
    ] = None,
) -> None:
    """Write an HTML report on a corpus, an event log, or both.

    A corpus gets a recommended max_leaf_items. An event log gets its chain lengths and the skip
    pointer's break-even. With neither, the corpus is 10,000 food names.

    Example: treechain report notes.csv --events corrections.csv -o report
    """
    from treechain.report.user_report import write_report

    settings = {
        "max_leaf_items": options.leaf_budgets(max_leaf_items),
        "budget": budget,
        "spill_tolerance": spill_tolerance,
        "orders": orders,
        "id_length": id_length,
        "page_size": page_size,
        "limit": limit,
        "vectors": vectors,
        "model": model,
        "precision": None if precision == options.Precision.exact else precision.value,
    }
    reading = options.reading_options(column, date_order, sheet, encoding)
    of_log = options.reading_options(None, events_date_order, events_sheet, events_encoding)
    if of_log and events is None:
        raise InputError("--events-date-order, --events-sheet and --events-encoding need --events")
    settings |= dict(map(_parameter, other or []))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cleans up
    page, findings = write_report(corpus, events, output, reading, of_log, settings)
    for finding in findings:
        plain = html.unescape(finding.replace("**", "").replace("`", ""))
        for paragraph in plain.split("\n\n"):
            print(fill(paragraph, 100), end="\n\n")
    print(f"Report: {page}")


def _parameter(pair: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON or else plain text."""
    name, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in keeper=client, not {pair!r}")
    try:
        return name.replace("-", "_"), json.loads(value, parse_constant=str)
    except ValueError:
        return name.replace("-", "_"), value
