"""Texts in, vectors out, through the disk cache."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treechain.checks import whole_number
from treechain.corpus.cache import open_cache, text_key
from treechain.corpus.model import find_model, load_encoder
from treechain.errors import InputError
from treechain.progress import progress

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PRECISIONS = ("exact", "fast")


@dataclass(frozen=True, eq=False)
class Embedding:
    """Vectors and where they came from. A user's own vectors have no revision or precision."""

    vectors: NDArray[np.floating[Any]]
    model: str
    revision: str | None = None
    precision: str | None = None
    empty: int = 0  # blank texts
    cut_short: int = 0  # texts longer than the model reads


def embed(
    texts: Iterable[str | None],
    model: str | Path = DEFAULT_MODEL,
    precision: str = "exact",
    *,
    batch_size: int | None = None,
    cache: bool | str | Path = True,
) -> NDArray[np.floating[Any]]:
    """One float32 row for each text, from any sentence-transformers model name or folder.

    "exact" computes in float64, so the tree is the same on every machine; "fast" uses a GPU or
    bfloat16 where there is one. A blank text gets a row of zeros, which a tree that is given the
    texts ignores. `cache` is True for the user's cache folder, another folder, or False.
    """
    return embed_with_details(texts, model, precision, batch_size=batch_size, cache=cache).vectors


def embed_with_details(
    texts: Iterable[str | None],
    model: str | Path = DEFAULT_MODEL,
    precision: str = "exact",
    *,
    batch_size: int | None = None,
    cache: bool | str | Path = True,
) -> Embedding:
    """As `embed`, with the model's revision and the counts of blank and of cut texts."""
    if precision not in PRECISIONS:
        raise InputError(f'precision is "exact" or "fast", not {precision!r}')
    if batch_size is not None:
        whole_number("batch_size", batch_size)
    distinct, slots = _distinct(texts)
    found = find_model(model)
    keys = [text_key(text) for text in distinct]
    missing = dict(zip(keys, range(len(keys)), strict=True))

    with open_cache(cache, found.revision, precision) as stored:
        dimension = stored.dimension() or load_encoder(found, precision).encode(["a"]).shape[1]
        # Blank texts have slot -1: the spare last row, which stays zero.
        vectors = np.zeros((len(keys) + 1, dimension), np.float32)
        cut_short = np.zeros(len(keys) + 1, bool)
        with progress(len(keys), "reading cached vectors", "text") as bar:
            for chunk, known, flags in stored.find(sorted(keys)):
                rows = [missing.pop(key) for key in chunk]
                vectors[rows], cut_short[rows] = known, flags
                bar.update(len(rows))
        if todo := list(missing.values()):
            encoder = load_encoder(found, precision)
            with progress(len(todo), "embedding", "text") as bar:
                for batch, cut in encoder.batches([distinct[row] for row in todo], batch_size):
                    rows = [todo[position] for position in batch]
                    vectors[rows] = encoder.encode([distinct[row] for row in rows])
                    cut_short[rows] = cut
                    stored.store([keys[row] for row in rows], vectors[rows], cut)
                    bar.update(len(rows))

    in_order = len(keys) == len(slots)  # no repeat and no blank, so no copy is needed
    return Embedding(
        vectors[:-1] if in_order else vectors[slots],
        found.name,
        found.revision,
        precision,
        empty=int((slots < 0).sum()),
        cut_short=int(cut_short[slots].sum()),
    )


def _distinct(texts: Iterable[str | None]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct texts, and each text's place among them: -1 for a blank one."""
    if isinstance(texts, str | bytes | pd.DataFrame) or not isinstance(texts, Iterable):
        raise InputError(f"embed takes a list or a column of texts, not one {type(texts).__name__}")
    places: dict[str, int] = {}
    slots = []
    for row, text in enumerate(texts.tolist() if isinstance(texts, pd.Series) else texts):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise InputError(f"row {row} is not a text but of type {type(text).__name__}")
        if isinstance(text, str) and text.strip():
            whole = text if text.isascii() else text.encode(errors="replace").decode()
            slots.append(places.setdefault(whole, len(places)))
        else:
            slots.append(-1)
    return list(places), np.array(slots, np.intp)
