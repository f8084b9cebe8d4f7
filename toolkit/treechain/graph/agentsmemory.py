"""Auditing a database of agentsmemory, the system whose conventions the graph follows."""

from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treechain.errors import InputError
from treechain.graph.audit import Audit
from treechain.graph.chain import Chains
from treechain.graph.corrections import CorrectionsIndex
from treechain.graph.instants import instant
from treechain.graph.store import Store, connect, sqlite_errors

if TYPE_CHECKING:
    import pandas as pd

_TRIPLES = """SELECT team_id, id, subject, predicate, object, coalesce(source_file, ''),
    valid_from, valid_to, extracted_at FROM kg_triples ORDER BY rowid"""


def is_agentsmemory(path: Path) -> bool:
    with closing(connect(path, read_only=True)) as db, sqlite_errors(path):
        return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'kg_triples'").fetchone())


def audit_agentsmemory(path: str | Path, **settings: Any) -> "pd.DataFrame":
    """The faults of each team's graph. The file is only read: the audit runs on a copy."""
    import pandas as pd

    teams: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    with closing(connect(Path(path), read_only=True)) as db, sqlite_errors(Path(path)):
        for team, row, *texts, start, end, recorded in db.execute(_TRIPLES):
            try:
                teams[team].append((*texts, *_times(start, end, recorded)))
            except InputError as error:
                raise InputError(f"{path}, triple {row}: {error}") from None
    audits = [_audit(team, rows, settings) for team, rows in (teams or {"": []}).items()]
    return pd.concat(audits, ignore_index=True)


def _times(start: Any, end: Any, recorded: Any) -> tuple[str, str | None, str]:
    """An empty string means unbounded. With no start, an edge is filed on the day it was made."""
    recorded = instant(recorded or start or datetime.min, "extracted_at")
    end = instant(end, "valid_to", end=True) if end else None
    return instant(start or recorded, "valid_from"), end, recorded


def _audit(team: str, rows: list[tuple[Any, ...]], settings: dict[str, Any]) -> "pd.DataFrame":
    store = Store(None, settings, read_only=False)
    with closing(store.db), store.transaction(write=True):
        store.db.executemany(
            """INSERT OR IGNORE INTO edges (subject, predicate, object, hint, valid_from, valid_to,
            recorded_at) VALUES (?, ?, ?, ?, ?, ?, ?)""",
            rows,
        )
        faults = Audit(CorrectionsIndex(Chains(store)), instant(datetime.now(UTC), "now")).table()
    faults.insert(0, "team", team)
    return faults
