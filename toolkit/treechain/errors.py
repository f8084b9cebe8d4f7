"""The errors that users meet. Commands print their message as one line, with no traceback."""


class TreechainError(Exception):
    """Base of every error that the toolkit raises on purpose."""


class InputError(TreechainError, ValueError):
    """Data, a file or a setting that cannot be used. Nothing was changed."""


class MissingExtraError(TreechainError, ImportError):
    """A feature needs an optional package."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra: install again from the same place, with '
            f'pip install ".[{extra}]" in a checkout, "FILE.whl[{extra}]" for a wheel, '
            f'or "treechain[{extra}] @ git+URL" for a repository'
        )
