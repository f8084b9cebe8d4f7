"""Figures of response sizes against a client's budget."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from treechain.plots.style import GREY, limit_line, new_figure, plain_numbers


def plot_response_sizes(sizes: pd.DataFrame, spills: pd.DataFrame, budget: int) -> Figure:
    """From `response_sizes`, with the unbounded rows of `reported_spills` marked."""
    figure, panel = new_figure("At what fan-out does a response spill?")
    for row_bytes, line in sizes.groupby("row_bytes"):
        panel.plot(line["fan_out"], line["bytes"] / 1000, label=f"{row_bytes:,}-byte rows")
    seen = spills[spills["way"] == "unbounded"]
    panel.plot(seen["rows"], seen["first_response"] / 1000, "kx", label="two reported spills")
    limit_line(panel, budget / 1000, f"budget, {budget:,} bytes")
    top = 1.3 * max(budget, seen["first_response"].max()) / 1000
    panel.set(xlabel="rows on the node", ylabel="response (KB)", xlim=(0, None), ylim=(0, top))
    figure.legend(loc="outside right center")
    return figure


def plot_safe_fan_out(table: pd.DataFrame, page_size: int) -> Figure:
    """From `safe_fan_out`."""
    figure, panel = new_figure("How many rows fit each budget?")
    for row_bytes, line in table.groupby("row_bytes"):
        panel.plot(
            line["budget"] / 1000, line["safe_fan_out"], "o-", label=f"{row_bytes:,}-byte rows"
        )
    limit_line(panel, page_size, f"a page of {page_size} leaves")
    panel.set(xlabel="budget (KB)", ylabel="rows in one response", ylim=(0, None))
    figure.legend(loc="outside right center")
    return figure


def plot_layouts(layouts: pd.DataFrame) -> Figure:
    """From `compare_layouts`."""
    figure, (arrived, largest) = new_figure("How much of the corpus reaches the model?", columns=2)
    for layout, line in layouts.groupby("layout", sort=False):
        arrived.plot(line["budget"] / 1000, line["share_arrived"], "o-", label=layout)
        largest.plot(line["budget"] / 1000, line["largest_response"] / 1000, "o-")
    budgets = np.linspace(layouts["budget"].min(), layouts["budget"].max()) / 1000
    largest.plot(budgets, budgets, "--", color=GREY, linewidth=1, label="the budget")
    arrived.set(xlabel="budget (KB)", ylabel="members that arrive", ylim=(-0.03, 1.03))
    arrived.yaxis.set_major_formatter(PercentFormatter(1))
    largest.set(xlabel="budget (KB)", ylabel="largest response (KB)", yscale="log")
    plain_numbers(largest.yaxis)
    figure.legend(loc="outside right center")
    return figure
