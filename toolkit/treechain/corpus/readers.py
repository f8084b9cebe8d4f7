"""Users' own corpora, event logs and vectors."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treechain.corpus.cells import check_size, counted, read_text, tidy
from treechain.corpus.columns import Roles, how_to_name
from treechain.corpus.tables import file_format, read_table
from treechain.corpus.times import DATE_ORDERS, day_ends, join_dates, parse_times
from treechain.errors import InputError

_TIME_NAMES = "timestamp datetime valid_from date created_at created recorded_at when ts day"
CORPUS_COLUMNS = {
    "id": "doc_id document_id text_id _id uid uuid identifier key",
    "text": "texts content body sentence document message question utterance description abstract",
    "label": "labels category class topic intent tag",
    "time": _TIME_NAMES,
    "date": "",  # of a time column that holds only times of day
}
EVENT_COLUMNS = {
    "time": _TIME_NAMES,
    "date": "",  # of a time column that holds only times of day
    "subject": "source src head from",
    "predicate": "relation relationship verb kind type",
    "object": "target dst tail to",
    "hint": "source_file note comment reason description",
    "valid_to": "valid_to valid_until ended_at",
}
_QUERY_COLUMNS = {"query": f"queries text {CORPUS_COLUMNS['text']}"}
_TEXT_FILES = (".txt", ".md", ".markdown")
_CORRECTION_WORDS = ("qualifies", "supersedes", "retracts")


def read_corpus(
    path: str | Path,
    *,
    columns: Mapping[str, str | None] | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A corpus as id, text and, where the file has them, label and time (UTC).

    `path` is a table (CSV, TSV, JSON Lines, Parquet, xlsx), a .txt file with one text a line, or a
    folder of text and Markdown files. `columns` maps a role to a column's name, or to None to
    ignore it. `date_order` ("dmy", "mdy" or "ymd") settles dates such as 03/04/2026.
    """
    roles = Roles(CORPUS_COLUMNS, ["text"], columns or {})
    with _reading(path, date_order) as file:
        corpus = _with_dates(_read_texts(file, roles, sheet, encoding))
        if corpus["text"].eq("").all():
            raise InputError("it holds no texts")
        if "id" in corpus:
            _check_ids(corpus["id"])
        else:
            corpus["id"] = np.arange(1, len(corpus) + 1).astype(str)
        present = [role for role in CORPUS_COLUMNS if role in corpus and corpus[role].ne("").any()]
        if "label" in present:
            corpus["label"] = _unify_spellings(corpus["label"])
        if "time" in present:
            try:
                corpus["time"] = parse_times(corpus["time"], date_order)
            except InputError as error:
                raise InputError(f"{error}; or ignore the column with --column time=") from error
    return corpus[present].reset_index(drop=True)


def read_events(
    path: str | Path,
    *,
    columns: Mapping[str, str | None] | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """An event log as time (UTC), subject, predicate, object and hint, in the file's order.

    The formats and options are those of `read_corpus` for tables. A missing hint is "". A file with
    a valid_to column keeps it: NaT for an open edge, and the day's end for a bare date.
    """
    roles = Roles(EVENT_COLUMNS, ["time", "subject", "predicate", "object"], columns or {})
    with _reading(path, date_order) as file:
        if file.is_dir():
            raise InputError("an event log is one file, not a folder")
        events = _with_dates(read_table(file, roles, sheet, encoding))
        if events.empty:
            raise InputError("it holds no events")
        for role in roles.required:
            _refuse_blanks(events[role], role)
        columns_out = ["time", "subject", "predicate", "object", "hint"]
        # Both columns are read at once, so that either can settle the order of day and month.
        cells = pd.concat([events[role] for role in ("time", "valid_to") if role in events])
        times = parse_times(cells, date_order)
        events["time"] = times.iloc[: len(events)]
        if "valid_to" in events:
            events["valid_to"] = day_ends(events["valid_to"], times.iloc[len(events) :])
            columns_out.append("valid_to")
    # `Retracts` would otherwise be filed as no correction at all.
    events["predicate"] = _unify_spellings(events["predicate"], _CORRECTION_WORDS)
    return events.reindex(columns=columns_out, fill_value="").reset_index(drop=True)


def read_vectors(path: str | Path) -> NDArray[np.floating[Any]]:
    """The rows of a .npy file. Nothing is unpickled."""
    with _reading(path) as file:
        try:
            vectors = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError("it is not a whole .npy file of numbers: use numpy.save") from error
        if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.size:
            raise InputError(
                f"it holds {vectors.dtype} of shape {vectors.shape}, not a row of numbers per text"
            )
        check_size(rows=len(vectors))
    return np.array(vectors, np.result_type(vectors.dtype, np.float32))


def read_queries(path: str | Path) -> list[str] | NDArray[np.floating[Any]]:
    """Vectors from a .npy file, or texts from anything that can hold a corpus."""
    if file_format(Path(path)) == ".npy":
        return read_vectors(path)
    with _reading(path) as file:
        try:
            table = _read_texts(file, Roles(_QUERY_COLUMNS, ["query"]), None, None)
        except InputError as error:
            # The options that the advice names are the corpus's, and do not reach this file.
            advice = ": save the queries in UTF-8, one a line or as one column headed query"
            raise InputError(
                re.sub(r": [^:]* --(column|encoding|sheet)\b.*", advice, str(error))
            ) from error
    return table["query" if "query" in table else "text"].tolist()


def corpus_files(folder: Path) -> list[Path]:
    """The text and Markdown files under a folder, without hidden ones, in a fixed order."""
    files = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _TEXT_FILES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    return sorted(files, key=Path.as_posix)


@contextmanager
def _reading(path: str | Path, date_order: str | None = None) -> Iterator[Path]:
    """Puts the file's name before whatever goes wrong with it."""
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"date_order is one of {', '.join(DATE_ORDERS)}, not {date_order!r}")
    try:
        file = Path(path).expanduser()
        file.stat()
        yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error


def _read_texts(file: Path, roles: Roles, sheet: str | None, encoding: str | None) -> pd.DataFrame:
    if file.is_dir():
        return _read_folder(file, encoding)
    if file_format(file) == ".txt" and not roles.named:
        return _read_lines(file, encoding)
    return read_table(file, roles, sheet, encoding)


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    if "date" in table and "time" in table:
        table["time"] = join_dates(table["date"], table["time"])
    return table.drop(columns="date", errors="ignore")


def _read_lines(path: Path, encoding: str | None) -> pd.DataFrame:
    text = read_text(path, encoding)
    check_size(rows=text.count("\n"))
    lines = tidy(text.split("\n"))
    return pd.DataFrame({"text": lines[lines != ""]})


def _read_folder(folder: Path, encoding: str | None) -> pd.DataFrame:
    """One text for each file: its path is the id, and its first subfolder the label."""
    files = corpus_files(folder)
    check_size(sum(path.stat().st_size for path in files), len(files))
    ids = [path.relative_to(folder).as_posix() for path in files]
    cells = {
        "id": ids,
        "text": [read_text(path, encoding) for path in counted(files)],
        "label": [name.partition("/")[0] if "/" in name else "" for name in ids],
    }
    return pd.DataFrame({role: tidy(column) for role, column in cells.items()})


def _refuse_blanks(cells: "pd.Series[str]", role: str) -> None:
    blank = cells.index[cells == ""]
    if len(blank):
        raise InputError(
            f"row {blank[0]} has no {role} ({len(blank):,} such in all): fill it in, or, "
            f"if another column holds it, {how_to_name(role)}"
        )


def _check_ids(ids: "pd.Series[str]") -> None:
    _refuse_blanks(ids, "id")
    repeated = ids[ids.duplicated()]
    if len(repeated):
        first, second = ids.index[ids == repeated.iloc[0]][:2]
        raise InputError(
            f"rows {first} and {second} share the id {repeated.iloc[0]!r}: make the ids distinct, "
            'or number the rows with --column id= (in Python, columns={"id": None})'
        )


def _unify_spellings(cells: "pd.Series[str]", preferred: Sequence[str] = ()) -> "pd.Series[str]":
    """Keywords that differ only in case, width or a final period take their commonest spelling."""
    counts = cells.value_counts().to_dict()
    chosen = {word: word for word in preferred}
    spellings = {}
    for typed in sorted(map(str, counts), key=lambda word: (-counts[word], word.swapcase())):
        plain = unicodedata.normalize("NFKC", typed).casefold().rstrip(".")
        spellings[typed] = chosen.setdefault(plain or typed, typed)
    return cells if list(spellings) == list(spellings.values()) else cells.map(spellings)
