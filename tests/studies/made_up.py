"""A small corpus of clustered vectors, with texts that name their cluster."""

import numpy as np
import pandas as pd

WORDS = ["apple", "brücke", "cedar", "дерево", "ember", "fjord", "granite", "harbour"]


def made_up(count=1500, dim=24, seed=0):
    random = np.random.RandomState(seed)
    kinds = random.randint(len(WORDS), size=count)
    vectors = random.normal(size=(len(WORDS), dim))[kinds] + 0.7 * random.normal(size=(count, dim))
    tails = ['said "so"\n' * n for n in random.randint(6, size=count)]
    corpus = pd.DataFrame(
        {
            "id": [f"n{row}" for row in range(count)],
            "text": [f"{WORDS[kind]} {tail}" for kind, tail in zip(kinds, tails, strict=True)],
            "label": [WORDS[kind] for kind in kinds],
        }
    )
    return corpus, vectors.astype(np.float32)


def by_first_coordinate(vectors):
    return vectors[:, 0] > np.median(vectors[:, 0])


def pages_of(graph, node):
    """The answers that walking a chain gets."""
    answers = [graph.query(node)]
    while following := [fact.object for fact in answers[-1].facts if fact.predicate == "next"]:
        answers.append(graph.query(following[0]))
    return answers
