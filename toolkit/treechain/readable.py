"""Numbers as people read them, in sentences and in tables."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_SIZE = re.compile(r"(^|_)(bytes|runes)(_|$)")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def whole_sizes(frame: "pd.DataFrame") -> dict[Any, Any]:
    """pandas' `formatters` that show the columns of bytes or runes as whole numbers."""
    numbers = frame.select_dtypes("number")
    return {name: "{:,.0f}".format for name in numbers if _SIZE.search(str(name))}
