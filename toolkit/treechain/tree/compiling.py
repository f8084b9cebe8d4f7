"""How kernels are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba import types
from numba.core.registry import CPUDispatcher

from treechain.progress import quiet

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counts, which cost more than the work.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "nogil": True}
_SETTINGS: Any = numba.config


def _kernel_folder() -> Path:
    # numba notices edits only in an entry point's own file, so every source names the folder.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    home = _SETTINGS.CACHE_DIR or platformdirs.user_cache_dir("treechain")
    return Path(home) / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"


_FOLDER = _kernel_folder()


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.UniTuple(types.int64, len(kind))
    return types.int64 if getattr(kind, "signed", False) else types.unliteral(kind)


class _Kernel(CPUDispatcher):
    """Takes signed integers as int64. numba would compile one version per width and constant."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(_widened, args)), kws)


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    options = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _Kernel(function, targetoptions=options))


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers.

    numba generates a kernel's code together with all that it calls, so each layer near the top
    would add up to a second to the first use.
    """
    return cast(Function, numba.njit(inline="always")(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and cache it where a folder can be written."""
    compiled = numba.njit(**_OPTIONS)(function)
    users_folder, _SETTINGS.CACHE_DIR = _SETTINGS.CACHE_DIR, str(_FOLDER)
    with suppress(RuntimeError):
        compiled.enable_caching()
    _SETTINGS.CACHE_DIR = users_folder
    return cast(Function, compiled)


def prepare(compiled: Any, *arguments: object) -> None:
    """Load or compile an entry point now, with a word to the user if that will take a while."""
    if compiled.overloads:
        return
    if not quiet() and not any(Path(compiled.stats.cache_path or _FOLDER).glob("engine.*.nbc")):
        print("treechain: compiling the tree's kernels, on first use only", file=sys.stderr)
    compiled.compile(tuple(numba.typeof(argument) for argument in arguments))
