"""A report's folder: nothing in it is overwritten, and a failure leaves nothing."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from treechain.errors import InputError

DEFAULT_NAME = "treechain-report"


def free_name() -> Path:
    """treechain-report, or treechain-report-2 and so on where that is taken."""
    names = (DEFAULT_NAME if number == 1 else f"{DEFAULT_NAME}-{number}" for number in count(1))
    return next(Path(name) for name in names if not os.path.lexists(name))


@contextmanager
def claimed(folder: Path, files: Sequence[str], subfolders: Sequence[str]) -> Iterator[None]:
    """Create the empty entries now, which proves that they are free and writable."""
    new_parents = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    made: list[Path] = []
    try:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name in (*files, *subfolders):
                create = Path.mkdir if name in subfolders else Path.touch
                create(folder / name, exist_ok=False)
                made.append(folder / name)
        except FileExistsError as error:
            raise InputError(
                f"{error.filename} exists, and a report overwrites nothing: "
                "choose another folder with -o"
            ) from error
        except OSError as error:
            raise InputError(
                f"cannot write to {folder} ({error.strerror}): choose another folder with -o"
            ) from error
        yield
    except BaseException:
        for path in made:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        for path in new_parents:
            with suppress(OSError):
                path.rmdir()
        raise
