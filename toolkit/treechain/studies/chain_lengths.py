"""How long the chains of an event log grow. Every row is one leaf, whatever its predicate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.graph import Budget, Fact, Paging
from treechain.graph.corrections import head_of
from treechain.graph.log import event_columns
from treechain.graph.paging import PAGE_SIZE
from treechain.graph.response import row_size
from treechain.progress import progress

# How much of an instant names its bucket.
BUCKETS = {"hour": len("2026-08-30T14"), "day": len("2026-08-30"), "month": len("2026-08")}
BY_BUDGET = "budget"
HOP_BANDS = (0, 1, 2, 5, 10, 100)


class WeighedLog:
    """An event log, reduced to what paging needs: each leaf's time and weight, in the log's order.

    A row too large for any page, which a graph would refuse, takes a page of its own here and is
    counted in `oversized`.
    """

    def __init__(self, events: pd.DataFrame, budget: Budget | int = Budget.limit) -> None:
        log = event_columns(events)
        if not log.time:
            raise InputError("the event log holds no events")
        self.budget = Budget.of(budget)
        self.times = log.time
        paging, head = Paging(None, self.budget), head_of(log.time[0][: BUCKETS["hour"]])
        weights = paging.weigh(zip(log.predicate, log.subject, log.hint, strict=True))
        heaviest = paging.heaviest(head)
        if heaviest < min(weights):
            raise InputError(f"a budget of {self.budget} leaves a page no room for any event")
        self.oversized = sum(weight > heaviest for weight in weights)
        self.weights = [min(weight, heaviest) for weight in weights] if self.oversized else weights
        blank = Fact(head_of(log.time[0][: BUCKETS["day"]]), "", "", derived=True)
        self.mean_row = row_size(blank) + sum(self.weights) / len(weights)
        self._groups: dict[str, dict[str, list[int]]] = {}

    def __len__(self) -> int:
        return len(self.times)

    def describe(self) -> pd.DataFrame:
        """The log in one row."""
        days = self.groups("day")
        facts = {"events": len(self), "active_days": len(days), "first": min(days)}
        facts |= {"last": max(days), "mean_row_bytes": round(self.mean_row)}
        return pd.DataFrame([facts | {"too_large_for_a_page": self.oversized}])

    @property
    def has_time_of_day(self) -> bool:
        return len(self.groups("hour")) > len(self.groups("day"))

    def groups(self, bucket: str) -> dict[str, list[int]]:
        """The weights of each active period's leaves."""
        if bucket not in BUCKETS:
            raise InputError(f"a bucket is one of {', '.join(BUCKETS)}, not {bucket!r}")
        if bucket not in self._groups:
            groups, width = defaultdict(list), BUCKETS[bucket]
            for time, weight in zip(self.times, self.weights, strict=True):
                groups[time[:width]].append(weight)
            self._groups[bucket] = dict(sorted(groups.items()))
        return self._groups[bucket]

    def fills(self, page_size: int | None, bucket: str = "day") -> dict[str, list[int]]:
        """For each active period, the leaves on each page of its chain."""
        paging = Paging(page_size, self.budget)
        groups = self.groups(bucket)
        return {period: paging.fill(head_of(period), groups[period]) for period in groups}


def page_label(page_size: int | None) -> str:
    return BY_BUDGET if page_size is None else str(page_size)


def chain_lengths(
    events: pd.DataFrame | WeighedLog,
    page_sizes: Iterable[int | None] = (PAGE_SIZE, None),
    buckets: Iterable[str] = ("day",),
) -> pd.DataFrame:
    """One row for each chain: bucket, page_size, period, events, pages, hops and walk_calls.

    A page size of None fills pages to the budget. `walk_calls` is what walking to the newest leaf
    costs in all, if someone does it once after each event.
    """
    workload = events if isinstance(events, WeighedLog) else WeighedLog(events)
    settings = list(product(dict.fromkeys(buckets), dict.fromkeys(page_sizes)))
    rows = []
    with progress(len(settings), "Paging", "setting") as bar:
        for bucket, page_size in settings:
            for period, fill in workload.fills(page_size, bucket).items():
                walked = sum(page * leaves for page, leaves in enumerate(fill, 1))
                chain = (period, sum(fill), len(fill), len(fill) - 1, walked)
                rows.append((bucket, page_label(page_size), *chain))
            bar.update()
    columns = ["bucket", "page_size", "period", "events", "pages", "hops", "walk_calls"]
    return pd.DataFrame(rows, columns=columns)


def summarize_lengths(lengths: pd.DataFrame) -> pd.DataFrame:
    """For each bucket and page size: how long chains are, and what reading them costs."""
    rows = []
    for (bucket, page_size), chains in lengths.groupby(["bucket", "page_size"], sort=False):
        hops, events = chains["hops"].to_numpy(), chains["events"].to_numpy()
        rows.append(
            {
                "bucket": bucket,
                "page_size": page_size,
                "chains": len(chains),
                "share_chained": float(np.mean(hops > 0)),
                "median_hops": int(np.quantile(hops, 0.5, method="inverted_cdf")),
                "median_hops_by_event": int(
                    np.quantile(hops, 0.5, weights=events, method="inverted_cdf")
                ),
                "max_hops": int(hops.max()),
                "calls_to_newest": chains["walk_calls"].sum() / events.sum(),
                "calls_to_read_all": int(chains["pages"].sum()),
            }
        )
    return pd.DataFrame(rows)


def shares_from(chains: pd.DataFrame, hops: float) -> tuple[float, float]:
    """The share of chains, and of events, on chains of at least `hops` hops."""
    long = chains["hops"] >= hops
    return float(long.mean()), float(chains["events"][long].sum() / chains["events"].sum())


def length_distribution(lengths: pd.DataFrame, bands: Sequence[int] = HOP_BANDS) -> pd.DataFrame:
    """The share of chains and of events at or past each number of hops."""
    rows = [
        (bucket, page_size, hops, *shares_from(chains, hops))
        for (bucket, page_size), chains in lengths.groupby(["bucket", "page_size"], sort=False)
        for hops in bands
    ]
    columns = ["bucket", "page_size", "hops_at_least", "share_of_chains", "share_of_events"]
    return pd.DataFrame(rows, columns=columns)
