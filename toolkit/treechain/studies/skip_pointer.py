"""From how many hops on a skip pointer pays, and which way to read a chain is best."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.graph import Budget, Paging
from treechain.graph.paging import ENDED_ROW, PAGE_SIZE
from treechain.graph.readers import STRATEGIES, Strategy
from treechain.studies.chain_costs import MEASURES, Assumptions, Measure, day_costs, log_costs
from treechain.studies.chain_lengths import (
    Workload,
    chain_lengths,
    head_of,
    page_label,
    shares_from,
    summarize_lengths,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SPEC_GUESS = 5
HORIZON = 10_000
NEVER = "never"
_TIE = 1e-12  # sums that differ by less are equal but for rounding
_PHRASES = {
    "walk": "Walk the chain",
    "walk_next": "Walk the chain, asking only for `next`",
    "gallop": "Gallop",
    "last": "Keep a skip pointer, and verify it",
}


def break_even_hops(
    strategy: Strategy, measure: Measure, assume: Assumptions, horizon: int = HORIZON
) -> int | None:
    """The fewest hops from which `strategy` beats the walk at every length up to `horizon`.

    None if it never does. A strategy that gives wrong answers does not beat one that gives none.
    """
    own, walk = day_costs(strategy, horizon, assume), day_costs("walk", horizon, assume)
    wins = (getattr(own, measure) < getattr(walk, measure) * (1 - _TIE)) & (own.wrong == 0)
    return int(np.flatnonzero(~wins).max(initial=-1)) + 1 if wins[-1] else None


def cheapest(costs: Mapping[Strategy, Any], wrong: Mapping[Strategy, Any]) -> Any:
    """The index in STRATEGIES of the cheapest that is never wrong. They are in order of
    simplicity, and a tie goes to the simpler."""
    priced = np.array([np.where(wrong[name] > 0, np.inf, costs[name]) for name in STRATEGIES])
    return np.argmax(priced <= priced.min(axis=0) * (1 + _TIE), axis=0)


def spec_guess(assume: Assumptions, measure: Measure = "calls") -> pd.DataFrame:
    """For each keeper and time of reading: the reads per append at which the pointer's break-even
    is the spec's 5 hops. Both ends are missing where no rate makes it so."""
    rows = []
    for keeper, reads in product(("server", "client"), ("during", "after")):
        case = replace(assume, keeper=keeper, reads=reads)  # type: ignore[arg-type]
        upkeep = _excess(replace(case, reads_per_append=0), measure)
        saving = upkeep - _excess(replace(case, reads_per_append=1), measure)
        needed = np.divide(upkeep, saving, out=np.full(len(saving), np.inf), where=saving > 1e-6)
        above, up_to = needed[SPEC_GUESS:].max(), needed[SPEC_GUESS - 1 :].max()
        rows.append((keeper, reads, *((above, up_to) if above < up_to else (np.nan, np.nan))))
    return pd.DataFrame(rows, columns=["keeper", "reads", "reads_per_append_above", "up_to"])


def _excess(assume: Assumptions, measure: Measure) -> Any:
    pointer, walk = day_costs("last", HORIZON, assume), day_costs("walk", HORIZON, assume)
    return getattr(pointer, measure) - getattr(walk, measure)


def break_even_sweep(assume: Assumptions, **varied: Iterable[Any]) -> pd.DataFrame:
    """The verified pointer's break-even in each measure, for every mix of the varied settings."""
    rows = []
    for values in product(*varied.values()):
        case = dict(zip(varied, values, strict=True))
        hops = {m: break_even_hops("last", m, replace(assume, **case)) for m in MEASURES}
        rows.append(case | {m: NEVER if h is None else h for m, h in hops.items()})
    return pd.DataFrame(rows)


def winner_map(
    assume: Assumptions, max_hops: int = 1000, rates: Iterable[float] | None = None
) -> pd.DataFrame:
    """The cheapest strategy for each keeper, measure, rate of reads and number of hops."""
    rates = [10 ** (step / 8) for step in range(-32, 9)] if rates is None else rates
    frames = []
    for keeper, rate in product(("server", "client"), rates):
        case = replace(assume, keeper=keeper, reads_per_append=rate)  # type: ignore[arg-type]
        costs = {name: day_costs(name, max_hops, case) for name in STRATEGIES}
        wrong = {name: cost.wrong for name, cost in costs.items()}
        for measure in MEASURES:
            best = cheapest({name: getattr(cost, measure) for name, cost in costs.items()}, wrong)
            winners = pd.Categorical.from_codes(best, pd.Index(STRATEGIES))
            where = {"keeper": keeper, "measure": measure, "reads_per_append": rate}
            frames.append(pd.DataFrame(where | {"hops": range(max_hops + 1), "winner": winners}))
    return pd.concat(frames, ignore_index=True)


def winner_ranges(winners: pd.DataFrame) -> pd.DataFrame:
    """A `winner_map` as text: for each case, the runs of hops with the same winner."""
    cases = ["keeper", "reads_per_append", "measure"]
    rows = []
    for case, line in winners.groupby(cases, sort=False):
        starts = line[line["winner"] != line["winner"].shift()]
        runs = zip(starts["winner"], starts["hops"], strict=True)
        rows.append((*case, ", ".join(f"{name} from {hops}" for name, hops in runs)))
    return pd.DataFrame(rows, columns=[*cases, "winner_by_hops"])


@dataclass(frozen=True, repr=False)
class BreakEven:
    """`table` has a row for each page size, strategy and measure; `lengths` one for each day."""

    table: pd.DataFrame
    best: str
    sentence: str
    assumptions: Assumptions
    measure: Measure
    lengths: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """The distribution of chain lengths."""
        return summarize_lengths(self.lengths).drop(columns="bucket")

    @property
    def spec_sentence(self) -> str:
        """Under which assumptions the spec's guess is right."""
        cases = spec_guess(self.assumptions, self.measure).dropna()
        rates = [
            f"the {keeper} keeps the pointer, with {above:.2g} to {up_to:.2g} reads per append "
            f"{reads} the day"
            for keeper, reads, above, up_to in cases.itertuples(index=False)
        ]
        if not rates:
            return f"No rate of reads puts the break-even in {self.measure} at {SPEC_GUESS} hops."
        return f"The spec's {SPEC_GUESS} hops is right in {self.measure} where " + (
            ", or where ".join(rates) + "."
        )

    def plot(self) -> "Figure":
        from treechain.plots.chains import plot_break_even

        longest = int(self.lengths["hops"].max())
        return plot_break_even(relative_costs(self.assumptions, max(longest, 30)), longest)

    def __repr__(self) -> str:
        return f"BreakEven(best={self.best!r}): {self.sentence}"


def relative_costs(assume: Assumptions, max_hops: int) -> pd.DataFrame:
    """A day's cost under each strategy, as a multiple of the walk's, by measure and hops."""
    costs = {name: day_costs(name, max_hops, assume) for name in STRATEGIES}
    frames = [
        pd.DataFrame(
            {"strategy": name, "measure": measure, "hops": range(max_hops + 1)}
            | {"vs_walk": getattr(costs[name], measure) / getattr(costs["walk"], measure)}
        )
        for name, measure in product(STRATEGIES, MEASURES)
    ]
    return pd.concat(frames, ignore_index=True)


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
    workload = Workload(events, paging.budget)
    cases = {size: _with_pages(given, workload, size) for size in (paging.page_size, None)}
    lengths = chain_lengths(workload, cases)
    tables = [_table(workload, size, case, lengths) for size, case in cases.items()]

    rows = tables[0][tables[0]["measure"] == measure].set_index("strategy")
    winner = STRATEGIES[cheapest(dict(rows["cost"]), dict(rows["wrong_answers"]))]
    best = winner.partition("_")[0]
    table = pd.concat(tables, ignore_index=True)
    sentence = _sentence(winner, rows, measure)
    return BreakEven(table, best, sentence, cases[paging.page_size], measure, lengths)


def _with_pages(assume: Assumptions, workload: Workload, page_size: int | None) -> Assumptions:
    head = head_of("2026-08-30")
    ended_row = ENDED_ROW + len(head) + sum(workload.weights) / len(workload)
    fit = max(1, int(Paging(None, workload.budget).room(head) // ended_row))
    row_bytes = round(workload.mean_row)
    return replace(assume, leaves_per_page=min(page_size or fit, fit), row_bytes=row_bytes)


def _table(
    workload: Workload, page_size: int | None, assume: Assumptions, lengths: pd.DataFrame
) -> pd.DataFrame:
    label = page_label(page_size)
    days, fills = lengths[lengths["page_size"] == label], list(workload.fills(page_size).values())
    horizon = max(HORIZON, int(days["hops"].max()))
    totals = {name: log_costs(name, fills, assume) for name in STRATEGIES}
    rows = []
    for measure, name in product(MEASURES, STRATEGIES):
        hops = break_even_hops(name, measure, assume, horizon)
        share_of_days, share_of_events = shares_from(days, np.inf if hops is None else hops)
        rows.append(
            {
                "page_size": label,
                "measure": measure,
                "strategy": name,
                "break_even_hops": NEVER if hops is None else hops,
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
    text = f"{_PHRASES[winner]}: on this log it spends {saved:.1%} fewer {measure} than the walk"
    if hops == NEVER:
        return text + ", though no length guarantees a saving."
    return text + (
        f", and it pays from {hops} hop{'s' * (hops != 1)} on, where {row['share_of_days']:.0%} of "
        f"active days and {row['share_of_events']:.0%} of events lie."
    )
