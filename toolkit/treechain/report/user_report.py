"""A user's report: check the inputs, execute the notebooks on them, and save the results."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from treechain.corpus.datasets import SAMPLE_SEED
from treechain.corpus.readers import EVENT_COLUMNS, read_corpus, read_vectors
from treechain.corpus.sources import (
    Source,
    is_built_in,
    open_corpus,
    open_embedded,
    open_events,
    source_name,
)
from treechain.corpus.tables import file_format
from treechain.errors import InputError
from treechain.notebook import RECORDS_FILE
from treechain.report import notebooks
from treechain.report.folder import claimed, free_name
from treechain.report.page import render_page
from treechain.report.provenance import FORMAT_VERSION, describe_input, versions
from treechain.studies.plan import make_plan
from treechain.studies.skip_pointer import break_even
from treechain.tree.topic_tree import TopicTree

STUDIES = {"corpus": ["02-tune-leaf-size"], "events": ["06-chain-lengths", "07-skip-pointer"]}
PAGE, PROVENANCE = "report.html", "provenance.json"
_PATH_PARAMETERS = ("corpus", "events", "vectors", "queries", "model")


def write_report(
    corpus: Source | None,
    events: Source | None,
    output: Source | None,
    reading: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> tuple[Path, list[str]]:
    """Write a report into `output`. Returns the HTML file, and the findings as Markdown.

    `reading` holds keywords for the readers, and `settings` the notebooks' other parameters.
    """
    sources = {kind: one for kind, one in (("corpus", corpus), ("events", events)) if one}
    if corpus is None and events is None:
        sources["corpus"] = "food"
    elif "" in (corpus, events):
        raise InputError("the name of an input is empty")
    studies = {
        name: notebooks.read(notebooks.shipped(name)) for k in sources for name in STUDIES[k]
    }
    values = _parameters(studies, sources, reading, settings)
    folder = Path(output) if output else free_name()
    files = [PAGE, PROVENANCE, RECORDS_FILE, *(f"{name}.ipynb" for name in studies)]
    with claimed(folder, files, ["tables", "figures"]):
        provenance: dict[str, Any] = {"format_version": FORMAT_VERSION, "inputs": _prepare(values)}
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
    reading: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> dict[str, dict[str, Any]]:
    """Each notebook's parameters: its own defaults, under what the user gave."""
    given = {name: value for name, value in settings.items() if value is not None}
    values = {}
    for kind, source in sources.items():
        own: dict[str, Any] = {kind: source, "reading": _reading_for(kind, reading, sources)}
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


def _reading_for(
    kind: str, reading: Mapping[str, Any], sources: Mapping[str, Source]
) -> dict[str, Any]:
    """With two files, each takes the columns of its own roles, and `time` is the event log's."""
    if len(sources) == 1 or "columns" not in reading:
        return dict(reading)
    columns = reading["columns"].items()
    own = {role: name for role, name in columns if (role in EVENT_COLUMNS) == (kind == "events")}
    return {**reading, "columns": own if kind == "events" else {"time": None, **own}}


def _prepare(values: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Check everything, then embed here, where progress shows. Returns facts about the inputs."""
    inputs: dict[str, Any] = {}
    if given := values.get("07-skip-pointer"):
        log = open_events(given["events"], **given["reading"])
        settings = {name: given[name] for name in given.keys() - {"events", "reading"}}
        break_even(log.head(100), **settings)  # a trial, which refuses impossible settings
        inputs["events"] = describe_input(given["events"], log) | {
            "events": len(log),
            "first_day": f"{log['time'].min():%Y-%m-%d}",
            "last_day": f"{log['time'].max():%Y-%m-%d}",
        }
    if given := values.get("02-tune-leaf-size"):
        settings = dict(given)
        source, limit, reading = (settings.pop(name) for name in ("corpus", "limit", "reading"))
        how = {name: settings.pop(name) for name in ("vectors", "model", "precision")}
        queries = settings.pop("queries")
        make_plan(open_corpus(source, limit, **reading), own_queries=bool(queries), **settings)
        for name, path in (("vectors", how["vectors"]), ("queries", queries)):
            if path:
                (read_vectors if file_format(Path(path)) == ".npy" else read_corpus)(path)
                inputs[name] = describe_input(path)
        corpus, embedding = open_embedded(source, limit, **how, **reading)
        TopicTree().insert([0], [[1.0]])  # a first use compiles the kernels, and says so here
        inputs["corpus"] = describe_input(source, corpus) | {"texts": len(corpus)}
        inputs["corpus"] |= {"sample_seed": SAMPLE_SEED, "dimension": embedding.vectors.shape[1]}
        for fact in ("empty", "cut_short", "model", "revision", "precision"):
            inputs["corpus"][fact] = getattr(embedding, fact)
    return inputs


def _from(folder: Path) -> Callable[[Source], str]:
    """Paths as a notebook in `folder` must write them, so that it runs again where it lies."""
    return lambda path: "./" + os.path.relpath(Path(path).expanduser().absolute(), folder.resolve())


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
