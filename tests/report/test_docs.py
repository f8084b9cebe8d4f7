import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from treechain.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "data/README.md"]
COMMANDS = typer.main.get_command(app).commands


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_a_pages_examples_run_in_an_empty_folder(page, tmp_path):
    script = "\n".join(examples(page))
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_and_its_options_are_documented(command):
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert f"\n## {command}\n" in manual
    assert f"treechain {command}" in COMMANDS[command].help, "--help shows an example"
    flags = {flag for option in COMMANDS[command].params for flag in option.opts if flag[0] == "-"}
    assert flags - set(re.findall(r"(?<![\w-])--?[\w-]+", manual)) == set()
