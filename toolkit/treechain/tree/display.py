"""A tree as collapsible HTML, with no script and of bounded size."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from treechain.readable import plural
from treechain.tree.labels import find_words, keywords
from treechain.tree.outline import Outline

if TYPE_CHECKING:
    from treechain.tree.topic_tree import TopicTree

_MOST_TOPICS, _MOST_LEVELS = 2_000, 64
_MOST_LABELLING_TEXTS = 200_000
_SAMPLES, _SAMPLE_LENGTH = 3, 100
_INDENT, _FAINT = 'style="margin-left:1.4em"', 'style="opacity:0.65"'


def as_html(tree: "TopicTree") -> str:
    """Topics with their keywords, largest first, and a few members of each leaf."""
    outline, texts = Outline.of(tree), tree.texts()
    step = 1 + len(texts) // _MOST_LABELLING_TEXTS
    labels = keywords(find_words(texts[::step]), outline.homes[::step], outline.parents)
    topics = outline.topics.to_dict("records")
    members, children = outline.members(), outline.children()
    # Topics stand by depth, so the first so many are the top of the tree.
    shown = min(_MOST_TOPICS, int((outline.topics["depth"] < _MOST_LEVELS).sum()))

    def sample(member: int) -> str:
        text = (texts[member] or "").strip() or str(outline.ids[member])
        return escape(text[:_SAMPLE_LENGTH]) + "…" * (len(text) > _SAMPLE_LENGTH)

    def branch(at: int) -> str:
        topic = topics[at]
        listed = children[at][children[at] < shown].tolist()
        lines = [branch(child) for child in sorted(listed, key=lambda i: -topics[i]["count"])]
        lines += [f"<div>{sample(member)}</div>" for member in members[at][:_SAMPLES]]
        if more := topic["children"] + len(members[at]) - len(lines):
            kind = "members" if topic["is_leaf"] else "topics"
            lines.append(f"<div {_FAINT}>and {more:,} more {kind}</div>")
        facts = [plural(topic["count"], "member"), topic["key"]]
        facts += [topic["status"]] * (topic["status"] != "ok")
        return (
            f'<details{" open" * (at == 0)}><summary style="display:list-item;cursor:pointer">'
            f"<b>{escape(labels[at])}</b> <span {_FAINT}>{' · '.join(facts)}</span></summary>"
            f"<div {_INDENT}>{''.join(lines)}</div></details>"
        )

    body = "".join(map(branch, np.flatnonzero(outline.parents < 0).tolist()))
    heading = escape(repr(tree).strip("<>"))
    return f'<div class="tex2jax_ignore mathjax_ignore"><div>{heading}</div>{body}</div>'
