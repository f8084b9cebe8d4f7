"""The checks on notebooks can fail, and the repository's notebooks and reports pass them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from treechain.report import notebooks
from treechain.report.gallery import render_gallery, stored_gallery

ROOT = Path(__file__).parents[2]
STUDY = """
import pandas as pd
from treechain import notebook as nb
from treechain.plots.style import literal, new_figure
nb.setup()
from treechain.progress import quiet
assert quiet()
nb.show(pd.DataFrame({"text": ["<b>a|b</b>"], "count": [1000 + 234]}), "counts")
nb.show(new_figure("$x_$ 漢")[0], "empty")
"""


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    finding = new_code_cell('nb.Finding(f"It is {5000 + 678}.")', metadata={"tags": ["finding"]})
    notebook = new_notebook(cells=[new_markdown_cell("# Why?"), new_code_cell(STUDY), finding])
    notebooks.execute(notebook, tmp_path_factory.mktemp("study"))
    return nbformat.writes(notebook)


def test_a_changed_number_fails_and_so_do_stripped_outputs(executed, tmp_path):
    stripped = nbformat.reads(executed, 4)
    for cell in stripped.cells[1:]:
        cell.update(outputs=[], execution_count=None)
    versions = {
        "intact": executed,
        "changed": executed.replace("1234", "1235").replace("5678", "5679"),
        "stripped": nbformat.writes(stripped),
    }
    for name, text in versions.items():
        (tmp_path / f"{name}.ipynb").write_text(text, encoding="utf-8")
    shutil.copy(ROOT / "notebooks/conftest.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rA", "--tb=no"]
    summary = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    outcomes = re.findall(r"^(PASSED|FAILED) (\w+)\.ipynb", summary, re.MULTILINE)
    expected = [("PASSED", "intact"), ("FAILED", "changed"), ("FAILED", "stripped")]
    assert sorted(outcomes) == sorted(2 * expected)


def test_progress_shows_in_a_users_own_kernel_but_not_in_ours(monkeypatch, tmp_path):
    for name in ("PYTEST_CURRENT_TEST", "TREECHAIN_QUIET"):
        monkeypatch.delenv(name, raising=False)
    notebook = new_notebook(cells=[new_markdown_cell("# Why?"), new_code_cell(STUDY)])
    notebooks.execute(notebook, tmp_path)
    own = subprocess.run([sys.executable, "-c", STUDY], capture_output=True, text=True)
    assert own.stderr.endswith("AssertionError\n")


def test_a_rendered_report_follows_its_notebook(executed, tmp_path):
    (tmp_path / "why.ipynb").write_text(executed.replace("5678", "42"), encoding="utf-8")
    files = render_gallery(tmp_path)
    assert sorted(files) == ["README.md", "figures/why/empty.png", "why.md"]
    assert b"It is 42.\n\n![empty](figures/why/empty.png)" in files["README.md"]
    assert files["why.md"].startswith(b"# Why?\n\n## Finding\n\nIt is 42.")
    assert b"| &#60;b&#62;a&#124;b&#60;/b&#62; | 1234 |" in files["why.md"]


def test_the_reports_are_in_step_with_the_notebooks():
    fresh, stored = render_gallery(ROOT / "notebooks"), stored_gallery(ROOT / "reports")
    stale = sorted(name for name in fresh | stored if fresh.get(name) != stored.get(name))
    assert not stale, "run `make reports`"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_parameters_and_ends_in_a_compared_finding(path):
    notebook = notebooks.read(path)
    last = notebook.cells[-1]
    assert notebooks.parameters(notebook)
    assert last.metadata.tags == ["finding"]
    assert "NBVAL_" not in last.source
    assert notebooks.finding(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
