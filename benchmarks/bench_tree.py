"""The tree against its peers, on one thread: insertion, cluster quality and search."""

import argparse
import os
from functools import partial
from statistics import median

import faiss
import hnswlib
import numpy as np
from betula_cluster import Betula
from sklearn.cluster import Birch
from threadpoolctl import threadpool_info, threadpool_limits

import treechain as tc
from timing import print_markdown, seconds
from treechain.corpus.sources import open_corpus, source_name
from treechain.progress import QUIET_VARIABLE

QUERIES, K = 1_000, 10
BALANCED = tc.TreeConfig(split_cut="balanced", rebalance=False)


def embedded(source, limit):
    """Shuffled unit vectors to insert, and held-out queries."""
    vectors = tc.embed(open_corpus(source, limit + QUERIES).text, precision="fast")
    vectors = vectors[np.random.default_rng(0).permutation(len(vectors))]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[QUERIES:], vectors[:QUERIES]


def grow(config, vectors):
    tree = tc.TopicTree(config)
    tree.insert(np.arange(len(vectors)), vectors)
    return tree


def leaves(tree):
    return tree.topics().query("is_leaf")


def ratio(rounds, peer, ours):
    return f"{median(times[peer] / times[ours] for times in rounds):.2f}×"


def insertion(vectors, repeats):
    settings = {"feature": "spherical", "method": "kmeans", "branching": 16, "leaf_cap": 16}
    count = len(leaves(grow(BALANCED, vectors)))
    birch = partial(Birch, threshold=0.75, branching_factor=16, n_clusters=None)
    builds = {
        "birch": lambda: birch(compute_labels=False).fit(vectors),
        "reference": lambda: grow(tc.TreeConfig(), vectors),
        "betula": lambda: Betula(max_leaves=count, **settings).partial_fit(vectors),
        "balanced": lambda: grow(BALANCED, vectors),
    }
    rounds = [{name: seconds(build) for name, build in builds.items()} for _ in range(repeats)]
    rates = {name: f"{len(vectors) / median(r[name] for r in rounds):,.0f}" for name in builds}
    return {
        "balanced, vectors/s": rates["balanced"],
        "reference, vectors/s": rates["reference"],
        "betula-cluster, vectors/s": rates["betula"],
        "Birch, vectors/s": rates["birch"],
        "balanced against betula-cluster": ratio(rounds, "betula", "balanced"),
        "reference against betula-cluster": ratio(rounds, "betula", "reference"),
        "reference against Birch": ratio(rounds, "birch", "reference"),
    }


def k_means(vectors, count):
    """faiss's mean squared distance to centroid, and its time. It trains on every vector."""
    peer = faiss.Kmeans(vectors.shape[1], count, niter=25, max_points_per_centroid=len(vectors))
    took = seconds(peer.train, vectors)
    return peer, took, float(peer.index.search(vectors, 1)[0].mean())


def repaired(config, vectors):
    tree = grow(config, vectors)
    tree.repair()
    return tree


def quality(vectors, trees, repeats):
    cells = {}
    for name in ("tuned", "tuned, repaired"):
        found = leaves(trees[name])
        peer, took, best = k_means(vectors, len(found))
        scatter = (found.radius**2 * found["count"]).sum() / len(vectors)
        cells[f"{name}: leaves; largest"] = f"{len(found):,}; {found['count'].max()}"
        cells[f"{name}: mean squared distance against k-means"] = f"{scatter / best:.3f}×"
    ours = median(seconds(repaired, tc.TreeConfig.tuned(), vectors) for _ in range(repeats))
    cells["tuned insert + repair; k-means, s"] = f"{ours:.2f}; {took:.2f}"
    cells["speed against k-means"] = f"{took / ours:.1f}×"
    return cells, peer.index


def recall(vectors, queries, tenth, ids):
    """Ties count: a result is right if it is as near as the true tenth."""
    similarity = np.einsum("ikd,id->ik", vectors[ids], queries)
    return float(((similarity >= tenth[:, None] - 1e-5) & (ids >= 0)).mean())


def ivf(index, vectors, queries):
    index.train(vectors)
    index.add(vectors)
    settings = faiss.SearchParametersIVF
    return lambda effort: index.search(queries, K, params=settings(nprobe=effort))[1]


def hnsw(vectors, queries):
    index = hnswlib.Index("l2", vectors.shape[1])
    index.init_index(len(vectors), M=16)
    index.add_items(vectors, num_threads=1)

    def search(effort):
        index.set_ef(effort)
        return index.knn_query(queries, K, num_threads=1)[0].astype(np.int64)

    return search


def search(vectors, queries, trees, centres, repeats):
    """Each index at the least effort that reaches a recall of 0.9; then the tree's default."""
    tenth = np.partition(queries @ vectors.T, -K, axis=1)[:, -K]
    score, tree = partial(recall, vectors, queries, tenth), trees["tuned, repaired"]
    shape = centres, vectors.shape[1], centres.ntotal
    searches = {
        "tree": lambda effort: tree.search(queries, K, effort=effort, threads=1)[0],
        "IVF-Flat": ivf(faiss.IndexIVFFlat(*shape), vectors, queries),
        "IVF-SQ8": ivf(
            faiss.IndexIVFScalarQuantizer(*shape, faiss.ScalarQuantizer.QT_8bit), vectors, queries
        ),
        "hnswlib": hnsw(vectors, queries),
    }
    efforts = {
        name: next(effort for effort in range(1, 10_000) if score(run(effort)) >= 0.9)
        for name, run in searches.items()
    }
    rounds = [
        {name: seconds(run, efforts[name]) for name, run in searches.items()}
        for _ in range(repeats)
    ]
    cells = {"recall 0.9: queries/s": f"{QUERIES / median(r['tree'] for r in rounds):,.0f}"}
    cells |= {f"against {name}": ratio(rounds, name, "tree") for name in list(searches)[1:]}
    for name, tree in trees.items():
        selves = (tree.search(vectors, 1)[1] == 0).mean()
        found = score(tree.search(queries, K)[0])
        took = median(seconds(tree.search, queries, K, threads=1) for _ in range(repeats))
        row = f"default, {name}: recall; self; queries/s"
        cells[row] = f"{found:.3f}; {selves:.2%}; {QUERIES / took:,.0f}"
    return cells


def measure(source, options):
    vectors, queries = embedded(source, options.limit)
    with threadpool_limits(1):
        cells = {"members": f"{len(vectors):,}", **insertion(vectors, options.repeats)}
        if options.insert_only:
            return cells
        trees = {}
        for name, config in {"reference": tc.TreeConfig(), "tuned": tc.TreeConfig.tuned()}.items():
            trees |= {name: grow(config, vectors), f"{name}, repaired": repaired(config, vectors)}
        compared, centres = quality(vectors, trees, 3)
        return cells | compared | search(vectors, queries, trees, centres, options.repeats)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["food", "icd10"], help="names or paths")
    parser.add_argument("--limit", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--insert-only", action="store_true")
    options = parser.parse_args(argv)
    os.environ[QUIET_VARIABLE] = "1"
    # An old OpenBLAS falls back to slow kernels on a new CPU, which would flatter the tree.
    print("BLAS kernels:", *(i["architecture"] for i in threadpool_info() if "architecture" in i))
    columns = [measure(source, options) for source in options.corpora]
    print_markdown(
        ["", *map(source_name, options.corpora)],
        ([row, *(column[row] for column in columns)] for row in columns[0]),
    )


if __name__ == "__main__":
    main()
