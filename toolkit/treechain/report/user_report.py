"""A user's report: check the inputs, execute the notebooks on them, and save the results."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from treechain.corpus.readers import EVENT_COLUMNS
from treechain.corpus.sources import (
    Source,
    is_built_in,
    source_name,
)
from treechain.errors import InputError
from treechain.notebook import RECORDS_FILE
from treechain.report import notebooks
from treechain.report.folder import claimed, free_name
from treechain.report.inputs import check_and_embed, check_events
from treechain.report.page import render_page
from treechain.report.provenance import FORMAT_VERSION, versions

TUNING, CHAINS, BREAK_EVEN = "02-tune-leaf-size", "06-chain-lengths", "07-skip-pointer"
STUDIES = {"corpus": [TUNING], "events": [CHAINS, BREAK_EVEN]}
PAGE, PROVENANCE = "report.html", "provenance.json"
_PATH_PARAMETERS = ("corpus", "events", "vectors", "queries", "model")


def write_report(
    corpus: Source | None,
    events: Source | None,
    output: Source | None,
    reading: Mapping[str, Any],
    log_reading: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> tuple[Path, list[str]]:
    """Write a report into `output`. Returns the HTML file, and the findings as Markdown.

    `reading` holds keywords for the readers, `log_reading` those for the event log alone, and
    `settings` the notebooks' other parameters.
    """
    sources = {kind: one for kind, one in (("corpus", corpus), ("events", events)) if one}
    if corpus is None and events is None:
        sources["corpus"] = "food"
    elif "" in (corpus, events):
        raise InputError("the name of an input is empty")
    studies = {
        name: notebooks.read(notebooks.shipped(name)) for k in sources for name in STUDIES[k]
    }
    readings = _readings(sources, reading, log_reading)
    values = _parameters(studies, sources, readings, settings)
    folder = Path(output) if output else free_name()
    files = [PAGE, PROVENANCE, RECORDS_FILE, *(f"{name}.ipynb" for name in studies)]
    with claimed(folder, files, ["tables", "figures"]):
        inputs = check_events(values[BREAK_EVEN]) if "events" in sources else {}
        inputs |= check_and_embed(values[TUNING]) if "corpus" in sources else {}
        provenance: dict[str, Any] = {"format_version": FORMAT_VERSION, "inputs": inputs}
        for name, notebook in studies.items():
            notebooks.set_parameters(notebook, _with_paths(values[name], _from(folder)))
            notebooks.execute(notebook, folder, export=True)
            notebooks.write(notebook, folder / f"{name}.ipynb")
            records = _take_records(folder / RECORDS_FILE)
            provenance[name] = {"parameters": _with_paths(values[name], source_name), **records}
        (folder / RECORDS_FILE).unlink()
        provenance["versions"] = versions()
        as_json = json.dumps(provenance, indent=2, ensure_ascii=False)
        (folder / PROVENANCE).write_text(as_json + "\n", encoding="utf-8")
        (folder / PAGE).write_text(render_page(studies, provenance), encoding="utf-8")
    return folder / PAGE, [notebooks.finding(notebook) for notebook in studies.values()]


def _parameters(
    studies: Mapping[str, notebooks.Notebook],
    sources: Mapping[str, Source],
    readings: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> dict[str, dict[str, Any]]:
    """Each notebook's parameters: its own defaults, under what the user gave."""
    given = {name: value for name, value in settings.items() if value is not None}
    values = {}
    for kind, source in sources.items():
        own: dict[str, Any] = {kind: source, "reading": readings[kind]}
        if not is_built_in(source):
            own["limit"] = None  # the default sample is for the built-in corpora
        for name in STUDIES[kind]:
            defaults = notebooks.parameters(studies[name])
            values[name] = {key: (own | given).get(key, value) for key, value in defaults.items()}
    for name in _PATH_PARAMETERS:
        if not isinstance(given.get(name, ""), str):
            raise InputError(f"{name} is a name or a path, not {given[name]!r}")
    known = {name for own in values.values() for name in own} - {*STUDIES, "reading"}
    if unknown := sorted(given.keys() - known):
        raise InputError(
            f"{unknown[0]} is no setting of a report on {' and '.join(sources)}, "
            f"whose settings are: {', '.join(sorted(known))}"
        )
    return values


def _readings(
    sources: Mapping[str, Source], reading: Mapping[str, Any], log_reading: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each file's keywords. With two files, `reading` is the corpus's, but for the columns of the
    log's roles. A named `time` is the log's."""
    if len(sources) == 1:
        return {kind: {**reading, **log_reading} for kind in sources}
    readings = {"corpus": {**reading, "columns": {}}, "events": {**log_reading, "columns": {}}}
    for role, name in reading.get("columns", {}).items():
        of_log = role in EVENT_COLUMNS and (role, name) != ("time", "")
        readings["events" if of_log else "corpus"]["columns"][role] = name
    return readings


def _from(folder: Path) -> Callable[[Source], str]:
    """Paths as a notebook in `folder` must write them, so that it runs again where it lies."""
    return lambda path: "./" + os.path.relpath(_located(Path(path)), folder.resolve())


def _located(path: Path) -> Path:
    """Links among the folders are followed. The file keeps its name, which tells its format."""
    path = path.expanduser()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _with_paths(values: Mapping[str, Any], spell: Callable[[Source], str]) -> dict[str, Any]:
    """The parameters, with each that names a file or folder passed through `spell`."""
    paths = {name: values[name] for name in _PATH_PARAMETERS if values.get(name)}
    return dict(values) | {
        name: spell(path)
        for name, path in paths.items()
        if not is_built_in(path) and Path(path).expanduser().exists()
    }


def _take_records(path: Path) -> dict[str, Any]:
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"")
    return {name: value for line in lines for name, value in json.loads(line).items()}
