"""Vectors for tests, and ways to compare trees."""

import numpy as np

import treechain as tc


def clustered(n, dim=16, seed=0, clusters=24):
    """Uneven clusters with outliers, from integers alone, so that every machine gets the same."""
    random = np.random.Generator(np.random.PCG64(seed))
    centres = random.integers(-1000, 1000, (clusters, dim))
    homes = random.integers(0, clusters, (2, n)).min(axis=0)
    spread = np.where(random.integers(0, 40, (n, 1)) == 0, 12, 1)
    return (centres[homes] + spread * random.integers(-400, 400, (n, dim))).astype(np.float32)


def canonical(vectors):
    vectors = np.atleast_2d(np.asarray(vectors, np.float64))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.rint(unit * 2**14).astype(int).tolist()


def grown(vectors, config=None, **settings):
    tree = tc.TopicTree(config or tc.TreeConfig(**settings))
    tree.insert(range(len(vectors)), vectors)
    return tree


def leaves(tree):
    topics = tree.topics()
    return topics[topics.is_leaf]


def placement(tree):
    members = tree.members()
    return dict(zip(members.id, members.topic, strict=True))


def assert_same(tree, plain):
    topics = tree.topics().query("key != '__unassigned_active__'")
    parents = [parent if isinstance(parent, str) else None for parent in topics.parent]
    assert dict(zip(topics.key, parents, strict=True)) == plain.shape()
    assert placement(tree) == plain.placement()
    assert tree.events().kind.tolist() == plain.kinds
