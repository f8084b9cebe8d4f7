"""The commands of the graph: break-even, audit and serve."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import typer

from treechain.cli.options import (
    ColumnOption,
    DateOrderOption,
    EncodingOption,
    SheetOption,
    reading_options,
)
from treechain.cli.output import Format, FormatOption, print_table
from treechain.graph.paging import PAGE_SIZE, Paging
from treechain.graph.response import Budget


class Keeper(StrEnum):
    server = "server"
    client = "client"


class Reads(StrEnum):
    during = "during"
    after = "after"


class Measure(StrEnum):
    calls = "calls"
    rounds = "rounds"
    bytes = "bytes"


_SHOWN = 20

GraphArgument = Annotated[Path, typer.Argument(metavar="GRAPH", help="A graph file.")]
PageSizeOption = Annotated[
    int | None, typer.Option(help="Leaves on a page. Default: the file's own, or 35.")
]
BudgetOption = Annotated[
    int | None, typer.Option(help="Bytes in a response. Default: the file's own, or 40000.")
]
PredicateOption = Annotated[
    list[str] | None,
    typer.Option(
        help="A predicate that marks a correction; repeat for each. "
        "Default: the file's own, or qualifies, retracts and supersedes."
    ),
]


def break_even(
    events: Annotated[str, typer.Argument(metavar="EVENTS", help="An event log, or hpo.")],
    keeper: Annotated[Keeper, typer.Option(help="Who moves the pointer.")] = Keeper.server,
    reads_per_append: Annotated[float, typer.Option(help="Reads for each event.")] = 1.0,
    reads: Annotated[Reads, typer.Option(help="Reads during the day, or after.")] = Reads.during,
    whole_day_share: Annotated[
        float, typer.Option(help="The share of reads that want every leaf, not only the newest.")
    ] = 0.2,
    lost_updates: Annotated[
        float, typer.Option(help="The chance that a move of the pointer is lost.")
    ] = 0.0,
    call_bytes: Annotated[float, typer.Option(help="Bytes that each call adds.")] = 250,
    measure: Annotated[Measure, typer.Option(help="What to spend least of.")] = Measure.calls,
    page_size: Annotated[int, typer.Option(help="Leaves on a page.")] = PAGE_SIZE,
    budget: Annotated[int, typer.Option(help="Bytes in a response.")] = Budget.limit,
    format: FormatOption = Format.table,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Find from how many hops a skip pointer pays on an event log.

    Example: treechain break-even events.csv --keeper client --reads-per-append 0.02
    """
    from treechain.corpus.sources import open_events
    from treechain.studies import skip_pointer
    from treechain.studies.chain_costs import Assumptions

    assumptions: dict[str, Any] = {
        "keeper": keeper.value,
        "reads_per_append": reads_per_append,
        "reads": reads.value,
        "whole_day_share": whole_day_share,
        "lost_updates": lost_updates,
        "call_bytes": call_bytes,
    }
    # Impossible settings fail here, before a long file is read.
    Assumptions(**assumptions)
    Paging(page_size, Budget(budget))
    log = open_events(events, **reading_options(column, date_order, sheet, encoding))
    result = skip_pointer.break_even(
        log, measure=measure.value, page_size=page_size, budget=budget, **assumptions
    )
    if format != Format.table:
        print_table(result.table.assign(best=result.best, **assumptions), format)
        return
    settings = ", ".join(f"{name}={value}" for name, value in asdict(result.assumptions).items())
    print(fill(f"Assumptions: {settings}", 100), "\n\nChains, one for each active day:")
    print_table(result.summary, format)
    print("\nBreak-even against the walk, the share of the log past it, and the log's whole cost:")
    print_table(result.table.astype({"cost": "int64"}), format)
    print(f"\n{fill(result.thumb_sentence, 100)}\n")
    print(f"Best: {result.strategy}, which spends the fewest {result.measure} on this log.")
    print(fill(result.sentence, 100))


def audit(
    graph: Annotated[
        Path, typer.Argument(metavar="GRAPH", help="A graph file, or an agentsmemory database.")
    ],
    page_size: PageSizeOption = None,
    budget: BudgetOption = None,
    predicate: PredicateOption = None,
    format: FormatOption = Format.table,
) -> None:
    """List a graph's faults, and exit with status 1 if it has any. The file is only read.

    Example: treechain audit memory.db --format csv
    """
    from treechain.graph import Graph
    from treechain.graph.agentsmemory import audit_agentsmemory, is_agentsmemory

    settings = _given(page_size=page_size, budget=budget, correction_predicates=predicate or None)
    if is_agentsmemory(graph):
        faults = audit_agentsmemory(graph, **settings)
    else:
        with Graph(graph, read_only=True, **settings) as opened:
            faults = opened.audit()
    if format != Format.table:
        print_table(faults, format)
    elif faults.empty:
        print("No faults.")
    else:
        print_table(faults.groupby("fault", sort=False).head(_SHOWN), format)
        counts = faults["fault"].value_counts(sort=False)
        print("\nFaults:", ", ".join(f"{count:,} {fault}" for fault, count in counts.items()))
        if counts.max() > _SHOWN:
            print(f"At most {_SHOWN} of each are shown; --format csv lists all.")
    raise typer.Exit(0 if faults.empty else 1)


def serve(
    graph: GraphArgument,
    unbounded: Annotated[
        bool, typer.Option("--unbounded", help="Answer whole, however large.")
    ] = False,
    mint: Annotated[bool, typer.Option(help="Index each correction as it is added.")] = True,
    skip_pointer: Annotated[
        Keeper | None, typer.Option(help="Keep a skip pointer on each chain, and who moves it.")
    ] = None,
    page_size: PageSizeOption = None,
    budget: BudgetOption = None,
    predicate: PredicateOption = None,
) -> None:
    """Serve a graph over MCP on stdio: add, query and invalidate. A missing file is created.

    Example: treechain serve memory.db --budget 8000
    """
    from treechain.graph import Graph
    from treechain.graph.server import GraphServer

    settings = _given(
        page_size=page_size,
        budget=budget,
        correction_predicates=predicate or None,
        skip_pointer=skip_pointer and (skip_pointer == Keeper.server or "client"),
    )
    with Graph(graph, mint=mint, **settings) as opened:
        GraphServer(opened, bounded=not unbounded).run("stdio")


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
