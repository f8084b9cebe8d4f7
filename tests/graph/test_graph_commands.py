import csv
import io
import json
import sys

import pytest
from graph_helpers import DAY, HEAD, events, sql

from treechain import Graph
from treechain.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["treechain", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def log(tmp_path):
    rows = [("time", "subject", "predicate", "object", "hint"), *events(700)]
    (tmp_path / "log.csv").write_text("\n".join(map(",".join, rows)))
    return tmp_path / "log.csv"


def test_audit_exits_non_zero_on_faults_and_writes_nothing(run, tmp_path):
    path = tmp_path / "g.db"
    with Graph(path, mint=False) as graph:
        graph.add_many(events(30))
    before = path.read_bytes()
    status, out, _ = run("audit", path)
    assert status == 1 and "30 missing_leaf" in out and path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
    assert len(json.loads(run("audit", path, "--format", "json")[1])) == 30
    Graph(path).repair()
    assert run("audit", path) == (0, "No faults.\n", "")
    assert "would_spill" in run("audit", path, "--budget", 3000)[1]


def test_audit_reads_each_team_of_an_agentsmemory_database(run, tmp_path):
    path = tmp_path / "memory.db"
    columns = "team_id, id, subject, predicate, object, valid_from, valid_to, source_file"
    sql(path, f"CREATE TABLE kg_triples ({columns}, extracted_at)")
    index = [
        ("corrections", "2026", "corrections.2026", "", ""),
        ("corrections.2026", "08", "corrections.2026-08", "", ""),
        ("corrections.2026-08", "30", HEAD, "", ""),
        (HEAD, "qualifies", "a" * 64, "", ""),
    ]
    teams = {
        "tidy": [*index, ("a" * 64, "qualifies", "f", "", "")],
        "lax": [
            *index,
            ("a" * 64, "qualifies", "f", DAY, "2026-09-01"),
            ("b", "retracts", "f", "2026-08-31T10:00:00Z", ""),
        ],
    }
    for team, triples in teams.items():
        for row, triple in enumerate(triples):
            values = (team, f"t{row}", *triple, "hint", f"{DAY} 09:00:00")
            sql(path, f"INSERT INTO kg_triples VALUES {values}")
    before = path.read_bytes()
    status, out, _ = run("audit", path, "--format", "csv")
    found = [(row["team"], row["fault"], row["node"]) for row in csv.DictReader(io.StringIO(out))]
    assert found == [
        ("lax", "missing_leaf", "corrections.2026-08-31"),
        ("lax", "ended_correction", HEAD),
    ]
    assert status == 1 and path.read_bytes() == before


def test_break_even_prints_its_assumptions_and_its_answer(run, log):
    status, out, _ = run("break-even", log, "--keeper", "client", "--reads-per-append", 0.01)
    assert status == 0 and "keeper=client" in out and "Best: gallop" in out
    assert (
        run("break-even", log, "--measure", "bytes")[1]
        .split("\n\n")[-1]
        .startswith("Best: walk_next,")
    )
    rows = json.loads(run("break-even", log, "--format", "json")[1])
    (row,) = [r for r in rows if list(r.values())[:3] == ["35", "calls", "last"]]
    assert (row["break_even_hops"], row["best"], row["keeper"]) == (2, "last", "server")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["audit", "missing.db"], "does not exist"),
        (["audit", "log.csv"], "not a database"),
        (["audit", "."], "folder"),
        (["serve", "log.csv"], "not a database"),
        (["serve", "new.db", "--page-size", 0], "page_size"),
        (["break-even", "missing.csv"], "missing.csv"),
        (["break-even", "log.csv", "--lost-updates", 2], "lost_updates"),
        (["break-even", "log.csv", "--reads-per-append", "nan"], "reads_per_append"),
        (["break-even", "log.csv", "--budget", 500], "budget"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(run, log, monkeypatch, arguments, cause):
    monkeypatch.chdir(log.parent)
    status, out, error = run(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1) and cause in error
    assert list(log.parent.iterdir()) == [log]
