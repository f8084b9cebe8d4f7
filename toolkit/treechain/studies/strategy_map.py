"""Where each way to read a chain beats the walk, and which is cheapest."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from treechain.graph.readers import STRATEGIES, Strategy
from treechain.studies.chain_costs import MEASURES, Assumptions, Measure, day_costs

RULE_OF_THUMB = 5  # the hops from which a skip pointer is said to pay
HORIZON = 10_000
NEVER = "never"
_TIE = 1e-12  # sums that differ by less are equal but for rounding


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


def thumb_rates(assume: Assumptions, measure: Measure = "calls") -> pd.DataFrame:
    """For each keeper and time of reading: the reads per append at which the pointer's break-even
    is the rule of thumb's. Both ends are missing where no rate makes it so."""
    rows = []
    for keeper, reads in product(("server", "client"), ("during", "after")):
        case = replace(assume, keeper=keeper, reads=reads)  # type: ignore[arg-type]
        upkeep = _excess(replace(case, reads_per_append=0), measure)
        saving = upkeep - _excess(replace(case, reads_per_append=1), measure)
        needed = np.divide(upkeep, saving, out=np.full(len(saving), np.inf), where=saving > 1e-6)
        above, up_to = needed[RULE_OF_THUMB:].max(), needed[RULE_OF_THUMB - 1 :].max()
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
