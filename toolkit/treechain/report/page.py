"""Executed notebooks as one HTML page that fetches nothing."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from treechain.report import notebooks


def render_page(executed: Mapping[str, notebooks.Notebook], provenance: Mapping[str, Any]) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")

    def prose(text: str) -> Markup:
        tokens = markdown.parse(text)
        for token in tokens:
            if token.type.startswith("heading_"):  # the page's own title is above a notebook's
                token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
        return Markup(markdown.renderer.render(tokens, markdown.options, {}))

    def wrappable(table: str) -> Markup:
        """A notebook's own HTML, whose long column names may break after an underscore."""
        return Markup(re.sub("<th>[^<]*", lambda name: name[0].replace("_", "_<wbr>"), table))

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(prose=prose, wrappable=wrappable)
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    studies = [
        {
            "name": name,
            "title": notebooks.title(notebook),
            "finding": notebooks.finding(notebook),
            # The parameters hold paths. The provenance lists them without their folders.
            "cells": [
                cell
                for cell in notebooks.body(notebook)
                if not notebooks.has_tag(cell, "parameters")
            ],
        }
        for name, notebook in executed.items()
    ]
    return environment.from_string(template).render(
        studies=studies, inputs=provenance["inputs"], facts=list(_flatten(provenance))
    )


def _flatten(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name} / ")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{name}", text
