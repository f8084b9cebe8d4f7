import pytest

import treechain as tc
from treechain.errors import MissingExtraError


@pytest.mark.parametrize("name", ["InputError", "PageFullError", "StoreError", "InvariantError"])
def test_errors_are_attributes_of_the_package(name):
    assert issubclass(getattr(tc, name), tc.TreechainError)


def test_a_missing_extra_is_explained_for_each_kind_of_install():
    message = str(MissingExtraError("a sweep", "dask"))
    assert all(form in message for form in (".[dask]", ".whl[dask]", "treechain[dask] @ git+"))
