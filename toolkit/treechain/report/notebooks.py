"""Finds, parameterises and executes the notebooks, and reads their parts."""

import ast
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from treechain.errors import InputError, TreechainError
from treechain.notebook import EXPORT_VARIABLE
from treechain.progress import QUIET_VARIABLE, progress, quiet

Notebook = Any  # nbformat's nodes are untyped dictionaries
Cell = Any


def shipped(name: str) -> Path:
    """A wheel carries its notebooks inside this package; a checkout has them at its top."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[2] / "notebooks"
    return folder / f"{name}.ipynb"


def read(path: Path) -> Notebook:
    return nbformat.read(path, as_version=4)


def write(notebook: Notebook, path: Path) -> None:
    nbformat.write(notebook, path)


def has_tag(cell: Cell, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def tagged(notebook: Notebook, tag: str) -> Cell:
    [cell] = [cell for cell in notebook.cells if has_tag(cell, tag)]
    return cell


def title(notebook: Notebook) -> str:
    return str(notebook.cells[0].source.partition("\n")[0].lstrip("# "))


def body(notebook: Notebook) -> list[Cell]:
    """The cells between the title and the finding, which a rendering lifts to the top."""
    first, *others = notebook.cells
    question = nbformat.v4.new_markdown_cell(first.source.partition("\n")[2].strip())
    cells = [cell for cell in (question, *others) if not has_tag(cell, "finding")]
    ends_in_heading = cells[-1].source.startswith("#") and "\n" not in cells[-1].source.strip()
    return cells[:-1] if ends_in_heading else cells


def finding(notebook: Notebook) -> str:
    """The Markdown that the cell tagged `finding` computed."""
    outputs = tagged(notebook, "finding").outputs
    parts = [output.get("data", {}).get("text/markdown") for output in outputs]
    if not any(parts):
        raise InputError(f"the notebook {title(notebook)!r} has no finding: execute it first")
    return "\n\n".join(part.strip() for part in parts if part)


def parameters(notebook: Notebook) -> dict[str, Any]:
    """The assignments in the cell tagged `parameters`."""
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for line in ast.parse(tagged(notebook, "parameters").source).body
        if isinstance(line, ast.Assign)
    }


def set_parameters(notebook: Notebook, values: Mapping[str, Any]) -> None:
    """Point the notebook at the user's data, and drop its comparisons with our own."""
    merged = parameters(notebook) | dict(values)
    lines = [f"{name} = {value!r}" for name, value in merged.items()]
    tagged(notebook, "parameters").source = "\n".join(lines)
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, "built-in-only")]


def execute(notebook: Notebook, folder: Path, *, export: bool = False) -> None:
    """Run every cell in `folder`. With `export`, tables and figures are saved there."""
    # With no folder to search, Jupyter starts this very Python, whichever kernels are installed.
    own_python = KernelSpecManager(kernel_dirs=[])
    kernel = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=own_python)
    exports = str(folder.resolve()) if export else ""
    environment = os.environ | {EXPORT_VARIABLE: exports, QUIET_VARIABLE: "1"}
    client = NotebookClient(
        notebook,
        km=kernel,
        record_timing=False,
        coalesce_streams=True,
        shutdown_kernel="immediate",
        extra_arguments=["--HistoryManager.hist_file=:memory:"],
    )
    if not quiet():
        print(f"Running: {title(notebook)}", file=sys.stderr)
    code = [(at, cell) for at, cell in enumerate(notebook.cells) if cell.cell_type == "code"]
    start = {"cwd": str(folder), "env": environment, "stderr": subprocess.DEVNULL}
    try:
        # `client.execute` would take over Ctrl-C, and report it as a dead kernel.
        with client.setup_kernel(cleanup_kc=True, **start), _ticking(len(code)) as bar:
            for count, (at, cell) in enumerate(code, 1):
                client.execute_cell(cell, at, count)
                bar.update()
    except CellExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from error
        raise TreechainError(f"a notebook stopped: {error.ename}: {error.evalue}") from error
    except DeadKernelError as error:
        raise TreechainError(
            "a notebook's process was killed: if memory ran out, take a sample with --limit"
        ) from error


@contextmanager
def _ticking(cells: int) -> Iterator[Any]:
    """A progress bar whose clock also runs during a long cell."""
    done = threading.Event()
    with progress(cells, "running", "cell") as bar:
        bar.miniters, bar.dynamic_miniters = 0, False

        def tick() -> None:
            while not done.wait(1):
                bar.update(0)

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield bar
        finally:
            done.set()
