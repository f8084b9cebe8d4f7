"""The result of `tune`: the runs, their means, and the budget that they recommend."""

from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.readable import whole_sizes
from treechain.studies import advice
from treechain.studies.plan import Plan
from treechain.studies.trial import grow, shuffled
from treechain.studies.variants import Variant
from treechain.tree.config import TreeConfig
from treechain.tree.layout import Array
from treechain.tree.topic_tree import TopicTree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BUDGET = "max_leaf_items"
_PARTS = {
    "overview": "recommended spill_share leaves largest_leaf leaf_{} server_calls server_{}",
    "spills": "leaf_{} largest_leaf_{} spill_share spill_share_sd spilling_leaves "
    "extra_calls_chained fits",
    "shape": "leaves leaves_sd depth fill largest_leaf largest_leaf_sd overfull_leaves "
    "deferred_splits forced_splits",
    "quality": "radius radius_sd purity purity_sd ami ami_sd self_routed self_routed_sd",
    "server": "server_rows server_calls server_{} server_{}_sd server_calls_chained "
    "server_{}_chained",
    "agent": "agent_rows agent_calls agent_{} agent_{}_sd agent_calls_chained agent_{}_chained",
}


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """`runs` has a row for each tree: by variant, then by order. See docs/metrics.md."""

    plan: Plan
    runs: pd.DataFrame
    vectors: Array

    @property
    def settings(self) -> list[str]:
        """The columns, other than the budget, that tell the variants apart."""
        return [name for name in self.plan.variants[0].names if name != BUDGET]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each figure's mean over the orders, with its standard deviation as `<figure>_sd`."""
        names = pd.DataFrame([variant.names for variant in self.plan.variants])
        figures = self.runs.drop(columns=[*names, "order", "worst_leaf_members"])
        columns, orders = {}, len(self.plan.seeds)
        for name, cells in figures.select_dtypes("number").items():
            values = cells.to_numpy(float).reshape(-1, orders)
            columns[name] = values.mean(axis=1)
            columns[f"{name}_sd"] = (values - values[:, :1]).std(axis=1, ddof=int(orders > 1))
        table = pd.concat([names, pd.DataFrame(columns)], axis=1)
        table["fits"] = advice.fits(table["spill_share"], self.plan.spill_tolerance)
        cost = f"server_{self.plan.paging.budget.unit}"
        ranked = table[table["fits"]].sort_values([BUDGET, cost], ascending=[False, True])
        table["recommended"] = table.index.isin(ranked.index[:1])
        return table

    @property
    def best(self) -> int | None:
        """The largest budget at which few enough members spill. None if there is no such budget."""
        return None if self.config is None else self.config.max_leaf_items

    @property
    def config(self) -> TreeConfig | None:
        """The settings behind `best`. Of several rules that reach it, the cheapest to read."""
        return self._central.config if self.table["recommended"].any() else None

    @property
    def sentences(self) -> list[str]:
        """The recommendation, and then what qualifies it."""
        rules = {name: self._central.names[name] for name in self.settings}
        chosen = self.where(**rules)
        return advice.sentences(chosen.plan, chosen.table, chosen.runs)

    @property
    def recommendation(self) -> str:
        return " ".join(self.sentences)

    @property
    def choices(self) -> pd.DataFrame:
        """For each set of rules, the row of its largest budget that fits, or of its least spill."""
        unit, rows = self.plan.paging.budget.unit, []
        for _, table in self.table.groupby(self.settings, sort=False):
            fitting = table.index[table["fits"]]
            rows.append(fitting[-1] if len(fitting) else table["spill_share"].idxmin())
        costs = [f"{reader}_{cost}" for reader in ("server", "agent") for cost in ("calls", unit)]
        columns = [*self.settings, BUDGET, "fits", "spill_share", "leaves", "largest_leaf", *costs]
        return self.table.loc[rows, columns].reset_index(drop=True)

    @property
    def fingerprints(self) -> dict[str, list[str]]:
        """For each variant, the fingerprint of each order's tree."""
        if not self.plan.fingerprints:
            raise InputError("this sweep kept no fingerprints: call tune with fingerprints=True")
        names = [advice.spell(variant.names) for variant in self.plan.variants]
        prints = self.runs["fingerprint"].to_numpy().reshape(len(names), -1)
        return dict(zip(names, prints.tolist(), strict=True))

    def where(self, **names: Any) -> "Tuning":
        """The part of the sweep with these values in its table, such as `rules="tuned"`."""
        kept = [names.items() <= variant.names.items() for variant in self.plan.variants]
        if not any(kept):
            raise InputError(f"no tree of this sweep has {advice.spell(names)}")
        variants = [variant for variant, keep in zip(self.plan.variants, kept, strict=True) if keep]
        runs = self.runs[np.repeat(kept, len(self.plan.seeds))].reset_index(drop=True)
        return Tuning(replace(self.plan, variants=variants), runs, self.vectors)

    def tree(self, order: int | None = None) -> TopicTree:
        """The recommended tree of one order (the first), grown again with its ids and texts.

        Held-out queries are not in it. Where nothing fits, it is the tree that spills least.
        """
        seed = self.plan.seeds[0] if order is None else order
        if seed not in self.plan.seeds:
            raise InputError(f"the orders are {self.plan.seeds}, not {order!r}")
        return grow(
            self._central, self.vectors, shuffled(self.plan.members, seed), self.plan.corpus
        )

    def view(self, part: str = "overview") -> pd.DataFrame:
        """A readable part of `table`: overview, spills, shape, quality, server or agent."""
        if part not in _PARTS:
            raise InputError(f"the parts are {', '.join(_PARTS)}, not {part!r}")
        wanted = _PARTS[part].replace("{}", self.plan.paging.budget.unit).split()
        return self.table[
            [*self.settings, BUDGET, *(name for name in wanted if name in self.table)]
        ]

    def plot(self) -> "Figure":
        """The share that spills at each budget, beside the frontier of size against calls."""
        from treechain.plots.tuning import overview

        return overview(self)

    @property
    def _central(self) -> Variant:
        table = self.table
        at = table["recommended"].argmax() if table["fits"].any() else table["spill_share"].argmin()
        return self.plan.variants[int(at)]

    def __repr__(self) -> str:
        view = self.view().round(3)
        table = view.to_string(index=False, formatters=whole_sizes(view))
        return f"{self.recommendation}\n\n{table}"

    def _repr_html_(self) -> str:
        view = self.view().round(3)
        table = view.to_html(index=False, border=0, formatters=whole_sizes(view))
        return f'<div class="tex2jax_ignore"><p>{escape(self.recommendation)}</p>{table}</div>'
