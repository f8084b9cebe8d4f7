from collections import Counter
from math import log
from xml.etree import ElementTree

import numpy as np
import pytest
from made_up import WORDS, made_up

import treechain as tc
from treechain.errors import InputError
from treechain.plots.style import render

CORPUS, VECTORS = made_up()
HOSTILE = '<script>alert("$x_$")</script> &amp; </details>'


def grown(texts, budget=64, vectors=VECTORS, **settings):
    tree = tc.TopicTree(tc.TreeConfig(budget, **settings))
    tree.insert(np.arange(len(vectors)), vectors, texts)
    return tree


def page(tree):
    return ElementTree.fromstring(tree._repr_html_().replace("<details open>", "<details>"))


def test_labels_are_the_top_words_of_class_based_tf_idf():
    random = np.random.RandomState(0)
    texts = [f"The {word}, {' '.join(random.choice(WORDS, 2))} 12" for word in CORPUS["label"]]
    tree = grown(texts, growth="nest")
    parents = tree.topics().dropna(subset="parent").set_index("key")["parent"]
    counts = {key: Counter() for key in tree.topics()["key"]}
    for key, text in zip(tree.members()["topic"], texts, strict=True):
        while key:
            counts[key].update(word for word in WORDS if word in text)
            key = parents.get(key)
    overall = counts["__root__"]
    mean = overall.total() / tree.topics()["is_leaf"].sum()
    for key, label in tree.labels(words=2).items():
        scores = {word: n * log(1 + mean / overall[word]) for word, n in counts[key].items()}
        assert label == ", ".join(sorted(scores, key=lambda word: (-scores[word], word))[:2])


@pytest.mark.parametrize(
    ("text", "label"), [("हिन्दी भाषा।", "भाषा, हिन्दी"), ("the 12 ?", ""), (None, "")]
)
def test_words_of_any_script_and_texts_without_words(text, label):
    assert set(grown([text] * len(VECTORS)).labels()) == {label}


def test_the_display_has_every_topic_and_keeps_text_as_text():
    tree = grown([HOSTILE] * len(VECTORS))
    tree.insert(["<b>held</b>"])
    html = page(tree)
    assert len(html.findall(".//details")) == len(tree.topics())
    assert {element.tag for element in html.iter()} == {"div", "details", "summary", "b", "span"}
    assert {HOSTILE, "<b>held</b>"} <= set(html.itertext())
    assert "tex2jax_ignore" in html.get("class")


@pytest.mark.parametrize("growth", ["sibling", "nest"])
def test_a_large_or_deep_tree_stays_small_to_show(growth):
    angles = np.linspace(0, 3, 12_000)
    tree = grown(None, 4, np.column_stack([np.cos(angles), np.sin(angles)]), growth=growth)
    assert len(tree.topics()) > 4_000
    assert len(page(tree).findall(".//details")) <= 2_000
    assert "more topics" in tree._repr_html_()
    assert len(tc.icicle(tree).axes[0].texts) < 300


def test_the_icicles_blocks_are_as_tall_as_their_topics():
    tree = grown([f"{text} {HOSTILE}" for text in CORPUS["text"]])
    topics, figure = tree.topics(), tc.icicle(tree)
    blocks = [path.get_extents() for path in figure.axes[0].collections[0].get_paths()]
    assert sorted(block.height for block in blocks) == sorted(topics["count"])
    assert max(block.y1 for block in blocks) == len(tree)
    assert not any(text.get_parse_math() for text in figure.axes[0].texts)
    assert render(figure, "png")
    branch = topics.iloc[1]
    assert tc.icicle(tree, branch["key"]).axes[0].get_ylim() == (branch["count"], 0)
    with pytest.raises(InputError, match="no topic"):
        tc.icicle(tree, "absent")


def test_an_empty_tree_can_be_shown():
    assert "0 members" in tc.TopicTree()._repr_html_()
    assert render(tc.icicle(tc.TopicTree()), "png")
