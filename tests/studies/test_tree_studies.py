import numpy as np
import pytest
from made_up import made_up

import treechain as tc
from treechain.studies import baselines, splits
from treechain.studies.evolution import SCENARIOS, evolve, lineage, topic_order
from treechain.studies.tree_decay import health, tree_decay
from treechain.studies.trial import workload_of

CORPUS, VECTORS = made_up()
CONFIG = tc.TreeConfig(32)


@pytest.fixture(scope="module")
def work():
    return workload_of(CORPUS, VECTORS)


def test_balance_and_gain_of_a_cut_that_is_known():
    leaf = np.repeat([[1.0, 0], [0, 1]], [30, 10], axis=0)
    for cuts in (splits.own_cuts([leaf]), baselines.kmeans_cuts([leaf])):
        assert cuts[["balance", "gain"]].drop_duplicates().to_numpy().tolist() == [[0.25, 1]]


def test_outcomes_account_for_every_leaf(work):
    table = splits.rejections(work, CONFIG, [0, 0.9])
    assert (table["accepted"] + table["forced"] + 1 == table["leaves"]).all()
    assert table["not_cleaner"][0] == table["accepted"][1] == 0 < table["not_cleaner"][1]


def test_peers_get_as_many_clusters_and_the_same_yardstick(work):
    tree = splits.shuffled_tree(work, CONFIG)
    ours = baselines.tree_partitions(work, {"tree": tree}).iloc[0]
    assert ours["mean_squared_distance"] == pytest.approx(health(tree, work)["radius"] ** 2)
    assert set(baselines.peer_partitions(work, tree)["clusters"]) == {ours["clusters"]}


def test_topics_arrive_one_after_another_with_or_without_labels(work):
    for one, most_changes in ((work, 7), (workload_of(CORPUS[["text"]], VECTORS), 400)):
        order = topic_order(one)
        assert sorted(order) == list(one.members)
        assert np.count_nonzero(np.diff(work.labels[order])) <= most_changes


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("growth", ["sibling", "nest"])
def test_the_lineage_ends_in_the_trees_leaves(work, scenario, growth):
    history = evolve(work, tc.TreeConfig(32, growth=growth), scenario, moments=10)
    lives, tree = lineage(history.tree), history.tree
    assert len(tree) == len(work.members) // (3 if scenario == "churn" else 1)
    assert set(lives.query("fate == 'alive'")["key"]) == set(tree.topics().query("is_leaf")["key"])
    assert (lives["fate"] == "merged").sum() == history.timeline["merge"].iloc[-1]
    born = lives[lives["parent"] >= 0]
    assert lives["ended"][born["parent"]].tolist() == born["born"].tolist()
    assert len(history.snapshots) == 4


def test_decay_agrees_with_a_rescan_and_with_tune(work):
    tree = splits.shuffled_tree(work, CONFIG)
    leaf = tree.topics()["is_leaf"]
    distances = ((tree.vectors()[:, None].astype(float) - tree.centroids()[leaf]) ** 2).sum(axis=2)
    nearest = tree.topics()["key"][leaf].to_numpy()[distances.argmin(axis=1)]
    _, repairs = tree_decay(work, {"reference": CONFIG}, ("shuffled",), moments=2)
    decayed, repaired = repairs.iloc[0], repairs.iloc[1]
    assert decayed["misplaced"] == (nearest != tree.members()["topic"]).mean()
    assert repaired["misplaced"] < decayed["misplaced"]
    run = tc.tune(CORPUS, 32, vectors=VECTORS, orders=1).runs.iloc[0]
    assert decayed["rows_read"] == run["server_rows"]
