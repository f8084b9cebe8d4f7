"""How well leaves agree with labels."""

from math import fsum, sqrt

import numpy as np
from scipy.special import gammaln

from treechain.tree.layout import Array

# A hypergeometric count lies this many deviations above its mean with a chance under 1e-20.
_TAIL_DEVIATIONS, _TAIL_MARGIN = 10, 30


def agreement(labels: Array, leaves: Array) -> dict[str, float]:
    """Purity and adjusted mutual information of two integer codings. A label of -1 is left out.

    The AMI is scikit-learn's, but sums over distinct sizes, not over every label and leaf.
    """
    labels, leaves = labels[labels >= 0].astype(np.int64), leaves[labels >= 0].astype(np.int64)
    n, kinds = len(labels), int(labels.max()) + 1
    pairs, shared = np.unique(leaves * kinds + labels, return_counts=True)
    majority = np.zeros(leaves.max() + 1, np.int64)
    np.maximum.at(majority, pairs // kinds, shared)

    label_sizes, leaf_sizes = (np.trim_zeros(np.sort(np.bincount(x))) for x in (labels, leaves))
    entropies = _entropy(label_sizes) + _entropy(leaf_sizes)
    expected = _expected_information(label_sizes, leaf_sizes)
    gained, possible = entropies - _entropy(shared) - expected, entropies / 2 - expected
    return {"purity": int(majority.sum()) / n, "ami": gained / possible if possible > 1e-9 else 1.0}


def _entropy(sizes: Array) -> float:
    shares = sizes / sizes.sum()
    return -float((shares * np.log(shares)).sum())


def _expected_information(label_sizes: Array, leaf_sizes: Array) -> float:
    """The mean mutual information over all ways to deal the labels out to leaves of these sizes."""
    n = int(label_sizes.sum())
    sizes, repeats = np.unique(leaf_sizes, return_counts=True)
    b, terms = sizes[:, None], []
    for a, times in zip(*map(list, np.unique(label_sizes, return_counts=True)), strict=True):
        mean = a * sizes[-1] / n
        most = min(a, sizes[-1], int(mean + _TAIL_DEVIATIONS * sqrt(mean)) + _TAIL_MARGIN)
        shared = np.arange(1, most + 1)
        chance = np.exp(_log_choose(a, shared) + _log_choose(n - a, b - shared) - _log_choose(n, b))
        information = shared / n * (np.log(n * shared) - np.log(a * b))
        terms.append(times * ((chance * information).sum(axis=1) * repeats).sum())
    return fsum(terms)


def _log_choose(n: int, k: Array) -> Array:
    """ln C(n, k), which is −∞ where k is not between 0 and n."""
    low = k.min()
    span = np.arange(low, k.max() + 1)
    logs: Array = (gammaln(n + 1) - gammaln(span + 1) - gammaln(n - span + 1))[k - low]
    return logs
