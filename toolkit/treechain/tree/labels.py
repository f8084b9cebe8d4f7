"""Keyword labels for topics, by class-based TF-IDF."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from treechain.tree.layout import Array

KEYWORDS = 3
# Anything but spaces, digits and punctuation. `\w` would cut Indic words at their vowel signs.
_WORD = (
    r"[^\s\x00-@\[-`{-\xbf\u060c\u061f\u0964\u0965"
    r"\u2000-\u206f\u3000-\u303f\ud800-\udfff\uff00-\uff20]{2,24}"
)
_WEIGHT_STEPS = 2**16


class Words(NamedTuple):
    """Which words each text has: a sparse (texts, words) matrix, and the words in sorted order."""

    present: Any
    vocabulary: Array


def find_words(texts: Iterable[str | None]) -> Words:
    # Imported here, so that a sweep's workers, which get the words ready-made, start sooner.
    from sklearn.feature_extraction.text import CountVectorizer

    filled = [text or "" for text in texts]
    counter = CountVectorizer(
        token_pattern=_WORD, stop_words="english", binary=True, dtype=np.int32
    )
    try:
        return Words(counter.fit_transform(filled), counter.get_feature_names_out())
    except ValueError:  # no text has a word
        return Words(sparse.csr_matrix((len(filled), 0), dtype=np.int32), np.array([], object))


def keywords(words: Words, homes: Array, parents: Array, count: int = KEYWORDS) -> list[str]:
    """A label for each topic: the words with the highest f(word, topic) × ln(1 + A / f(word)).

    f counts texts, and A is the mean number of words in a leaf. `homes` gives each text's topic,
    or -1 to leave it out. Weights are rounded to integers and ties go by spelling, so that labels
    are the same on every machine.
    """
    topics, size = len(parents), len(words.vocabulary)
    own = _ones(homes[homes >= 0], np.flatnonzero(homes >= 0), (topics, len(homes))) @ words.present
    if not own.nnz:
        return [""] * topics
    overall = np.bincount(own.indices, own.data, size)
    per_leaf = overall.sum() / np.count_nonzero(np.diff(own.indptr))
    weights = np.rint(np.log1p(per_leaf / np.maximum(overall, 1)) * _WEIGHT_STEPS).astype(np.int64)
    below = _descendants(parents) @ own
    scores = below.data * weights[below.indices] * size + (size - 1 - below.indices)
    lengths = np.diff(below.indptr)
    worded = np.flatnonzero(lengths)
    chosen = np.full((topics, count), "", object)
    for place in range(count):
        best = np.maximum.reduceat(scores, below.indptr[worded])
        chosen[worded, place] = np.where(best < 0, "", words.vocabulary[size - 1 - best % size])
        scores[scores == np.repeat(best, lengths[worded])] = -1
    return [", ".join(filter(None, row)) for row in chosen.tolist()]


def _descendants(parents: Array) -> Any:
    """A (topics, topics) matrix whose row marks a topic and all beneath it."""
    above = below = np.arange(len(parents))
    pairs = []
    while len(above):
        pairs.append((above, below))
        climbing = parents[above] >= 0
        above, below = parents[above[climbing]], below[climbing]
    rows, columns = map(np.concatenate, zip(*pairs, strict=True))
    return _ones(rows, columns, (len(parents), len(parents)))


def _ones(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    return sparse.csr_matrix((np.ones(len(rows), np.int32), (rows, columns)), shape)
