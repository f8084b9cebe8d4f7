import pytest
from graph_helpers import DAY, HEAD, events, faults, leaves, pages, sql
from hypothesis import given, settings
from hypothesis import strategies as st

from treechain import Graph


def hand_kept(**options):
    """A graph whose index was written by hand down to the month of DAY."""
    graph = Graph(**{"mint": False} | options)
    graph.add("corrections", "2026", "corrections.2026")
    graph.add("corrections.2026", "08", "corrections.2026-08")
    return graph


def test_the_specs_incident_takes_four_writes_to_repair():
    graph = hand_kept()
    graph.add_many(events(3))
    assert graph.query(HEAD).resolution == "unknown_term"
    assert faults(graph) == [("missing_leaf", HEAD)] * 3
    assert graph.repair() == 4
    assert (graph.query(HEAD).resolution, graph.query(HEAD).count) == ("matched", 3)
    assert graph.audit().empty and graph.repair() == 0


def test_with_minting_the_incident_never_happens():
    graph = hand_kept(mint=True)
    for n in range(3):
        graph.add(f"r{n}", "qualifies", "f", valid_from=DAY)
        assert graph.query(HEAD).count == n + 1 and graph.audit().empty
    assert graph.query("corrections").count == 1


def test_repair_goes_on_where_a_hand_written_chain_ends():
    graph = hand_kept(page_size=2)
    graph.add_many(events(6))
    graph.add("corrections.2026-08", "30", HEAD)
    for page, record in [(HEAD, "r0"), (HEAD, "r1"), (f"{HEAD}.2", "r2")]:
        graph.add(page, "qualifies", record)
    graph.add(HEAD, "next", f"{HEAD}.2")
    assert len(graph.corrections()) == 3 and faults(graph) == [("missing_leaf", HEAD)] * 3
    assert graph.repair() == 4
    assert [leaf.object for leaf in leaves(graph)] == [f"r{n}" for n in range(6)]
    assert [answer.count for answer in pages(graph)] == [3, 3, 2]


def test_leaves_that_outlive_or_lack_their_correction_are_ended():
    graph = hand_kept()
    graph.add_many(events(1))
    graph.add(HEAD, "qualifies", "r0", valid_from=DAY)
    graph.add(HEAD, "retracts", "nobody")
    graph.invalidate("r0", "qualifies", "f0", at="2026-09-01")
    assert [kind for kind, _ in faults(graph)] == [
        "ended_correction",
        "orphan_leaf",
        "unlinked_node",
    ]
    assert graph.repair() == 3 and graph.audit().empty
    assert graph.query(HEAD, status="ended").facts[0].valid_to.startswith("2026-09-01")


def test_without_end_leaves_the_index_disagrees_until_repaired():
    graph = Graph(end_leaves=False)
    graph.add_many(events(2))
    graph.invalidate("r0", "qualifies", "f0")
    assert faults(graph) == [("ended_correction", HEAD)]
    assert graph.repair() == 1 and graph.corrections()["record"].tolist() == ["r1"]


def test_wide_and_spilling_nodes_are_named_and_left_to_a_person():
    graph = Graph(page_size=5, budget=10_000)
    graph.add_many([(DAY, "wide", "p", f"o{n}") for n in range(6)])
    graph.add_many([(DAY, "heavy", "p", f"o{n}", "\x01" * 900) for n in range(2)])
    graph.add_many([(f"2026-08-{n:02}", f"r{n}", "retracts", "f") for n in range(1, 32)])
    graph.add("v1.2", "next", "v1.3")
    assert faults(graph) == [("too_wide", "wide"), ("would_spill", "heavy")]
    assert not graph.audit()["repairable"].any() and graph.repair() == 0


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (f"DELETE FROM edges WHERE object = '{HEAD}.3' AND predicate = 'next'", "broken_chain"),
        (f"UPDATE edges SET object = '{HEAD}' WHERE object = '{HEAD}.3'", "broken_chain"),
        ("UPDATE edges SET valid_to = valid_from WHERE predicate = 'next'", "broken_chain"),
        (f"DELETE FROM edges WHERE subject = '{HEAD}.4'", "broken_chain"),
        (f"UPDATE edges SET object = '{HEAD}.2' WHERE predicate = 'last'", "stale_pointer"),
        ("DELETE FROM edges WHERE predicate = 'last'", "stale_pointer"),
        ("DELETE FROM edges WHERE object = 'r3'", "missing_leaf"),
        ("UPDATE edges SET valid_to = valid_from WHERE object = 'r3'", "missing_leaf"),
        ("DELETE FROM edges WHERE subject = 'r3'", "orphan_leaf"),
        ("DELETE FROM edges WHERE subject = 'corrections.2026'", "unlinked_node"),
    ],
)
def test_damage_to_a_file_is_found_and_mended(tmp_path, damage, fault):
    graph = Graph(tmp_path / "g.db", page_size=2, skip_pointer=True)
    graph.add_many(events(8))
    sql(graph.path, damage)
    assert fault in set(graph.audit()["fault"])
    assert graph.repair() > 0 and graph.audit().empty
    graph.add_many(events(3, start=8))
    records = [
        fact.subject for fact in graph.query(predicate="qualifies").facts if not fact.derived
    ]
    assert sorted(leaf.object for leaf in leaves(graph)) == sorted(records)
    assert graph.audit().empty


def test_under_refusal_repair_files_what_fits():
    graph = Graph(mint=False, page_size=2, overflow="refuse")
    graph.add_many(events(3))
    graph.repair()
    assert graph.query(HEAD).count == 2 and faults(graph) == [("missing_leaf", HEAD)]


page = st.sampled_from([HEAD, f"{HEAD}.2", f"{HEAD}.3", f"{HEAD}.5"])
record = st.sampled_from([f"r{n}" for n in range(8)])
scribble = st.tuples(page, st.sampled_from(["next", "last"]), page) | st.tuples(
    page, st.just("qualifies"), record
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(scribble, max_size=10, unique=True), st.booleans(), st.integers(0, 6))
def test_repair_mends_any_hand_written_index(scribbles, skip_pointer, count):
    graph = Graph(mint=False, page_size=3, skip_pointer=skip_pointer)
    graph.add_many(events(count) + [(DAY, *edge, "") for edge in scribbles])
    graph.repair()
    assert not graph.audit()["repairable"].any() and graph.repair() == 0
    assert {leaf.object for leaf in leaves(graph)} == {f"r{n}" for n in range(count)}
