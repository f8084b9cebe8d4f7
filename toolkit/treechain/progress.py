"""The one progress bar."""

import os
from typing import Any

from tqdm import tqdm

QUIET_VARIABLE = "TREECHAIN_QUIET"


def quiet() -> bool:
    """Whether to keep stderr empty, as a notebook under nbval must."""
    return bool(os.environ.get(QUIET_VARIABLE))


def progress(total: int, task: str, unit: str) -> "tqdm[Any]":
    """A bar on stderr that appears only once the work has lasted two seconds."""
    return tqdm(total=total, desc=task, unit=unit, delay=2, leave=False, disable=quiet())
