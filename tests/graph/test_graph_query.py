import json
from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treechain import Budget, Graph
from treechain.errors import InputError
from treechain.graph import Answer, Fact
from treechain.graph.response import response_size
from treechain.graph.tools import Tools
from treechain.studies.spills import reported_spills

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
names = st.text(min_size=1, max_size=12).filter(str.strip)


def objects(answer):
    return [fact.object for fact in answer.facts]


def read_on(graph, **query):
    answers = [graph.query(**query)]
    while answers[-1].resolution == "truncated":
        answers.append(graph.query(**query, cursor=answers[-1].cursor))
    return answers


@seeded
@given(st.lists(st.tuples(names, names, st.text(), st.booleans(), st.booleans()), max_size=12))
def test_computed_sizes_are_those_of_the_real_json(rows):
    end = "2026-09-01T00:00:00.000000Z"
    facts = [
        Fact(s, "p", o, valid_to=end if e else None, hint=h, derived=d) for s, o, h, e, d in rows
    ]
    answer = Answer("matched", tuple(facts))
    text = answer.to_json()
    assert text == json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
    assert (response_size(facts), response_size(facts, "runes")) == (len(text.encode()), len(text))
    assert Answer.from_json(text) == answer


def test_resolution_tells_an_unknown_term_from_an_empty_one():
    graph = Graph()
    graph.add("a", "likes", "b")
    assert graph.query("a").resolution == "matched"
    assert graph.query("b").resolution == "known_term_no_facts"
    assert graph.query("a", "hates").resolution == "known_term_no_facts"
    assert graph.query("c").resolution == graph.query(predicate="x").resolution == "unknown_term"
    graph.invalidate("a", "likes", "b")
    assert graph.query(predicate="likes").resolution == "known_term_no_facts"


def test_directions_keep_the_order_of_writing_and_show_a_loop_once():
    graph = Graph()
    for subject, target in ["ab", "ca", "aa", "ad"]:
        graph.add(subject, "p", target)
    assert objects(graph.query("a")) == ["b", "a", "d"]
    assert [f.subject for f in graph.query("a", direction="incoming").facts] == ["c", "a"]
    assert objects(graph.query("a", direction="both")) == ["b", "a", "a", "d"]


@pytest.mark.parametrize(
    ("as_of", "current", "ended"),
    [
        (None, ["new"], ["old"]),
        ("2025-12-31", [], []),
        ("2026-01-01", ["old"], []),
        ("2026-03-01T23:00:00Z", ["old"], []),
        ("2026-03-01T23:00:00-02:00", ["new"], ["old"]),
    ],
)
def test_status_is_judged_at_as_of(as_of, current, ended):
    graph = Graph()
    graph.add("a", "is", "old", valid_from="2026-01-01")
    graph.add("a", "is", "new", valid_from=date(2026, 3, 2))
    graph.invalidate("a", "is", "old", at="2026-03-01")
    found = {
        s: objects(graph.query("a", as_of=as_of, status=s)) for s in ("current", "ended", "all")
    }
    assert found == {"current": current, "ended": ended, "all": ended + current}


def test_times_are_utc_and_default_to_the_clock():
    graph = Graph(clock=lambda: datetime(2026, 8, 30, 12, tzinfo=UTC))
    graph.add("a", "qualifies", "b")
    graph.add("c", "qualifies", "d", datetime(2026, 8, 31, 1, tzinfo=timezone(timedelta(hours=2))))
    (fact,) = graph.query("a").facts
    assert fact.valid_from == fact.recorded_at == "2026-08-30T12:00:00.000000Z"
    assert objects(graph.query("corrections.2026-08-30")) == ["a", "c"]


def test_an_open_edge_is_added_once_and_an_ended_one_can_return():
    graph = Graph()
    assert graph.add("a", "qualifies", "b").writes == 5
    assert graph.add("a", "qualifies", "b").writes == 0
    assert [graph.invalidate("a", "qualifies", "b") for _ in range(2)] == [2, 0]
    graph.add("a", "qualifies", "b")
    assert (graph.query("a").count, graph.query("a", status="all").count) == (1, 2)


@seeded
@given(
    st.lists(st.text(max_size=60), min_size=1, max_size=30),
    st.none() | st.integers(1, 8),
    st.integers(800, 3000),
    st.sampled_from(["bytes", "runes"]),
)
def test_bounded_answers_fit_and_add_up_to_the_whole(hints, limit, size, unit):
    graph = Graph()
    graph.add_many([("2026-01-01", "hub", "p", f"o{n}", hint) for n, hint in enumerate(hints)])
    answers = read_on(graph, entity="hub", limit=limit, budget=Budget(size, unit))
    assert [fact.hint for answer in answers for fact in answer.facts] == hints
    left = len(hints)
    for answer in answers:
        left -= answer.count
        assert answer.size(unit) <= size and answer.count <= (limit or answer.count)
        assert (answer.withheld, answer.resolution) == (left, "truncated" if left else "matched")


def test_an_answer_that_just_fits_is_whole():
    graph = Graph()
    graph.add_many([("2026-01-01", "hub", "p", f"o{n}") for n in range(10)])
    size = graph.query("hub").size()
    assert graph.query("hub", limit=10, budget=size).resolution == "matched"
    assert graph.query("hub", budget=size - 1).resolution == "truncated"


def test_withheld_follows_writes_between_pages():
    graph = Graph()
    graph.add_many([("2026-01-01", "hub", "p", f"o{n}") for n in range(10)])
    first = graph.query("hub", limit=2)
    graph.add("hub", "p", "late")
    second = graph.query("hub", limit=2, cursor=first.cursor)
    graph.invalidate("hub", "p", "o9")
    third = graph.query("hub", limit=2, cursor=second.cursor)
    assert [answer.withheld for answer in (first, second, third)] == [8, 7, 4]
    with pytest.raises(InputError, match="cursor"):
        graph.query("o1", limit=2, cursor=first.cursor)


def test_the_specs_spills_are_lost_unbounded_flagged_bounded_and_whole_when_chained():
    table = reported_spills().set_index("way")
    lost, cut, chained = (table.loc[way] for way in ("unbounded", "bounded", "chain"))
    assert lost["first_response"].tolist() == [62_952, 58_862]
    assert lost["rows_arrived"].tolist() == [0, 0] and set(lost["resolution"]) == {"matched"}
    assert set(cut["resolution"]) == {"truncated"} and (cut["rows_arrived"] > 60).all()
    assert chained["rows_arrived"].tolist() == [109, 99]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda g: g.query(), "entity, a predicate"),
        (lambda g: g.query("a", direction="up"), "direction"),
        (lambda g: g.query("a", status="open"), "status"),
        (lambda g: g.query("a", limit=0), "limit"),
        (lambda g: g.query("a", budget=50), "cannot hold the next row"),
        (lambda g: g.query("a", cursor="zz"), "cursor"),
        (lambda g: g.query("a", as_of="30/08/2026"), "as_of must be an ISO date"),
        (lambda g: g.add(" ", "p", "b"), "subject"),
        (lambda g: g.add("a", "p", None), "object"),
        (lambda g: g.add("a", "p", "\ud800"), "Unicode"),
        (lambda g: g.add("a", "p", "c", valid_from=pd.NaT), "valid_from"),
        (lambda g: g.add("a", "p", "c", valid_from=20260830), "valid_from"),
        (lambda g: g.add("a", "p", "c", "2026-02-01", "2026-01-01"), "before"),
        (lambda g: g.add("a", "p", "c", hint="x" * 40_000), "too large"),
        (lambda g: g.invalidate("a", "p", "nothing"), "no edge"),
        (lambda g: g.invalidate("a", "p", "b", at="2020-01-01"), "before it began"),
        (lambda g: g.corrections(after="2026-01-01"), "cursor"),
        (lambda g: g.corrections(after=float("nan")), r'attrs\["cursor"\]'),
        (lambda g: g.add(True, "p", "b"), "subject"),
        (lambda g: g.add(1.0, "p", "b"), "subject"),
        (lambda g: g.add_many("events.csv"), "read_events"),
        (lambda g: g.add_many(pd.DataFrame({"time": ["2026-01-01"]})), "no column 'subject'"),
        (lambda g: g.add_many([("2026-01-01", "a", "p", "c"), ("x", "a", "p", "d")]), "row 1"),
        (lambda g: g.add_many([("2026-01-01", "a", "p", "c"), (None, "a", "p", "d")]), "row 1"),
        (lambda g: g.add_many([("2026-01-01", "a", "p", "c"), ("2026-01-01", "a", "p")]), "row 1"),
        (lambda g: g.add_many(pd.DataFrame(index=range(5_000_001))), "limit is 5,000,000"),
        (lambda g: Graph(page_size=0), "page_size"),
        (lambda g: Graph(budget=100), "budget"),
        (lambda g: Graph(overflow="drop"), "overflow"),
        (lambda g: Graph(pagesize=3), "no setting 'pagesize'"),
        (lambda g: Graph(correction_predicates=["next"]), "chains use"),
    ],
)
def test_a_mistake_names_its_cause_and_changes_nothing(mistake, cause):
    graph = Graph()
    graph.add("a", "p", "b", valid_from="2026-01-01")
    before = graph.query("a", status="all")
    with pytest.raises(InputError, match=cause):
        mistake(graph)
    assert graph.query("a", status="all") == before


def test_an_integer_name_is_its_digits_in_every_call():
    graph = Graph()
    graph.add_many([("2026-01-01", 1, "p", 2), ("2026-01-01", 1, "p", "x")])
    graph.add(1, "p", 0)
    assert objects(graph.query(1)) == objects(graph.query("1")) == ["2", "x", "0"]
    assert graph.invalidate(1, "p", 2) == 1


def test_add_many_takes_an_end_as_add_does():
    one, many = (Graph(clock=lambda: "2026-09-09") for _ in range(2))
    rows = [("2026-08-30", f"r{end}", "retracts", "x", "", end) for end in (None, "2026-09-01")]
    for time, *triple, hint, end in rows:
        one.add(*triple, time, end, hint)
    many.add_many(rows)
    for graph in (one, many):
        assert graph.query("corrections.2026-08-30", status="ended").count == 1
    everything = {"entity": "x", "direction": "incoming", "status": "all"}
    assert many.query(**everything) == one.query(**everything)
    for end, message in (("2026-08-29", "is before"), ("soon", "must be an ISO date")):
        with pytest.raises(InputError, match=f"valid_to in row 1 .*{message}"):
            many.add_many([rows[0], (*rows[1][:5], end)])


def test_a_filter_sees_one_page_as_the_tool_warns():
    graph = Graph(page_size=2)
    graph.add_many([("2026-08-30", f"r{n}", "retracts", "x") for n in range(3)])
    page = "corrections.2026-08-30"
    assert [fact.predicate for fact in graph.query(page, "retracts").facts] == ["retracts"] * 2
    assert graph.query(page, status="ended").count == 0
    assert graph.query(page, "next").count == 1
    assert "one such page only" in Tools.query.__doc__
