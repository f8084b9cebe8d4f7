"""`tune`: which `max_leaf_items` suits these texts and this client's response budget?"""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from numpy.typing import ArrayLike

from treechain.checks import whole_number
from treechain.corpus.embedding import DEFAULT_MODEL, embed
from treechain.corpus.readers import read_queries, read_vectors
from treechain.corpus.sources import open_corpus
from treechain.errors import InputError
from treechain.readable import plural
from treechain.studies.plan import MAX_QUERIES, make_plan
from treechain.studies.sweep import open_runner, sweep
from treechain.studies.trial import prepare
from treechain.studies.tuning import Tuning
from treechain.tree.canonical import as_matrix
from treechain.tree.layout import Array


def tune(
    corpus: pd.DataFrame | Iterable[str] | str | Path,
    max_leaf_items: int | Iterable[int] | None = None,
    *,
    vectors: ArrayLike | Path | None = None,
    queries: ArrayLike | Iterable[str] | Path | None = None,
    model: str | Path | None = None,
    precision: str = "exact",
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Tuning:
    """Grow a tree for each budget and insertion order, measure them, and recommend a budget.

    `corpus` is a table with `text` and optionally `id` and `label`, a list of texts, a built-in
    name or a path. It is embedded unless `vectors` has a row for each text. `queries` are texts,
    vectors or a file of either; without them, some texts are held out. By default the grid brackets
    the rows that a response holds. Trees grow on `jobs` cores (all), or on the Dask `scheduler`.

    Settings, with their defaults (docs/metrics.md explains each):

    - the client: `budget=40_000`, `spill_tolerance=0.01`, `page_size=35`
    - a row: `fields=("id", "text")`, `id_length=None`, `hint_length=None`
    - the readers: `recall=0.9`, `k=10`
    - the orders: `orders=3`, `seed=0`; `fingerprints=False`, or True to hash each tree
    - the rules: `config="reference"`, `"tuned"` or a `TreeConfig`; `repair=False`; and any setting
      of `TreeConfig`. Give any of these a list to sweep it.
    """
    plan = make_plan(_as_table(corpus), max_leaf_items, own_queries=queries is not None, **settings)
    jobs = joblib.cpu_count() if jobs in (None, -1) else whole_number("jobs", jobs)
    matrix = None if vectors is None else _own_vectors(vectors, len(plan.corpus))
    asked = None if queries is None else open_queries(queries)
    if isinstance(asked, list) and matrix is not None and model is None:
        raise InputError(
            "with your own vectors, give the queries as vectors too, or name the model"
        )
    with open_runner(jobs, scheduler) as runner:
        texts, model = plan.corpus["text"], model or DEFAULT_MODEL
        if isinstance(asked, list):
            asked = embed(asked, model, precision)
        if asked is not None:
            _check_queries(asked, embed(texts[:1], model, precision) if matrix is None else matrix)
        if matrix is None:
            matrix = embed(texts, model, precision)
        return Tuning(plan, sweep(plan, prepare(plan, matrix, asked, jobs), runner), matrix)


def _as_table(corpus: Any) -> pd.DataFrame:
    if isinstance(corpus, pd.DataFrame):
        return corpus
    if isinstance(corpus, str | PathLike):
        return open_corpus(corpus if isinstance(corpus, str) else Path(corpus))
    texts = list(corpus) if isinstance(corpus, Iterable) else [corpus]
    if not all(isinstance(text, str) or pd.isna(text) is True for text in texts):
        raise InputError("the corpus is a table, a list of texts or a path; vectors go in vectors=")
    return pd.DataFrame({"text": texts}, dtype=object)


def _own_vectors(vectors: Any, texts: int) -> Array:
    is_file = isinstance(vectors, str | PathLike)
    matrix = read_vectors(vectors) if is_file else as_matrix(vectors, None)
    if len(matrix) != texts:
        raise InputError(f"got {plural(len(matrix), 'row')} of vectors for {plural(texts, 'text')}")
    return matrix


def open_queries(queries: Any) -> list[str] | Array:
    """Texts that are not blank, or a matrix."""
    if isinstance(queries, str | PathLike):
        queries = read_queries(Path(queries))
    if isinstance(queries, pd.DataFrame):
        queries = queries.get("text", queries.to_numpy())
    given = list(queries) if isinstance(queries, Iterable) else [queries]
    asked: list[str] | Array = [text for text in given if isinstance(text, str) and text.strip()]
    if not any(isinstance(text, str) for text in given):
        asked = as_matrix(given, None)
    if not 1 <= len(asked) <= MAX_QUERIES:
        raise InputError(f"give from 1 to {MAX_QUERIES:,} queries, not {len(asked):,}")
    return asked


def _check_queries(queries: Array, vectors: Array) -> None:
    if queries.shape[1] != vectors.shape[1]:
        raise InputError(
            f"the queries have {queries.shape[1]} dimensions, but the corpus's vectors have "
            f"{vectors.shape[1]}"
        )
