"""The `treechain` command. Commands import their work inside their bodies, so `--help` is quick."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from treechain.cli import graph_commands
from treechain.cli.report_command import report
from treechain.cli.tune_command import tune
from treechain.errors import TreechainError

app = typer.Typer(
    add_completion=False,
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
app.command("report")(report)
app.command("tune")(tune)
app.command("break-even")(graph_commands.break_even)
app.command("audit")(graph_commands.audit)
app.command("serve")(graph_commands.serve)


def main() -> None:
    """Run a command. A mistake ends in one line on stderr and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a character of a user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(None if sys.argv[1:] else ["--help"], "treechain", standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
    except (TreechainError, OSError) as error:
        message = str(error)
    print("treechain:", *message.splitlines(), file=sys.stderr)
    sys.exit(2)
