"""What all figures share: size, colours, and a display that needs no pyplot."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY = "#CC79A7", "#56B4E9", "#F0E442", "#666666"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, YELLOW)


class Plot(Figure):
    """A figure that pyplot does not track, so a notebook shows it once and nothing leaks."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def render(figure: Figure, format: str) -> bytes:
    """The figure as "png" or "pdf", with no date or version inside, so that the bytes repeat."""
    unstamped = {"Software": None} if format == "png" else {"CreationDate": None}
    file = io.BytesIO()
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=format, dpi=110, metadata=unstamped)
    return file.getvalue()


def new_figure(
    title: str | None = None,
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] | None = None,
    **subplots: Any,
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them. `size` is in inches."""
    figure = Plot(figsize=size or (min(3.5 + 3.5 * columns, 12), 0.8 + 3.2 * rows))
    figure.set_layout_engine("constrained")
    axes = figure.subplots(rows, columns, **subplots)
    for panel in figure.axes:
        panel.set_prop_cycle(color=PALETTE)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E6E6E6", linewidth=0.6)
        panel.set_axisbelow(True)
    if title:
        figure.suptitle(literal(title), fontweight="bold")
    return figure, axes


def limit_line(axes: Axes, value: float, label: str, *, vertical: bool = False) -> None:
    """Draw a budget or another limit as a dashed line that shows in the legend."""
    draw = axes.axvline if vertical else axes.axhline
    draw(value, color=GREY, linestyle="--", linewidth=1, label=literal(label))


def plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis 0.1, 1, 1,000 and so on."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def literal(text: object) -> str:
    """`text` for a title, label or annotation, such that matplotlib reads no formula in it."""
    return str(text).replace("$", r"\$")
