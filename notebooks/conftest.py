import pytest


def pytest_runtest_call(item):
    """nbval compares nothing for a cell that was never run, so a stripped notebook would pass."""
    cell = getattr(item, "cell", None)
    if cell is not None and cell.execution_count is None:
        pytest.fail("this cell has no stored run to compare with: run `make notebooks`")
