"""From how many hops on a skip pointer pays, and which way to read a chain is best."""

from dataclasses import dataclass, fields, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.graph import Budget, Paging
from treechain.graph.corrections import head_of
from treechain.graph.paging import PAGE_SIZE
from treechain.graph.readers import STRATEGIES, Strategy
from treechain.studies.chain_costs import MEASURES, Assumptions, Measure, log_costs
from treechain.studies.chain_lengths import (
    WeighedLog,
    chain_lengths,
    page_label,
    shares_from,
    summarize_lengths,
)
from treechain.studies.strategy_map import (
    HORIZON,
    NEVER,
    RULE_OF_THUMB,
    break_even_hops,
    cheapest,
    relative_costs,
    thumb_rates,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PHRASES = {
    "walk": "Walk the chain",
    "walk_next": "Walk the chain, asking only for `next` (`walk_next`)",
    "gallop": "Gallop",
    "last": "Keep a skip pointer, and verify it",
}


@dataclass(frozen=True, repr=False)
class BreakEven:
    """`table` has a row for each page size, strategy and measure; `lengths` one for each day.

    `fills` holds the leaves on each page of each day, at the chosen page size. `strategy` is the
    table's winner, and `best` its family: walk (also for `walk_next`), gallop or last.
    """

    table: pd.DataFrame
    strategy: Strategy
    sentence: str
    assumptions: Assumptions
    measure: Measure
    lengths: pd.DataFrame
    fills: list[list[int]]

    @property
    def best(self) -> str:
        return self.strategy.partition("_")[0]

    def under(self, assume: Assumptions) -> pd.DataFrame:
        """The table's rows for the chosen page size, under other assumptions."""
        return _table(self.fills, assume)

    @property
    def summary(self) -> pd.DataFrame:
        """The distribution of chain lengths."""
        return summarize_lengths(self.lengths).drop(columns="bucket")

    @property
    def thumb_sentence(self) -> str:
        """Under which assumptions the 5-hop rule of thumb is right."""
        cases = thumb_rates(self.assumptions, self.measure).dropna()
        rates = [
            f"{above:.2g} to {up_to:.2g} reads per append {reads} the day"
            for _, reads, above, up_to in cases.itertuples(index=False)
        ]
        if not rates:
            return (
                f"No rate of reads puts the break-even in {self.measure} at {RULE_OF_THUMB} hops."
            )
        keepers = " or the ".join(cases["keeper"].unique())
        return (
            f"The rule of thumb that a pointer pays from {RULE_OF_THUMB} hops holds in "
            f"{self.measure} only where the {keepers} "
            f"keeps it, with {', or '.join(rates)}."
        )

    def plot(self) -> "Figure":
        from treechain.plots.chains import plot_break_even

        longest = int(self.lengths["hops"].max())
        return plot_break_even(relative_costs(self.assumptions, max(longest, 30)), longest)

    def __repr__(self) -> str:
        return f"BreakEven(best={self.best!r}): {self.sentence}"


def break_even(
    events: pd.DataFrame,
    *,
    measure: Measure = "calls",
    page_size: int | None = PAGE_SIZE,
    budget: Budget | int = Budget.limit,
    **assumptions: Any,
) -> BreakEven:
    """Price every way to read a chain on this log, where each row is a leaf on its UTC day.

    `best` spends the least of `measure` at `page_size`; the table also covers pages filled to the
    budget. `assumptions` are keeper, whole_day_share, reads_per_append, reads, lost_updates and
    call_bytes: see `Assumptions`.
    """
    if measure not in MEASURES:
        raise InputError(f"measure is one of {', '.join(MEASURES)}, not {measure!r}")
    known = [field.name for field in fields(Assumptions)][:-2]
    if unknown := sorted(assumptions.keys() - set(known)):
        raise InputError(f"break_even has no assumption {unknown[0]!r}, only: {', '.join(known)}")
    given, paging = Assumptions(**assumptions), Paging(page_size, Budget.of(budget))
    workload = WeighedLog(events, paging.budget)
    chosen = paging.page_size
    cases = {size: _with_pages(given, workload, size) for size in (chosen, None)}
    lengths = chain_lengths(workload, cases)
    fills = {size: list(workload.fills(size).values()) for size in cases}
    tables = {page_label(size): _table(fills[size], case) for size, case in cases.items()}
    table = pd.concat(tables, names=["page_size"]).reset_index("page_size").reset_index(drop=True)

    rows = tables[page_label(chosen)]
    rows = rows[rows["measure"] == measure].set_index("strategy")
    winner = STRATEGIES[cheapest(dict(rows["cost"]), dict(rows["wrong_answers"]))]
    sentence = _sentence(winner, rows, measure)
    return BreakEven(table, winner, sentence, cases[chosen], measure, lengths, fills[chosen])


def _with_pages(assume: Assumptions, workload: WeighedLog, page_size: int | None) -> Assumptions:
    weight = sum(workload.weights) / len(workload)
    fit = max(1, Paging(None, workload.budget).capacity(head_of("2026-08-30"), weight))
    row_bytes = round(workload.mean_row)
    return replace(assume, leaves_per_page=min(page_size or fit, fit), row_bytes=row_bytes)


def _table(fills: list[list[int]], assume: Assumptions) -> pd.DataFrame:
    days = pd.DataFrame([(len(fill) - 1, sum(fill)) for fill in fills], columns=["hops", "events"])
    horizon = max(HORIZON, int(days["hops"].max()))
    totals = {name: log_costs(name, fills, assume) for name in STRATEGIES}
    rows = []
    for measure, name in product(MEASURES, STRATEGIES):
        hops = break_even_hops(name, measure, assume, horizon)
        share_of_days, share_of_events = shares_from(days, np.inf if hops is None else hops)
        rows.append(
            {
                "measure": measure,
                "strategy": name,
                "break_even_hops": "baseline" if name == "walk" else hops or NEVER,
                "share_of_days": share_of_days,
                "share_of_events": share_of_events,
                "cost": totals[name][measure],
                "vs_walk": totals[name][measure] / totals["walk"][measure],
                "writes": round(totals[name]["writes"]),
                "wrong_answers": totals[name]["wrong"],
            }
        )
    return pd.DataFrame(rows)


def _sentence(winner: Strategy, rows: pd.DataFrame, measure: Measure) -> str:
    if winner == "walk":
        return f"{_PHRASES[winner]}: on this log nothing else spends fewer {measure}."
    row = rows.loc[winner].to_dict()
    saved, hops = 1 - row["vs_walk"], row["break_even_hops"]
    text = (
        f"{_PHRASES[winner]}: on this log it spends {saved:.1%} fewer {measure} than the plain "
        "walk, which reads every page whole"
    )
    if hops == NEVER:
        return text + ", though no length guarantees a saving."
    return text + (
        f", and it pays from {hops} hop{'s' * (hops != 1)} on, where {row['share_of_days']:.0%} of "
        f"active days and {row['share_of_events']:.0%} of events lie."
    )
