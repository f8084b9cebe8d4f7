import os
import signal
import sys

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from made_up import by_first_coordinate, made_up

import treechain as tc
from treechain.errors import InputError, MissingExtraError
from treechain.studies import cluster

CORPUS, VECTORS = made_up()


def sweep(rule=by_first_coordinate, **where):
    rules = {"default": None, "own": rule}
    settings = {"config": ["reference", "tuned"], "split_rule": rules, "orders": 2}
    return tc.tune(CORPUS, [24, 64], vectors=VECTORS, fingerprints=True, **settings, **where)


@pytest.fixture(scope="module")
def serial():
    return sweep(jobs=1)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.runs, other.runs, check_exact=True)
    pd.testing.assert_frame_equal(one.table, other.table, check_exact=True)


def test_each_combination_is_the_tree_that_its_settings_give(serial):
    assert len(serial.runs) == serial.runs["fingerprint"].nunique() == 2 * 2 * 2 * 2
    config = tc.TreeConfig.tuned(split_rule=by_first_coordinate)
    alone = tc.tune(CORPUS, 24, vectors=VECTORS, config=config, orders=2, fingerprints=True)
    part = serial.where(rules="tuned", split_rule="own", max_leaf_items=24)
    assert list(part.fingerprints.values()) == [alone.runs["fingerprint"].tolist()]
    assert part.config == alone.config
    assert part.config.min_leaf_items == 6


def test_repair_late_jobs_and_the_scale_can_be_swept():
    settings = {"repair": [False, True], "auto_maintain": False, "normalize": False}
    table = tc.tune(CORPUS, 32, vectors=VECTORS, max_norm=[12, 24], orders=1, **settings).table
    assert table.query("repair")["largest_leaf"].max() <= 32 < table["largest_leaf"].max()
    assert table["radius"].min() > 2  # in the user's own scale


@pytest.mark.parametrize("worth_processes", [10**9, 0], ids=["threads", "processes"])
def test_two_cores_give_the_same_table(serial, worth_processes, monkeypatch):
    monkeypatch.setattr("treechain.studies.sweep._WORTH_PROCESSES", worth_processes)
    assert_same(sweep(jobs=2), serial)


def local_cluster(workers):
    where = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    return LocalCluster(n_workers=workers, threads_per_worker=1, silence_logs=50, **where)


def test_a_cluster_gives_the_same_table_though_a_worker_is_killed(serial, tmp_path, monkeypatch):
    here, calls, victim = os.getpid(), tmp_path / "calls", tmp_path / "victim"

    def fatal_once(vectors):
        assert os.getpid() != here
        with calls.open("a") as file:
            file.write(f"{os.getpid()}\n")
        if len(calls.read_text().split()) > 100:
            try:
                victim.symlink_to(str(os.getpid()))
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), signal.SIGKILL)
        return vectors[:, 0] > sorted(vectors[:, 0])[(len(vectors) - 1) // 2]

    sent = []

    def pickled(work, _):
        sent.append(work)
        return type(work), tuple(vars(work).values())

    monkeypatch.setattr("treechain.studies.trial.Workload.__reduce_ex__", pickled)
    with local_cluster(2) as workers, Client(workers, set_as_default=False) as client:
        first = set(client.run(os.getpid).values())
        assert_same(sweep(fatal_once, scheduler=workers.scheduler_address), serial)
        assert int(victim.readlink().name) in first - set(client.run(os.getpid).values())
        assert len(sent) == 1
        assert not [name for name in workers.scheduler.worker_plugins if "treechain" in name]

        with pytest.raises(InputError, match="split_rule must return"):
            sweep(lambda vectors: [True], scheduler=workers.scheduler_address)


def test_a_cluster_that_cannot_work_is_refused_before_embedding(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.5)
    monkeypatch.setattr("treechain.studies.tune.embed", lambda *_: pytest.fail("long work began"))
    with local_cluster(0) as empty:
        address = empty.scheduler_address
        with pytest.raises(InputError, match="has no workers"):
            tc.tune(CORPUS, scheduler=address)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        tc.tune(CORPUS, scheduler=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "treechain.studies.cluster")
    with pytest.raises(MissingExtraError, match="dask"):
        tc.tune(CORPUS, scheduler=address)
