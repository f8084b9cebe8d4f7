"""Topic trees and append-only chains that keep an agent's memory readable in bounded responses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treechain.errors import TreechainError as TreechainError

# Names load on first use, so that `import treechain` pays for none of pandas, numba or torch.
_HOMES = {
    "TreechainError": "errors",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treechain' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"treechain.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
