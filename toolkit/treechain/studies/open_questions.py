"""Choices in an index's design, and the decay of a hand-kept one, each put to an event log.

Pass them all the same `corrections_of(events)`, so that they describe the same rows.
"""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.graph import Graph, Paging
from treechain.graph.corrections import head_of, path_to
from treechain.graph.instants import DAY
from treechain.graph.log import event_columns
from treechain.graph.paging import NEXT, PAGE_SIZE, POINTERS, page_name
from treechain.graph.settings import Settings
from treechain.studies.chain_lengths import WeighedLog

_LONGEST_HINT = 1000
_HOURS = 24


def corrections_of(events: pd.DataFrame, limit: int | None = 40_000) -> pd.DataFrame:
    """The log's latest `limit` distinct corrections, in order of time, with long hints cut.

    They are its rows that qualify, retract or supersede; if it has none, all its rows. All start
    open, since the studies end them in their own ways.
    """
    log = pd.DataFrame(event_columns(events)._asdict()).drop(columns="valid_to")
    if log.empty:
        raise InputError("the event log holds no events")
    marked = log["predicate"].isin(Settings.correction_predicates)
    log = (log[marked] if marked.any() else log).sort_values("time", kind="stable")
    log = log.drop_duplicates(["subject", "predicate", "object"])
    log = log.tail(limit or len(log)).reset_index(drop=True)
    return log.assign(
        time=pd.to_datetime(log["time"], utc=True),
        predicate=log["predicate"].replace({name: f"{name}_" for name in POINTERS}),
        hint=log["hint"].str.slice(0, _LONGEST_HINT),
    )


def incident() -> pd.DataFrame:
    """Three corrections filed with and without minting: the day's answer after each step."""
    rows = []
    for mint in (False, True):
        with Graph(mint=mint) as graph:
            graph.add("earlier", "qualifies", "fact", valid_from="2026-08-29")
            graph.repair()  # the index is whole up to the day before
            writes = sum(
                graph.add(f"record-{n}", "qualifies", f"fact-{n}", valid_from="2026-08-30").writes
                for n in range(3)
            )
            for step in ("three corrections", "repair"):
                writes = graph.repair() if step == "repair" else writes
                day = graph.query(head_of("2026-08-30"))
                rows.append((mint, step, writes, day.resolution, day.count, len(graph.audit())))
    return pd.DataFrame(
        rows, columns=["minting", "step", "writes", "resolution", "count", "faults"]
    )


def overflow_policies(events: pd.DataFrame, page_size: int = PAGE_SIZE) -> pd.DataFrame:
    """What a full day costs if it chains, refuses, or subdivides by hour.

    Subdividing moves the leaves already filed to hour nodes, which may overflow in turn. The last
    row is its best case, each day's events spread evenly over 24 hours: a log with dates alone
    puts them all in one hour. `leaves_over` are those that their node has no room for.
    """
    workload = WeighedLog(events)
    days = workload.fills(page_size)
    full = {day: fill for day, fill in days.items() if len(fill) > 1}
    filed_first = sum(fill[0] for fill in full.values())
    overflow = sum(sum(fill[1:]) for fill in full.values())
    paging, weights = Paging(page_size), workload.groups("day")
    hours = {
        "subdivide by hour": [
            fill for hour, fill in workload.fills(page_size, "hour").items() if hour[DAY] in full
        ],
        "subdivide, best case": [
            paging.fill(head_of(day), weights[day][hour::_HOURS])
            for day in full
            for hour in range(min(_HOURS, len(weights[day])))
        ],
    }
    rows = [
        ("chain", len(full), 0, 0, sum(len(fill) - 1 for fill in full.values()), 0),
        ("refuse", len(full), overflow, 0, 0, 0),
    ]
    for policy, fills in hours.items():
        over = sum(sum(fill[1:]) for fill in fills)
        rows.append((policy, len(full), 0, filed_first, len(fills), over))
    columns = ["policy", "full_days", "writes_refused", "rows_rewritten", "edges_added"]
    return pd.DataFrame(rows, columns=[*columns, "leaves_over"])


def leaf_ending(events: pd.DataFrame, checkpoints: int = 8) -> pd.DataFrame:
    """How far the index drifts from the edges if invalidation ends leaves, and if it does not.

    A correction is invalidated when a later one corrects its record or the same object. At each
    checkpoint, `disagreeing` is what `audit` finds: open leaves of ended corrections.
    """
    log = corrections_of(events, None)
    triples = list(zip(log["subject"], log["predicate"], log["object"], strict=True))
    ends = _replaced(triples)
    rows = []
    for end_leaves in (True, False):
        with _graph_for(log, end_leaves=end_leaves) as graph:
            ended = writes = 0
            for part in _parts(len(log), checkpoints):
                graph.add_many(log.iloc[part])
                now = log["time"].iloc[part[-1]]
                for row in chain.from_iterable(ends[later] for later in part):
                    writes += graph.invalidate(*triples[row], at=now)
                    ended += 1
                disagreeing = int((graph.audit()["fault"] == "ended_correction").sum())
                filed = int(part[-1]) + 1
                share = disagreeing / max(filed - ended + disagreeing, 1)
                rows.append((end_leaves, _day(now), filed, ended, writes, disagreeing, share))
    columns = ["end_leaves", "day", "corrections", "invalidated", "rows_ended", "disagreeing"]
    return pd.DataFrame(rows, columns=[*columns, "share_of_open_leaves"])


def _replaced(triples: list[tuple[str, str, str]]) -> list[list[int]]:
    """For each row, the earlier rows that it replaces."""
    open_about: dict[str, list[int]] = {}
    ended: set[int] = set()
    ends = []
    for row, (record, _, target) in enumerate(triples):
        ends.append(sorted(set(open_about.pop(target, ())) - ended))
        ended.update(ends[-1])
        for name in (record, target):
            open_about.setdefault(name, []).append(row)
    return ends


def limit_against_truncated(
    events: pd.DataFrame, limits: Iterable[int] = (10, PAGE_SIZE, 100)
) -> pd.DataFrame:
    """Ask for every day, unchained, with a limit. How many cut answers pass for whole?

    A plain limit says nothing. A wary caller doubts any answer of exactly `limit` rows, and so
    raises false alarms. `truncated` is the graph's own word.
    """
    log = corrections_of(events, None)
    rows = []
    with _graph_for(log, page_size=None, budget=2**40) as graph:
        graph.add_many(log)
        sizes = graph.corrections()["day"].value_counts(sort=False)
        for limit in limits:
            answers = [graph.query(head_of(str(day)), limit=limit) for day in sizes.index]
            counts = np.array([answer.count for answer in answers])
            cut = counts < sizes.to_numpy()
            doubted = {
                "plain limit": np.zeros(len(cut), bool),
                "plain limit, wary caller": counts == limit,
                "truncated": np.array([answer.resolution == "truncated" for answer in answers]),
            }
            for rule, doubt in doubted.items():
                missed = int((sizes.to_numpy() - counts)[~doubt].sum())
                errors = int((cut & ~doubt).sum()), missed, int((doubt & ~cut).sum())
                rows.append((limit, rule, len(cut), int(cut.sum()), *errors))
    columns = ["limit", "rule", "answers", "cut", "look_whole", "rows_missed", "false_alarms"]
    return pd.DataFrame(rows, columns=columns)


def index_decay(
    events: pd.DataFrame, forget: Iterable[float] = (0.01, 0.1, 0.5), seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A hand-kept index whose writer forgets each leaf with a chance, against a minted one.

    Returns coverage over time (index, day, corrections, missing, coverage, whole_days: all
    running totals) and a summary with what `repair` costs and what it leaves.
    """
    log = corrections_of(events, None)
    draws = np.random.RandomState(seed).random_sample(len(log))
    days = log["time"].dt.tz_localize(None).to_numpy().astype("datetime64[D]").astype(str)
    log = log.assign(day=days)
    timelines, summary = [], []
    for chance in (None, *forget):
        name = "minted" if chance is None else f"hand-kept, p = {chance:g}"
        with _graph_for(log, mint=chance is None) as graph:
            graph.add_many(log)
            if chance is not None:
                graph.add_many(_hand_written(log[draws >= chance]))
            by_day = _coverage(log, graph)
            timelines.append(_running(by_day).assign(index=name))
            last, unknown = timelines[-1].iloc[-1], int((by_day["indexed"] == 0).sum())
            writes = graph.repair()
            after = int(graph.audit()["repairable"].sum())
            before = int(last["missing"]), last["coverage"], last["whole_days"], unknown
            summary.append((name, *before, writes, after))
    columns = ["index", "missing", "coverage", "whole_days", "days_unknown", "repair_writes"]
    timeline = pd.concat(timelines, ignore_index=True)
    timeline.insert(0, "index", timeline.pop("index"))
    return timeline, pd.DataFrame(summary, columns=[*columns, "faults_after"])


def _hand_written(log: pd.DataFrame) -> list[tuple[str, ...]]:
    """The edges that a careful writer adds for these corrections: links, leaves and `next`."""
    paging, edges = Paging(), list[tuple[str, ...]]()
    by_day: dict[str, list[tuple[str, str, str]]] = {}
    distinct = log.drop_duplicates(["day", "predicate", "subject"])
    for day, *leaf in distinct[["day", "predicate", "subject", "hint"]].to_numpy().tolist():
        by_day.setdefault(day, []).append(tuple(leaf))
    for day, leaves in by_day.items():
        edges += [(day, *link) for link in path_to(day)]
        head = head_of(day)
        pending = iter(leaves)
        for page, count in enumerate(paging.fill(head, paging.weigh(leaves)), 1):
            if page > 1:
                edges.append((day, page_name(head, page - 1), NEXT, page_name(head, page), ""))
            edges += [(day, page_name(head, page), *leaf) for leaf in islice(pending, count)]
    return edges


def _coverage(log: pd.DataFrame, graph: Graph) -> pd.DataFrame:
    leaves = graph.corrections()
    indexed = pd.MultiIndex.from_frame(leaves[["day", "kind", "record"]])
    found = pd.MultiIndex.from_frame(log[["day", "predicate", "subject"]]).isin(indexed)
    by_day = log.assign(found=found).groupby("day")["found"]
    return by_day.agg(corrections="size", indexed="sum").reset_index()


def _running(by_day: pd.DataFrame) -> pd.DataFrame:
    filed, indexed = by_day["corrections"].cumsum(), by_day["indexed"].cumsum()
    whole = (by_day["corrections"] == by_day["indexed"]).expanding().mean()
    totals = {"corrections": filed, "missing": filed - indexed, "coverage": indexed / filed}
    return pd.DataFrame({"day": by_day["day"]} | totals | {"whole_days": whole})


def _graph_for(log: pd.DataFrame, **settings: Any) -> Graph:
    return Graph(correction_predicates=log["predicate"].unique(), **settings)


def _parts(count: int, parts: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), min(parts, count))


def _day(time: pd.Timestamp) -> str:
    return time.date().isoformat()
