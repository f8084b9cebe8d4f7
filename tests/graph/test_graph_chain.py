import pandas as pd
import pytest
from graph_helpers import DAY, HEAD, events, leaves, pages, sql
from hypothesis import given, settings
from hypothesis import strategies as st

from treechain import Budget, Graph
from treechain.errors import InputError
from treechain.graph import Leaf, PageFullError, Paging
from treechain.graph.paging import page_name

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def test_a_correction_mints_its_path_and_a_leaf_that_points_at_the_correcting_record():
    graph = Graph()
    graph.add("new", "supersedes", "old", valid_from=DAY, hint="why")
    graph.add("new", "mentions", "other", valid_from=DAY)
    node, path = "corrections", []
    for _ in range(4):
        (fact,) = graph.query(node).facts
        node = fact.object
        path.append((fact.predicate, node, fact.derived))
    steps = [("2026", "corrections.2026"), ("08", "corrections.2026-08"), ("30", HEAD)]
    assert path == [(*step, True) for step in [*steps, ("supersedes", "new")]]
    assert fact.hint == "why" and DAY in graph.query("corrections.2026-08").facts[0].hint


def test_one_record_correcting_two_gets_two_leaves_that_end_separately():
    graph = Graph()
    for target in "ab":
        graph.add("record", "retracts", target, valid_from=DAY)
    assert graph.query(HEAD).count == 2
    graph.invalidate("record", "retracts", "a")
    assert graph.query(HEAD).count == 1 and graph.audit().empty


@pytest.mark.parametrize("count", [34, 35, 36, 34_209])
@pytest.mark.parametrize("long", [False, True])
def test_a_day_reads_back_whole_and_no_page_spills_even_when_ended(count, long):
    graph = Graph(skip_pointer=True)
    day = events(count, hint=lambda n: '記録🙂"\n' * (n * 37 % 150 if long else 1))
    graph.add_many(day)
    assert [(leaf.object, leaf.hint) for leaf in leaves(graph)] == [(e[1], e[4]) for e in day]
    length = len(pages(graph))
    assert length > -(-count // 35) - (count < 100) if long else length == -(-count // 35)
    for _, *triple, _ in day:
        graph.invalidate(*triple)
    assert leaves(graph) == []
    for page in range(1, length + 1):
        assert graph.query(page_name(HEAD, page), direction="both", status="all").size() <= 40_000


@seeded
@given(
    st.lists(st.tuples(st.sampled_from([DAY, "2026-08-31"]), st.text(max_size=50)), max_size=40),
    st.none() | st.integers(1, 5),
    st.sampled_from(["bytes", "runes"]),
)
def test_a_batch_pages_as_single_adds_do(rows, page_size, unit):
    options = {"page_size": page_size, "budget": Budget(2000, unit), "clock": lambda: "2027-01-01"}
    log = [(day, f"r{n % 30}", "qualifies", "f", hint) for n, (day, hint) in enumerate(rows)]
    batch, single = Graph(skip_pointer=True, **options), Graph(skip_pointer=True, **options)
    batch.add_many(log)
    for day, *triple, hint in log:
        single.add(*triple, valid_from=day, hint=hint)
    for one, other in zip(pages(batch), pages(single), strict=True):
        assert sorted(one.facts) == sorted(other.facts)
    assert leaves(batch) == leaves(single)
    for page in range(1, len(pages(batch)) + 1):
        assert batch.query(page_name(HEAD, page), direction="both").size(unit) <= 2000


def test_a_rollover_adds_one_next_and_changes_no_row(tmp_path):
    graph = Graph(tmp_path / "g.db")
    graph.add_many(events(35))
    before = sql(graph.path, "SELECT * FROM edges ORDER BY id")
    assert graph.add("r", "qualifies", "f", valid_from=DAY) == (3, f"{HEAD}.2", True)
    after = sql(graph.path, "SELECT * FROM edges ORDER BY id")
    assert after[: len(before)] == before
    assert [row[2] for row in after[len(before) :]] == ["qualifies", "next", "qualifies"]


def test_a_chain_can_be_followed_as_of_its_own_day():
    graph = Graph(page_size=2)
    graph.add_many([(f"{DAY}T{23 - n}:00", f"r{n}", "qualifies", "f") for n in range(6)])
    assert [leaf.object for leaf in leaves(graph, as_of=f"{DAY}T19:00")] == ["r4", "r5"]
    assert graph.query("corrections", as_of=DAY).count == 1


def test_refusal_writes_neither_the_leaf_nor_the_edge():
    graph = Graph(page_size=3, overflow="refuse")
    with pytest.raises(PageFullError, match=HEAD):
        graph.add_many(events(4))
    assert graph.query("r0").resolution == "unknown_term"
    graph.add_many(events(3))
    with pytest.raises(PageFullError):
        graph.add("r3", "qualifies", "f", valid_from=DAY)
    assert graph.query("r3").resolution == "unknown_term" and graph.audit().empty


@pytest.mark.parametrize("mint", [True, False])
def test_a_correction_too_large_for_an_empty_page_is_refused(mint):
    with pytest.raises(InputError, match="too large for a page"):
        Graph(mint=mint).add("r", "qualifies", "f", hint="é" * 19_600)


@pytest.mark.parametrize(
    "edge",
    [
        (HEAD, "qualifies", "x"),
        (f"{HEAD}.2", "next", f"{HEAD}.3"),
        (f"{HEAD}.9", "note", "x"),
        (HEAD, "last", f"{HEAD}.2"),
        ("corrections.2026-08", "note", "x"),
    ],
)
def test_callers_cannot_write_on_minted_nodes(edge):
    graph = Graph(page_size=2)
    graph.add_many(events(3))
    with pytest.raises(InputError, match="minted"):
        graph.add(*edge)


@pytest.mark.parametrize(
    "edge",
    [(HEAD, "next", f"{HEAD}.2"), (HEAD, "qualifies", "r0"), ("corrections.2026-08", "30", HEAD)],
)
def test_callers_cannot_end_the_index(edge):
    graph = Graph(page_size=2)
    graph.add_many(events(3))
    with pytest.raises(InputError, match="minted"):
        graph.invalidate(*edge)


def test_since_reads_by_valid_day_and_after_misses_nothing():
    graph = Graph(page_size=2)
    assert graph.corrections(since=DAY).empty
    graph.add_many(events(25) + events(1, "2026-07-01", start=25))
    seen = graph.corrections(since="2026-08-01")
    assert seen["record"].tolist() == [f"r{n}" for n in range(25)]
    assert graph.corrections(until="2026-07-01")["record"].tolist() == ["r25"]
    graph.add("late", "retracts", "f", valid_from="2020-01-01", hint="filed late")
    graph.add("brief", "qualifies", "f", valid_from=DAY)
    graph.invalidate("brief", "qualifies", "f")
    news = graph.corrections(after=seen.attrs["cursor"])
    assert news[["kind", "record", "hint"]].to_numpy().tolist() == [
        ["retracts", "late", "filed late"],
        ["qualifies", "brief", ""],
    ]
    assert graph.corrections(after=news["cursor"].max()).empty
    assert "brief" not in set(graph.corrections(since=DAY)["record"])


def test_predicates_and_namespace_are_settings():
    graph = Graph(correction_predicates=["corrects"], namespace="errata")
    graph.add_many([(DAY, "a", "corrects", "b"), (DAY, "c", "qualifies", "d")])
    assert [fact.object for fact in graph.query(f"errata.{DAY}").facts] == ["a"]


def test_add_many_takes_zoned_times_numbers_as_ids_and_missing_hints():
    log = {"subject": [7], "predicate": "qualifies", "object": [8], "hint": [None]}
    graph = Graph()
    graph.add_many(pd.DataFrame(log | {"time": pd.to_datetime(["2026-08-31T01:00+02:00"])}))
    assert [(fact.object, fact.hint) for fact in graph.query(HEAD).facts] == [("7", "")]


def test_filing_mints_the_named_tree_and_chains_every_level():
    graph = Graph(page_size=3)
    where = {"wing": "x", "tier": "must"}
    assert graph.file("d0", namespace="auth", name="oauth", **where).writes == 3
    assert graph.file("d0", namespace="auth", name="oauth", **where).writes == 0
    for n in range(1, 8):
        graph.file(f"d{n}", namespace="auth", name=f"n{n}", **where)
        graph.file(f"d{n}", namespace=f"space{n}", name="qualifies", **where)
    assert [leaf.object for leaf in leaves(graph, "wing_x.root")] == ["wing_x.root.must"]
    assert len(leaves(graph, "wing_x.root.must")) == 8
    assert graph.invalidate("wing_x.root.must.auth", "n7", "d7") == 1
    filed = leaves(graph, "wing_x.root.must.auth")
    assert [leaf.object for leaf in filed] == [f"d{n}" for n in range(7)]
    assert graph.audit().empty and graph.corrections().empty


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"namespace": "python.3"}, "collide"),
        ({"namespace": "2"}, "collide"),
        ({"name": "next"}, "chains use"),
        ({"tier": "maybe"}, "tier"),
        ({"wing": "a.b"}, "dot"),
    ],
)
def test_names_that_would_collide_are_refused(wrong, cause):
    with pytest.raises(InputError, match=cause):
        Graph().file("d", **{"wing": "x", "tier": "ref", "namespace": "n", "name": "a"} | wrong)


@seeded
@given(st.lists(st.text(max_size=50), min_size=1, max_size=60), st.none() | st.integers(1, 9))
def test_paging_predicts_the_real_pages(hints, page_size):
    filed = [Leaf("member", f"m{n}", hint) for n, hint in enumerate(hints)]
    graph, flat = Graph(page_size=page_size, budget=3000), Graph(page_size=None, budget=10**6)
    for each in (graph, flat):
        each.mint_nodes("t", {"t.a": filed})
    paging = Paging(page_size, Budget(3000))
    planned = paging.pages("t.a", paging.weigh(filed))
    assert [page.size for page in planned] == [answer.size() for answer in pages(graph, "t.a")]
    assert paging.unpaged("t.a", paging.weigh(filed)) == flat.query("t.a").size()


def test_minting_a_changed_tree_ends_what_left_and_keeps_what_stayed():
    def members(names):
        return [Leaf("member", name) for name in names]

    graph = Graph(page_size=2)
    graph.mint_nodes("other", {"other.a": members("z")})
    graph.mint_nodes("t", {"t.a": members("abcde"), "t.gone": members("fg")})
    changed = {"t.a": members("bdf"), "t.new": members("a")}
    assert graph.mint_nodes("t", changed) == 5 + 2
    assert graph.mint_nodes("t", changed) == 0
    found = {
        node: "".join(leaf.object for leaf in leaves(graph, node))
        for node in ("t.a", "t.new", "t.gone", "other.a")
    }
    assert found == {"t.a": "bdf", "t.new": "a", "t.gone": "", "other.a": "z"}
    with pytest.raises(InputError, match="collide"):
        graph.mint_nodes("t", {"t.b": members("x"), "t.b.2": members("y")})
    assert graph.query("t.b").resolution == "unknown_term" and graph.audit().empty
