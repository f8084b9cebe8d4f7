"""A checkout's reports/: each notebook's stored outputs as Markdown and PNG, and an index.

`python -m treechain.report.gallery` renders them; `--execute` first runs the notebooks in place.
"""

import argparse
import base64
import html
import re
from collections.abc import Iterator
from pathlib import Path

from treechain.escape import markdown_text
from treechain.report import notebooks

_INDEX_HEAD = """# Findings

Each finding is computed by the last cell of its notebook. `make reports` writes this folder from
the outputs stored in the notebooks, so edit those and not these pages."""


def render_gallery(folder: Path) -> dict[str, bytes]:
    """The content of every file of reports/, for the notebooks in `folder`."""
    files: dict[str, bytes] = {}
    index = [_INDEX_HEAD]
    for path in sorted(folder.glob("*.ipynb")):
        notebook, name = notebooks.read(path), path.stem
        title, finding = notebooks.title(notebook), notebooks.finding(notebook)
        figures: dict[str, bytes] = {}
        page = [f"# {title}", "## Finding", finding, "## Study"]
        page.append(f"From [{path.name}](../{folder.name}/{path.name}).")
        for cell in notebooks.body(notebook):
            page.extend(_blocks(cell, name, figures))
        index += [f"## [{title}]({name}.md)", finding, *map(_image, list(figures)[:1])]
        files |= figures | {f"{name}.md": _join(page)}
    return files | {"README.md": _join(index)}


def _join(blocks: list[str]) -> bytes:
    return ("\n\n".join(block.strip("\n") for block in blocks if block) + "\n").encode()


def _image(file: str) -> str:
    return f"![{Path(file).stem.replace('-', ' ')}]({file})"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _blocks(cell: notebooks.Cell, notebook: str, figures: dict[str, bytes]) -> Iterator[str]:
    """A cell's Markdown. Its images are added to `figures`."""
    yield cell.source if cell.cell_type == "markdown" else _fenced(cell.source, "python")
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        if "image/png" in data:
            file = f"figures/{notebook}/{output.metadata.get('name', len(figures) + 1)}.png"
            figures[file] = base64.b64decode(data["image/png"])
            yield _image(file)
        elif "text/markdown" in data:
            yield data["text/markdown"]
        elif data.get("text/html", "").startswith("<table"):
            yield _pipe_table(data["text/html"])
        else:
            yield _fenced(data.get("text/plain") or output.get("text", ""), "text")


def _pipe_table(table: str) -> str:
    """The table that `notebook.show` wrote as HTML."""
    header, *rows = (
        [markdown_text(html.unescape(cell)) for cell in re.findall(r"<t[hd]\b.*?>(.*?)</t", row)]
        for row in table.split("</tr>")[:-1]
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["--:"] * len(header), *rows))


def stored_gallery(folder: Path) -> dict[str, bytes]:
    files = [path for pattern in ("*.md", "figures/*/*.png") for path in folder.glob(pattern)]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--execute", nargs="*", type=Path, metavar="NOTEBOOK")
    chosen = parser.parse_args().execute
    source, target = Path("notebooks"), Path("reports")
    if not source.is_dir():
        parser.error("run this at the top of a checkout")
    for path in [] if chosen is None else chosen or sorted(source.glob("*.ipynb")):
        notebook = notebooks.read(path)
        notebooks.execute(notebook, path.parent)
        notebooks.write(notebook, path)
    files = render_gallery(source)
    for name in stored_gallery(target).keys() - files.keys():
        (target / name).unlink()
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)


if __name__ == "__main__":
    main()
