"""What a reader needs to repeat a report."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from treechain.corpus.readers import corpus_files
from treechain.corpus.sources import Source, is_built_in, source_name

FORMAT_VERSION = 1
_PACKAGES = (
    "treechain",
    "numpy",
    "numba",
    "pandas",
    "scikit-learn",
    "matplotlib",
    "sentence-transformers",
    "transformers",
    "torch",
)


def describe_input(source: Source, table: pd.DataFrame | None = None) -> dict[str, Any]:
    """Name and SHA-256: of a file's bytes, a folder's listing of hashes, or a built-in's rows."""
    if table is not None and is_built_in(source):
        digest = _hash_text(table.to_csv(index=False, lineterminator="\n"))
    elif (path := Path(source).expanduser()).is_dir():
        files = corpus_files(path)
        lines = (f"{_hash_file(file)}  {file.relative_to(path).as_posix()}\n" for file in files)
        digest = _hash_text("".join(lines))
    else:
        digest = _hash_file(path)
    return {"name": source_name(source), "sha256": digest}


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
