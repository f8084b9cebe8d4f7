import heapq
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from made_up import made_up, pages_of
from sklearn.metrics import adjusted_mutual_info_score

import treechain as tc
from treechain import cli
from treechain.errors import InputError
from treechain.graph import Budget
from treechain.plots.style import render
from treechain.studies.agreement import agreement

CORPUS, VECTORS = made_up()
QUERIES = VECTORS[:60] + np.random.RandomState(1).normal(size=(60, 24)).astype(np.float32)
GRID = [16, 32, 48, 64, 96, 128, 192, 256]


def tune(grid, corpus=CORPUS, **settings):
    return tc.tune(corpus, grid, **{"vectors": VECTORS, "fingerprints": True, **settings})


@pytest.fixture(scope="module")
def food():
    corpus = tc.load_corpus("food", limit=10_000)
    vectors = tc.embed(corpus.text)
    return lambda grid, **settings: tc.tune(corpus, grid, vectors=vectors, **settings)


def test_on_real_text_tiny_budgets_change_nothing_and_half_the_response_lowers_the_best(food):
    best = food(GRID).best
    assert type(best) is int
    assert GRID[0] < best < GRID[-1]
    assert food([4, 8, *GRID]).best == best
    assert food(GRID, budget=20_000).best < best


def test_best_is_the_largest_budget_whose_mean_spill_is_within_the_tolerance():
    for tolerance in (0, 0.05, 0.6):
        tuning = tune(GRID, budget=18_000, spill_tolerance=tolerance)
        means = tuning.runs.groupby("max_leaf_items")["spill_share"].agg(["mean", "std"])
        assert tuning.best == means.index[means["mean"] <= tolerance].max()
        assert np.allclose(tuning.table[["spill_share", "spill_share_sd"]], means)
        assert tuning.table.query("recommended")["max_leaf_items"].tolist() == [tuning.best]
    assert tuning.runs["fingerprint"].is_unique


def test_the_recommendation_says_what_the_runs_show():
    tuning = tune(GRID, budget=25_000)
    runs, text = tuning.runs, tuning.recommendation
    own = runs[runs["spill_share"] <= 0.01].groupby("order")["max_leaf_items"].max()
    worst = runs[runs["max_leaf_items"] == tuning.best]["largest_leaf_bytes"].max()
    assert text.startswith(f"Use max_leaf_items={tuning.best} ")
    assert f"choose {', '.join(map(str, own))}." in text
    assert f"in {worst:,} bytes" in text
    assert "; max_leaf_items=" in text and "budget" not in text
    assert "edge" not in text
    assert "holds 1,350 texts, and the queries are 150 other texts, held out" in text
    assert render(tuning.plot(), "png").startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("grid", "budget", "best", "words"),
    [
        ([8, 16], 40_000, 16, "upper edge"),
        ([8, 512], 10_000, 8, "lower edge"),
        ([8, 2000], 10**6, 2000, "fits in one leaf"),
        ([128, 256], 5_000, None, "Nothing fits"),
        ([8], 300, None, "too large for any page"),
    ],
)
def test_edges_are_said_plainly(grid, budget, best, words):
    tuning = tune(grid, budget=budget, orders=1)
    assert tuning.best == best
    assert words in tuning.recommendation
    assert render(tuning.plot(), "png")


def test_only_rules_that_can_defer_a_split_warn_of_other_orders():
    tuning = tune([32], orders=1, config=["reference", "tuned"], split_cut=["natural", "balanced"])
    for rules, cut in tuning.table[["rules", "split_cut"]].to_numpy():
        text = tuning.where(rules=rules, split_cut=cut).recommendation
        assert ("another order can overgrow a leaf" in text) == (cut == "natural")


def test_the_default_grid_brackets_the_answer_at_any_budget():
    for budget in (4_000, 40_000):
        tuning = tune(None, budget=budget, orders=1, max_children=8)
        assert tuning.table["fits"].iloc[0]
        assert not tuning.table["fits"].iloc[-1]


def test_a_rows_fields_and_id_length_set_its_size():
    def size(**settings):
        return tune([64], orders=1, **settings).table["leaf_bytes"].item()

    assert size(fields=["id"]) == size(hint_length=0) < size(hint_length=3) < size()
    assert size(fields=["text", "label"]) > size()
    assert size(id_length=64) == size(corpus=CORPUS.assign(id=CORPUS["id"].str.zfill(64)))


@pytest.mark.parametrize(
    ("unit", "page_size", "settings"),
    [
        ("bytes", 35, {}),
        ("runes", None, {"config": "tuned", "max_children": 40}),
        ("bytes", 5, {"growth": "nest", "ambiguity_margin": 0.02}),
    ],
)
def test_every_figure_is_that_of_reading_a_published_graph(unit, page_size, settings):
    budget = Budget(9_000, unit)
    tuning = tune([48], orders=1, queries=QUERIES, budget=budget, page_size=page_size, **settings)
    run, tree = tuning.runs.iloc[0], tuning.tree()
    assert tree.fingerprint() == run["fingerprint"]
    whole, paged = (
        tc.Graph(page_size=None, budget=2**40),
        tc.Graph(page_size=page_size, budget=budget),
    )
    tc.publish(tree, whole)
    tc.publish(tree, paged)

    topics = tree.topics().set_index("key")
    answers = {key: whole.query(f"topics.{key}") for key in topics.index}
    chains = {key: pages_of(paged, f"topics.{key}") for key in topics.index}
    topics["size"] = [answer.size(unit) for answer in answers.values()]
    topics["pages"] = [len(chain) for chain in chains.values()]
    topics["chained"] = [sum(page.size(unit) for page in chain) for chain in chains.values()]
    leaves = topics[topics["is_leaf"]]
    spilling = leaves[leaves["size"] > budget.limit]
    assert 0 < len(spilling) < len(leaves)
    assert run[f"leaf_{unit}"] == leaves["size"].mean()
    assert run[f"largest_leaf_{unit}"] == leaves["size"].max() == leaves["size"][run["worst_leaf"]]
    assert run["spill_share"] == spilling["count"].sum() / len(tree)
    assert run["extra_calls_chained"] == leaves["pages"].mean() - 1 > 0
    assert run["leaves"] == len(leaves)
    members = tree.members()
    assert (
        run["self_routed"]
        == (tree.route(VECTORS[members["id"].str[1:].astype(int)]) == members["topic"]).mean()
    )

    truth = tree.search(QUERIES, 10, exact=True)[0]
    unit_queries = QUERIES / np.linalg.norm(QUERIES.astype(float), axis=1, keepdims=True)
    canonical = np.rint(unit_queries * 2**14) / 2**14
    distances = ((canonical[:, None] - tree.centroids()) ** 2).sum(axis=2)
    for reader, known in {
        "server": leaves.index,
        "agent": ["__root__"],
    }.items():
        orders = [
            list(opened(answers, dict(zip(topics.index, row, strict=True)), known))
            for row in distances
        ]
        effort, found = 0, 0
        while found < 0.9 * truth.size:
            for order, sought in zip(orders, truth, strict=True):
                found += len(set(sought) & {fact.object for fact in answers[order[effort]].facts})
            effort += 1
        read = topics.loc[[key for order in orders for key in order[:effort]]]
        costs = read[["size", "pages", "chained"]].sum() / len(QUERIES)
        names = ["calls", unit, "calls_chained", f"{unit}_chained"]
        assert [run[f"{reader}_{name}"] for name in names] == [effort, *costs]


def opened(answers, distances, known):
    """Always the nearest topic that the answers so far have named."""
    heap = sorted((distances[key], key) for key in known)
    while heap:
        _, key = heapq.heappop(heap)
        yield key
        for fact in answers[key].facts:
            if fact.predicate == "topic":
                child = fact.object.removeprefix("topics.")
                heapq.heappush(heap, (distances[child], child))


def test_any_copy_of_a_neighbour_counts():
    copies = np.repeat(np.eye(50), 30, axis=0)
    tuning = tune([64], vectors=copies, queries=np.eye(50), recall=1, k=1, config="tuned")
    assert (tuning.runs["server_calls"] <= 2).all()


@pytest.mark.parametrize(
    ("n", "kinds", "leaves"), [(5000, 30, 200), (3000, 2, 3), (9, 4, 4), (9, 1, 1)]
)
def test_agreement_equals_scikit_learns(n, kinds, leaves):
    random = np.random.RandomState(n)
    labels = random.geometric(0.3, n) % kinds
    homes = (labels + random.geometric(0.2, n)) % leaves
    purity = pd.crosstab(homes, labels).max(axis=1).sum() / n
    expected = {"purity": purity, "ami": adjusted_mutual_info_score(labels, homes)}
    assert agreement(labels, homes) == pytest.approx(expected, abs=1e-9)
    assert agreement(np.append(labels, -1), np.append(homes, 0)) == agreement(labels, homes)


def test_empty_texts_are_left_out_and_missing_labels_give_no_columns():
    texts, vectors = [None, " ", *CORPUS["text"][2:]], VECTORS.copy()
    vectors[:2] = 0
    tuning = tune([32], texts, vectors=vectors, queries=QUERIES, orders=1)
    assert len(tuning.tree()) == len(texts) - 2
    assert tuning.recommendation.endswith("left out: 2.")
    assert "ami" not in tuning.table


@pytest.fixture
def no_embedding(monkeypatch):
    monkeypatch.setattr("treechain.studies.tune.embed", lambda *_: pytest.fail("long work began"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"corpus": CORPUS[:10]}, "too small to split"),
        ({"corpus": CORPUS[:1]}, "it has 1 text,"),
        ({"corpus": CORPUS[:0], "max_leaf_items": 8}, "too small to split"),
        ({"corpus": CORPUS[:60], "max_leaf_items": [64, 128]}, "too small to split"),
        ({"corpus": CORPUS[["id"]]}, "column named text"),
        ({"corpus": CORPUS.assign(id=7)}, "repeats the id"),
        ({"corpus": VECTORS}, "vectors go in"),
        ({"max_leaf_items": []}, "at least one"),
        ({"max_leaf_items": [1, 64]}, "max_leaf_items must be"),
        ({"max_leaf_items": [16, 128], "min_leaf_items": 32}, "max_leaf_items=16, min_leaf_items"),
        ({"insert_bean": 2}, "insert_beam"),
        ({"spill_tolerence": 0}, "spill_tolerance"),
        ({"config": "best"}, "'reference', 'tuned'"),
        ({"budget": 0}, "budget"),
        ({"orders": 0}, "orders"),
        ({"orders": 5000}, "too many"),
        ({"recall": float("nan")}, "recall"),
        ({"spill_tolerance": 2}, "spill_tolerance"),
        ({"fields": ["title"]}, "no field 'title'"),
        ({"jobs": 0}, "jobs"),
        ({"vectors": VECTORS[1:]}, "1,499 rows"),
        ({"vectors": np.where(np.arange(1500)[:, None] == 77, np.nan, VECTORS)}, "row 77"),
        ({"vectors": VECTORS, "queries": ["apple"]}, "queries as vectors"),
        ({"vectors": VECTORS, "queries": QUERIES[:, 1:]}, "23 dimensions"),
        ({"vectors": VECTORS, "queries": 0 * QUERIES}, "queries: vector row 0"),
        ({"queries": []}, "from 1 to"),
    ],
)
def test_mistakes_are_refused_before_long_work(settings, message, no_embedding):
    with pytest.raises(InputError, match=message):
        tc.tune(**{"corpus": CORPUS, **settings})


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, no_embedding):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["treechain", "tune", "notes.csv", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TREECHAIN_QUIET", raising=False)
    CORPUS.to_csv("notes.csv", index=False)
    np.save("notes.npy", VECTORS)
    np.save("queries.npy", QUERIES)
    return run


def test_the_commands_table_fits_a_terminal_and_has_whole_bytes(command):
    lines = command("--vectors", "notes.npy", "--max-leaf-items", "16,64")[1].splitlines()
    [chosen] = [line for line in lines[1:3] if "True" in line]
    row = dict(zip(lines[0].split(), chosen.split(), strict=True))
    assert max(map(len, lines)) <= 120
    assert row["recommended"] == "True"
    assert lines[4].startswith(f"Use max_leaf_items={row['max_leaf_items']} ")
    assert (row["leaf_bytes"] + row["server_bytes"]).replace(",", "").isdigit()


def test_the_command_prints_the_same_table_in_each_format(command):
    given = ["--vectors", "notes.npy", "--queries", "queries.npy", "--max-leaf-items", "16,64"]
    given += ["--set", "rebalance=true,false", "--set", "split_rule=made_up:by_first_coordinate"]
    status, table, _ = command(*given)
    _, csv, advice = command(*given, "--format", "csv")
    rows = pd.DataFrame(json.loads(command(*given, "--format", "json")[1]))
    assert status == 0
    assert advice.startswith("Use max_leaf_items=64")
    assert table.endswith(advice)
    assert rows["rebalance"].tolist() == [True, True, False, False]
    assert not rows["deferred_splits"].any()  # the rule cuts at the median
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(csv)), rows)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--limit", "5"],
        ["--max-leaf-items", "0"],
        ["--rules", "best"],
        ["--set", "growth"],
        ["--set", "budget=1"],
        ["--set", "growth=up"],
        ["--set", "split_rule=absent:rule"],
        ["--queries", "absent.txt"],
    ],
)
def test_the_command_ends_a_mistake_in_one_line(command, arguments):
    status, out, err = command(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_a_lone_surrogate_weighs_as_the_mark_that_replaces_it():
    broken, marked = ([mark, *CORPUS["text"][1:]] for mark in ("a\ud800", "a?"))
    assert tune([64], broken, orders=1).table.equals(tune([64], marked, orders=1).table)
