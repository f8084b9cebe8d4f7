import csv
import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from treechain.cli.output import Format, print_table
from treechain.escape import markdown_text


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_csv_keeps_text_from_becoming_a_formula(capsys, dtype):
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "a\r=b", "a-b"]
    frame = pd.DataFrame({"=name": pd.Series(texts, dtype=dtype), "number": -1.5})
    print_table(frame, Format.csv)
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out, newline=""))
    assert header == ["'=name", "number"]
    assert rows == [[cell, "-1.5"] for cell in [*(f"'{text}" for text in texts[:6]), *texts[6:]]]


def test_json_keeps_text_as_it_is(capsys):
    print_table(pd.DataFrame({"text": ["=é"], "share": [None]}), Format.json)
    assert json.loads(capsys.readouterr().out) == [{"text": "=é", "share": None}]


@pytest.mark.parametrize("text", ["<script>", "$x_$", "![a](b)", "*a* _b_ `c` d_e", "&lt; \\"])
def test_markdown_shows_text_as_it_is(text):
    [line] = MarkdownIt().parseInline(markdown_text(text))
    assert [(token.type, token.content) for token in line.children] == [("text", text)]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "treechain", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "treechain.cli" in imports
    assert {"pandas", "numba", "torch", "matplotlib"}.isdisjoint(imports)
