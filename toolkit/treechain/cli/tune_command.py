"""`treechain tune`."""

import sys
from textwrap import fill
from typing import Annotated, Any

import typer

from treechain.cli import options
from treechain.cli.output import Format, FormatOption, print_table
from treechain.errors import InputError


def tune(
    corpus: Annotated[
        str,
        typer.Argument(help="A file or folder of texts, or food, icd10 or hpo.", metavar="CORPUS"),
    ],
    max_leaf_items: options.LeafBudgetsOption = None,
    budget: options.BudgetOption = None,
    runes: Annotated[bool, typer.Option("--runes", help="Count code points, not bytes.")] = False,
    spill_tolerance: options.SpillToleranceOption = None,
    page_size: options.PageSizeOption = None,
    id_length: options.IdLengthOption = None,
    hint_length: Annotated[
        int | None, typer.Option(help="Cut each row's text to this many characters.")
    ] = None,
    fields: Annotated[
        str, typer.Option(metavar="A,B", help="What a row carries: id, text, label, time.")
    ] = "id,text",
    recall: Annotated[float, typer.Option(help="The share of true neighbours to find.")] = 0.9,
    k: Annotated[int, typer.Option("--k", help="Neighbours sought for each query.")] = 10,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own queries: texts, or vectors (.npy).")
    ] = None,
    orders: options.OrdersOption = None,
    seed: Annotated[int, typer.Option(help="Picks the orders and the held-out queries.")] = 0,
    rules: Annotated[
        str, typer.Option(metavar="A,B", help="reference, tuned, or both.")
    ] = "reference",
    swept: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=A,B",
            help="A tree setting, or values to sweep: insert_beam=1,4. Repeatable.",
        ),
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Local cores to use. Default: all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grow the trees on this Dask cluster.")
    ] = None,
    format: FormatOption = Format.table,
    limit: options.LimitOption = None,
    vectors: options.VectorsOption = None,
    model: options.ModelOption = None,
    precision: options.PrecisionOption = options.Precision.exact,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    sheet: options.SheetOption = None,
    encoding: options.EncodingOption = None,
) -> None:
    """Recommend a max_leaf_items for a corpus and a response budget.

    The table format shows the main columns; csv and json have them all.

    Example: treechain tune notes.csv --max-leaf-items 32,64,128 --budget 20000
    """
    from treechain.corpus.sources import open_corpus, open_embedded
    from treechain.graph.response import Budget
    from treechain.progress import quiet
    from treechain.studies import tune as study

    given = {"spill_tolerance": spill_tolerance, "page_size": page_size, "orders": orders}
    settings = {name: value for name, value in given.items() if value is not None}
    grid, tree_settings = options.leaf_budgets(max_leaf_items), dict(map(_values, swept or []))
    size = Budget(Budget.limit if budget is None else budget, "runes" if runes else "bytes")
    reading = options.reading_options(column, date_order, sheet, encoding)
    if vectors is None:
        texts, matrix = open_corpus(corpus, limit, **reading), None
    else:
        texts, embedding = open_embedded(corpus, limit, vectors=vectors, **reading)
        matrix = embedding.vectors
    result = study.tune(
        texts,
        grid,
        vectors=matrix,
        queries=queries,
        model=model,
        precision=precision.value,
        jobs=jobs,
        scheduler=scheduler,
        config=_split(rules),
        budget=size,
        id_length=id_length,
        hint_length=hint_length,
        fields=_split(fields),
        recall=recall,
        k=k,
        seed=seed,
        **settings,
        **tree_settings,
    )
    print_table(result.view() if format == Format.table else result.table, format)
    advice = fill(result.recommendation, 100)
    if format == Format.table:
        print(f"\n{advice}")
    elif not quiet():
        print(advice, file=sys.stderr)


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _values(pair: str) -> tuple[str, list[Any]]:
    """NAME=A,B as a setting's name and its values."""
    from treechain.studies.variants import check_name

    name, equals, text = pair.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise InputError(f"--set takes NAME=VALUES, as in insert_beam=1,4, not {pair!r}")
    if name == "max_leaf_items":
        raise InputError("give the leaf budgets with --max-leaf-items, as in 32,64,128")
    check_name(name)
    return name, [_value(name, word) for word in _split(text)]


def _value(name: str, word: str) -> Any:
    from ast import literal_eval
    from pkgutil import resolve_name

    try:
        return literal_eval(word.capitalize())
    except (ValueError, SyntaxError):
        if name != "split_rule":
            return word
    try:
        return resolve_name(word)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"split_rule is MODULE:FUNCTION, on the Python path: {error}") from error
