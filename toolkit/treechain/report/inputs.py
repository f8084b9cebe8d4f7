"""Checks a report's inputs and settings before any long work, and describes the inputs."""

import re
from collections.abc import Mapping
from typing import Any

from treechain.corpus.datasets import SAMPLE_SEED
from treechain.corpus.sources import (
    open_corpus,
    open_embedded,
    open_events,
)
from treechain.errors import InputError
from treechain.report.provenance import describe_input
from treechain.studies.plan import make_plan
from treechain.studies.skip_pointer import break_even
from treechain.studies.tune import open_queries
from treechain.tree.topic_tree import TopicTree


def check_events(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`parameters` are the break-even notebook's. Returns the log's provenance."""
    settings = dict(parameters)
    source = settings.pop("events")
    try:
        log = open_events(source, **settings.pop("reading"))
    except InputError as error:  # in a report, the log has options of its own
        advice = re.sub(r" --(?=sheet|encoding|date-order)", " --events-", str(error))
        raise InputError(advice) from error
    break_even(log.head(100), **settings)  # a trial, which refuses impossible settings
    facts = {
        "events": len(log),
        "first_day": f"{log['time'].min():%Y-%m-%d}",
        "last_day": f"{log['time'].max():%Y-%m-%d}",
    }
    return {"events": describe_input(source, log) | facts}


def check_and_embed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`parameters` are the tuning notebook's. Returns the provenance of its inputs.

    Embedding and compiling happen here, where their progress shows. The notebook finds both cached.
    """
    settings = dict(parameters)
    source, limit, reading = (settings.pop(name) for name in ("corpus", "limit", "reading"))
    how = {name: settings.pop(name) for name in ("vectors", "model", "precision")}
    queries = settings.pop("queries")
    make_plan(open_corpus(source, limit, **reading), own_queries=bool(queries), **settings)
    if queries:
        open_queries(queries)
    corpus, embedding = open_embedded(source, limit, **how, **reading)
    TopicTree().insert([0], [[1.0]])
    facts = {"texts": len(corpus), "sample_seed": SAMPLE_SEED}
    facts |= {name: value for name, value in vars(embedding).items() if name != "vectors"}
    files = {"vectors": how["vectors"], "queries": queries}
    others = {name: describe_input(path) for name, path in files.items() if path}
    return {"corpus": describe_input(source, corpus) | facts, **others}
