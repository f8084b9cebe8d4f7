from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graph_helpers import DAY, HEAD, events, pages

import treechain as tc
from treechain.errors import InputError
from treechain.graph import PageFullError
from treechain.plots import open_questions as plots
from treechain.plots.style import render
from treechain.studies import open_questions as questions
from treechain.studies.chain_costs import Assumptions
from treechain.studies.chain_lengths import WeighedLog, chain_lengths, summarize_lengths
from treechain.studies.layouts import compare_layouts
from treechain.studies.spills import safe_fan_out
from treechain.studies.strategy_map import break_even_hops, thumb_rates, winner_map


def frame(rows):
    return pd.DataFrame(rows, columns=["time", "subject", "predicate", "object", "hint"])


@pytest.fixture
def log():
    """Days of 10, 35 and 400 events; the last in two hours."""
    busy = events(200, f"{DAY}T09:00", start=45) + events(200, f"{DAY}T10:00", start=245)
    return frame(events(10, "2026-07-01") + events(35, "2026-08-01", start=10) + busy)


@pytest.mark.parametrize("page_size", [35, None])
def test_chain_lengths_are_those_of_a_real_graph(page_size):
    log = frame(events(500, hint=lambda n: "é" * (n * 31 % 900)))
    graph = tc.Graph(page_size=page_size)
    graph.add_many(log)
    assert chain_lengths(log, [page_size])["pages"].tolist() == [len(pages(graph))]


def test_lengths_by_bucket(log):
    summary = summarize_lengths(chain_lengths(log, [35], ["hour", "day", "month"]))
    assert summary["max_hops"].tolist() == [5, 11, 12]
    assert summary["calls_to_read_all"].tolist() == [14, 14, 14]


def test_a_row_too_large_for_any_page_is_counted_and_takes_its_own():
    workload = WeighedLog(frame(events(3, hint=lambda n: "x" * 50_000 * (n == 1))))
    assert workload.oversized == 1 and workload.fills(35) == {DAY: [1, 1, 1]}


def test_break_even_against_sums_done_by_hand():
    newest = Assumptions(whole_day_share=0)
    assert break_even_hops("last", "calls", newest) == 2
    assert break_even_hops("gallop", "calls", replace(newest, reads="after")) == 5
    assert break_even_hops("walk_next", "calls", newest) is None
    assert break_even_hops("walk_next", "bytes", newest) == 1
    # 35·r·h(h − 1)/2 calls saved, against 2h spent.
    for rate, hops in {1: 2, 0.1: 3, 0.02: 7, 0.01: 13, 0: None}.items():
        client = replace(newest, keeper="client", reads_per_append=rate)
        assert break_even_hops("last", "calls", client) == hops
    whole = Assumptions(whole_day_share=1)
    assert [break_even_hops("last", m, whole) for m in ("calls", "rounds")] == [None, 2]
    lossy = Assumptions(lost_updates=0.01)
    assert [break_even_hops(s, "calls", lossy) for s in ("last", "last_trusted")] == [2, None]


def test_the_specs_guess_holds_exactly_within_the_stated_rates():
    cases = thumb_rates(Assumptions()).dropna()
    assert cases["keeper"].tolist() == ["client", "client"]
    for keeper, reads, above, up_to in cases.itertuples(index=False):
        rates = [above * 0.999, above * 1.001, up_to * 0.999, up_to * 1.001]
        each = [Assumptions(keeper, reads=reads, reads_per_append=rate) for rate in rates]
        assert [break_even_hops("last", "calls", case) for case in each] == [6, 5, 5, 4]


def test_best_follows_the_log_and_the_assumptions(log):
    result = tc.break_even(log)
    row = result.table.set_index(["page_size", "measure", "strategy"]).loc["35", "calls", "last"]
    assert (row["share_of_days"], row["share_of_events"]) == pytest.approx((1 / 3, 400 / 445))
    assert result.best == "last" and "2 hops" in result.sentence
    assert tc.break_even(log, keeper="client", reads_per_append=0.01).best == "gallop"
    lean = tc.break_even(log, measure="bytes")
    assert (lean.best, lean.strategy) == ("walk", "walk_next")
    assert "`walk_next`" in lean.sentence and "than the plain walk" in lean.sentence
    assert render(result.plot(), "png").startswith(b"\x89PNG")


@pytest.mark.parametrize("count", [1, 70])
def test_a_tie_goes_to_the_walk(count):
    assert tc.break_even(frame(events(count))).best == "walk"
    winners = winner_map(Assumptions(), max_hops=2, rates=[1]).query("measure == 'calls'")
    assert winners["winner"].tolist()[:3] == ["walk", "walk", "last"]


def test_break_even_refuses_what_it_cannot_price(log):
    for mistake in ({"keeper": "me"}, {"measure": "time"}, {"reads_per_apend": 1}):
        with pytest.raises(InputError, match=next(iter(mistake))):
            tc.break_even(log, **mistake)
    with pytest.raises(InputError, match="no events"):
        tc.break_even(log.head(0))


def test_safe_fan_out_is_the_last_that_fits_a_real_response():
    graph = tc.Graph(page_size=None)
    graph.add_many([(DAY, f"r{n:03}", "qualifies", "f", "x" * 300) for n in range(200)])
    two, one = (tc.graph.Answer("matched", graph.query(HEAD).facts[:n]).size() for n in (2, 1))
    ((*_, fan_out, on_page),) = safe_fan_out([two - one], [40_000]).to_numpy()
    assert on_page == graph.query(HEAD).count - 1
    row = graph.query(HEAD).facts[0]
    sizes = [tc.graph.Answer("matched", (row,) * n).size() for n in (fan_out, fan_out + 1)]
    assert sizes[0] <= 40_000 < sizes[1]


def test_overflow_policies_agree_with_a_graph_that_refuses(log):
    graph = tc.Graph(overflow="refuse")
    for time, *triple, _ in log.itertuples(index=False):
        with suppress(PageFullError):
            graph.add(*triple, valid_from=time)
    table = questions.overflow_policies(log).set_index("policy")
    assert table.loc["refuse", "writes_refused"] == len(log) - len(graph.corrections()) == 365
    assert table.loc["chain"].tolist() == [1, 0, 0, 11, 0]
    assert table.loc["subdivide by hour"].tolist() == [1, 0, 35, 2, 330]
    assert table.loc["subdivide, best case", "leaves_over"] == 0


def test_leaves_disagree_only_where_invalidation_leaves_them_open():
    log = frame([(DAY, f"v{n + 1}", "supersedes", f"v{n}", "") for n in range(5)])
    drift = questions.leaf_ending(log, checkpoints=2)
    assert drift["invalidated"].tolist() == [2, 4, 2, 4]
    assert drift["disagreeing"].tolist() == [0, 0, 2, 4]


def test_only_truncated_is_never_fooled(log):
    table = questions.limit_against_truncated(log, [35])
    errors = table[["look_whole", "rows_missed", "false_alarms"]].to_numpy().tolist()
    assert errors == [[1, 365, 0], [0, 0, 1], [0, 0, 0]]


def test_decay_follows_the_chance_of_forgetting_and_repair_undoes_it(log):
    _, summary = questions.index_decay(log, [0, 0.2, 1])
    assert summary["coverage"].tolist() == pytest.approx([1, 1, 0.8, 0], abs=0.05)
    assert summary["repair_writes"].tolist()[:2] == [0, 0]
    assert summary["repair_writes"].iloc[3] == 445 + 11 + 6
    assert not summary["faults_after"].any()


def test_the_open_questions_take_any_log():
    log = questions.corrections_of(frame([(DAY, "a", "next", "b", "x" * 50_000)] * 2))
    assert len(log) == 1 and not questions.limit_against_truncated(log)["cut"].any()
    for figure in (
        plots.plot_overflow_policies(questions.overflow_policies(log)),
        plots.plot_leaf_ending(questions.leaf_ending(log)),
        plots.plot_index_decay(questions.index_decay(log)[0]),
    ):
        assert render(figure, "png").startswith(b"\x89PNG")


def test_only_the_chained_tree_delivers_every_member_at_every_budget():
    tree = tc.TopicTree(tc.TreeConfig(max_leaf_items=64))
    vectors = np.random.default_rng(0).normal(size=(400, 8))
    tree.insert(range(400), vectors, texts=["a text " * 10] * 400)
    table = compare_layouts(tree, [4000, 50_000])
    assert table["share_arrived"].tolist() == [0, 0, 1, 0, 1, 1]
    assert ((table["largest_response"] > table["budget"]) == (table["spills"] > 0)).all()
