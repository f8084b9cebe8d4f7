"""`treechain report` as a stranger runs it: from a wheel, in an empty folder."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from treechain import cli
from treechain.errors import TreechainError
from treechain.report import notebooks
from treechain.report.folder import free_name

ROOT = Path(__file__).parents[2]
NOTES, CORRECTIONS = str(ROOT / "data/notes.csv"), str(ROOT / "data/corrections.csv")
WESTERN = ["--events", "western.csv", "--events-encoding", "cp1252"]
CORPUS = "<script>$x_$ é.csv"


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    """The environment of a read-only install from a wheel, whose default kernel is not ours."""
    home = tmp_path_factory.mktemp("stranger")
    python("-m", "build", "--outdir", home, ROOT)  # builds the wheel from the source archive
    python("-m", "pip", "install", "--no-deps", "--target", home / "site", *home.glob("*.whl"))
    for path in (home / "site").rglob("*"):
        path.chmod(path.stat().st_mode & ~0o222)
    kernel = home / "kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text('{"argv": ["false"], "display_name": "other", "language": "python"}')
    environment = os.environ | {"PYTHONPATH": str(home / "site"), "JUPYTER_PATH": str(home)}
    found = python("-c", "import treechain; print(treechain.__file__)", env=environment)
    assert found.startswith(str(home))
    return environment


@pytest.fixture(scope="module")
def report(stranger, tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    notes = pd.read_csv(NOTES).rename(columns={"text": "Remark"})
    notes.loc[:2, "Remark"] = ["", "", "word " * 300]
    notes.to_csv(folder / CORPUS, sep=";", index=False)
    shutil.copy(CORRECTIONS, folder)
    arguments = ["report", CORPUS, "--events", "corrections.csv", "--column", "text=Remark"]
    arguments += ["--max-leaf-items", "8,16,32,64", "--budget", "8000", "--orders", "2"]
    printed = python("-m", "treechain", *arguments, cwd=folder, env=stranger)
    assert printed.endswith(f"Report: {Path('treechain-report/report.html')}\n")
    return folder / "treechain-report"


def test_the_page_is_self_contained_with_the_findings_on_top(report):
    page = (report / "report.html").read_text(encoding="utf-8")
    top = page[: page.index('class="study"')]
    assert top.count('class="finding"') == 3
    assert "max_leaf_items" in top
    assert "sent to the holding topic: 2." in top
    assert "Cut short by the model: 1." in top
    assert {link[:1] for link in re.findall(r'href="(.*?)"', page)} == {"#"}
    assert {link[:15] for link in re.findall(r'src="(.*?)"', page)} == {"data:image/png;"}
    assert "<script" not in page
    assert not re.search(r"\bspec\b", re.sub(r'src=".*?"', "", page), re.IGNORECASE)
    assert "&lt;script&gt;$x_$ é.csv" in top
    assert str(report.parent) not in page
    assert sys.prefix not in page  # as a library's warning would show


def test_every_table_and_figure_is_saved(report):
    page = (report / "report.html").read_text(encoding="utf-8")
    figures, tables = list(report.glob("figures/*.pdf")), list(report.glob("tables/*.csv"))
    assert len(figures) == page.count("<img") >= 3
    assert len(tables) == page.count('<table class="dataframe') >= 3
    assert all(figure.read_bytes().startswith(b"%PDF") for figure in figures)
    assert not any(pd.read_csv(table).empty for table in tables)


def test_provenance(report):
    provenance = json.loads((report / "provenance.json").read_text(encoding="utf-8"))
    corpus, tuning = provenance["inputs"]["corpus"], provenance["02-tune-leaf-size"]
    assert corpus["sha256"] == hashlib.sha256((report.parent / CORPUS).read_bytes()).hexdigest()
    assert re.fullmatch("[0-9a-f]{40}", corpus["revision"])
    assert tuning["parameters"]["budget"] == 8000
    assert len(set(re.findall("[0-9a-f]{64}", json.dumps(tuning)))) >= 4 * 2  # fingerprints
    assert provenance["versions"]["numpy"] == np.__version__


def test_the_executed_notebooks_pass_nbval_where_they_lie(report, stranger):
    printed = python("-m", "pytest", "--nbval", "--nbval-current-env", cwd=report, env=stranger)
    assert printed.count(".ipynb ..") == 3


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs a command that must stop with one line, before long work, and change no file."""

    def long_work(*arguments, **options):
        raise TreechainError("the long work began")

    def run(*arguments):
        before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        monkeypatch.setattr(sys, "argv", ["treechain", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        printed = capsys.readouterr()
        assert (stop.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
        assert before == {
            path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")
        }
        return printed.err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(notebooks, "execute", long_work)
    monkeypatch.setattr("treechain.corpus.model.Encoder.batches", long_work)
    monkeypatch.setenv("TREECHAIN_CACHE", str(tmp_path.with_name(f"{tmp_path.name}-cache")))
    Path("tiny.txt").write_text("one\ntwo\n")
    Path("old").mkdir()
    Path("old/provenance.json").write_text("mine")
    Path("asked.csv").write_text("query\nWhich key?\n")
    Path("western.csv").write_text("time,from,type,to\n03/04/2026,é,b,c\n", encoding="cp1252")
    np.save("short.npy", np.ones((3, 4)))
    return run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        ([CORRECTIONS], "found no text column"),
        (["--events", NOTES], "found no time column"),
        (["tiny.txt"], "too small"),
        ([NOTES, "--max-leaf-items", "1"], "max_leaf_items"),
        ([NOTES, "--max-leaf-items", "many"], "whole numbers"),
        ([NOTES, "--budget", "0"], "budget"),
        ([NOTES, "--orders", "x"], "--orders"),
        ([NOTES, "--spill-tolerance", "2"], "spill_tolerance"),
        ([NOTES, "--events", CORRECTIONS, "--page-size", "0"], "page_size"),
        ([NOTES, "--page-size", "9"], "no setting of a report on corpus"),
        ([NOTES, "--model", "./no/such/model"], "cannot load the model"),
        ([NOTES, "--vectors", "tiny.txt"], ".npy"),
        ([NOTES, "--vectors", "short.npy"], "3 rows"),
        ([NOTES, "--set", "queries=absent.txt"], "absent.txt"),
        ([NOTES, "--events", CORRECTIONS, "--set", "keeper=nobody"], "keeper"),
        ([NOTES, "--set", "queries=asked.csv"], "the long work began"),
        ([NOTES, "--events", "western.csv", "--encoding", "cp1252"], "--events-encoding"),
        ([NOTES, *WESTERN, "--date-order", "dmy"], "--events-date-order"),
        ([NOTES, *WESTERN, "--events-date-order", "dmy"], "the long work began"),
        (["western.csv", *WESTERN, "--events-date-order", "dmy"], "is not UTF-8"),
        (["--events", "western.csv", "--encoding", "cp1252"], "is ambiguous"),
        ([NOTES, "--events-sheet", "Log"], "need --events"),
        ([NOTES, "-o", "old"], "overwrites nothing"),
        ([NOTES, "-o", "tiny.txt/report"], "cannot write"),
        ([NOTES, "-o", "new/deep"], "the long work began"),
    ],
)
def test_mistakes(refusal, arguments, message):
    assert message in refusal("report", *arguments)


def test_a_second_report_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    free_name().mkdir()
    assert free_name() == Path("treechain-report-2")
