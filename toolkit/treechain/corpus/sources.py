"""Opens what a command or a notebook is pointed at: a built-in name, or the user's own file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treechain.corpus.datasets import CORPORA, EVENT_LOGS, load_corpus, load_events, sample_rows
from treechain.corpus.embedding import DEFAULT_MODEL, Embedding, embed_with_details
from treechain.corpus.readers import read_corpus, read_events, read_vectors
from treechain.errors import InputError
from treechain.readable import plural

Source = str | Path


def is_built_in(source: Source) -> bool:
    """Whether `source` names a built-in data set. A file of that name is written ./food."""
    return source in CORPORA or source in EVENT_LOGS


def source_name(source: Source) -> str:
    """What to call a source in a finding: never the folders above it."""
    name = Path(source).name or Path(source).resolve().name
    return os.fsencode(name).decode(errors="replace")


def open_corpus(source: Source, limit: int | None = None, **reading: Any) -> pd.DataFrame:
    """A built-in corpus or a file, or a sample of it. `reading` goes to `read_corpus`."""
    if is_built_in(source):
        return load_corpus(str(source), limit)
    corpus = read_corpus(source, **reading)
    return corpus.iloc[np.sort(sample_rows(len(corpus), limit))].reset_index(drop=True)


def open_events(source: Source, **reading: Any) -> pd.DataFrame:
    """A built-in event log or a file. `reading` goes to `read_events`."""
    return load_events(str(source)) if is_built_in(source) else read_events(source, **reading)


def open_embedded(
    source: Source,
    limit: int | None = None,
    *,
    vectors: Source | None = None,
    model: str | None = None,
    precision: str = "exact",
    **reading: Any,
) -> tuple[pd.DataFrame, Embedding]:
    """A corpus with its vectors: the model's, or those of a .npy file with a row for each text."""
    if vectors is None:
        corpus = open_corpus(source, limit, **reading)
        return corpus, embed_with_details(corpus["text"], model or DEFAULT_MODEL, precision)
    own = read_vectors(vectors)
    corpus = open_corpus(source, limit if is_built_in(source) else None, **reading)
    if len(own) != len(corpus):
        raise InputError(
            f"{vectors} has {plural(len(own), 'row')}, but {source} has "
            f"{plural(len(corpus), 'text')}: "
            "give one vector for each text, in the same order"
        )
    rows = np.sort(sample_rows(len(corpus), limit))
    corpus = corpus.iloc[rows].reset_index(drop=True)
    empty = int(corpus["text"].str.strip().eq("").sum())
    return corpus, Embedding(own[rows], model or source_name(vectors), empty=empty)
