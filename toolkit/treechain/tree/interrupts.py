"""Holding Ctrl-C back until the tree is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class HeldInterrupts:
    """Within this context, Ctrl-C takes effect only at `deliver`, in `allowed`, or at the end."""

    def __init__(self) -> None:
        self._handler: Any = None
        self._pending: tuple[Any, ...] | None = None

    def __enter__(self) -> "HeldInterrupts":
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and callable(handler := signal.getsignal(signal.SIGINT)):
            self._handler = handler
            signal.signal(signal.SIGINT, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
        self.deliver()

    def _hold(self, *arguments: Any) -> None:
        self._pending = arguments

    def deliver(self) -> None:
        pending, self._pending = self._pending, None
        if pending is not None:
            self._handler(*pending)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        try:
            self.__exit__()
            yield
        finally:
            self.__enter__()
