"""The `treechain` command. Commands import their work inside their bodies, so `--help` is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from treechain.errors import TreechainError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"treechain {version('treechain')}")
        raise typer.Exit


@app.callback()
def treechain(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure topic trees and append-only chains on your own texts and event logs."""


# One line for each command, in the order of `--help`: app.command("name")(function)


def main() -> None:
    """Run a command. A mistake ends in one line on stderr and exit status 2."""
    try:
        app()
    except (TreechainError, OSError) as error:
        print("treechain:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(2)
