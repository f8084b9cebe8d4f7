"""What a notebook calls to show its tables, figures and finding, and to hand them to a report."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from treechain.corpus.sources import open_corpus, open_embedded, open_events, source_name
from treechain.escape import markdown_text, spreadsheet_csv
from treechain.plots.style import render
from treechain.progress import QUIET_VARIABLE
from treechain.readable import whole_sizes

__all__ = [
    "Finding",
    "markdown_text",
    "open_corpus",
    "open_embedded",
    "open_events",
    "record",
    "setup",
    "show",
    "source_name",
]

# `treechain report` sets this to a folder. Without it, a notebook writes no file.
EXPORT_VARIABLE = "TREECHAIN_EXPORT"
RECORDS_FILE = "records.jsonl"


def setup() -> None:
    """Make tables look the same on every machine, and keep stderr empty under nbval."""
    if "PYTEST_CURRENT_TEST" in os.environ:  # nbval's kernel inherits this from pytest
        os.environ[QUIET_VARIABLE] = "1"
    display_options = {
        "max_rows": 100,
        "max_columns": 50,
        "max_colwidth": 100,
        "width": 200,
        "float_format": _format_float,
        "html.use_mathjax": False,
    }
    for name, value in display_options.items():
        pd.set_option(f"display.{name}", value)


def _format_float(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 3) + 0.0:g}"


@dataclass(frozen=True)
class Finding:
    """Markdown as a cell's result. nbval compares the whole text."""

    text: str

    def _repr_markdown_(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.text


def show(item: pd.DataFrame | Figure, name: str) -> None:
    """Display a table or a figure. A report also saves it, as `name`.csv or `name`.pdf."""
    if isinstance(item, Figure):
        _export(f"figures/{name}.pdf", lambda: render(item, "pdf"))
        display(item, metadata={"name": name})
        return
    table = item.reset_index(drop=not any(item.index.names))
    _export(f"tables/{name}.csv", lambda: spreadsheet_csv(table).encode("utf-8-sig"))
    table = table.rename_axis(columns=None)
    style = {
        "max_rows": pd.get_option("display.max_rows"),
        "show_dimensions": "truncate",
        "formatters": whole_sizes(table),
    }
    views = {
        "text/plain": table.to_string(index=False, **style),
        "text/html": table.to_html(index=False, border=0, classes="tex2jax_ignore", **style),
    }
    display(views, raw=True)


def record(**facts: object) -> None:
    """Add seeds, fingerprints and the like to a report's provenance. Displays nothing."""
    _export(RECORDS_FILE, lambda: json.dumps(facts, default=_plain).encode() + b"\n", mode="ab")


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _export(name: str, content: Callable[[], bytes], mode: str = "wb") -> None:
    if folder := os.environ.get(EXPORT_VARIABLE):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content())
