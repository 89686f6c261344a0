"""Threads that wait for the same turn let the first of them do the work of all."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Entered while a thread waits for another to serve it. A server sets it to admit more meanwhile.
while_waiting: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "while_waiting", default=nullcontext
)


class Batches(Generic[Item, Result]):
    """One batch for each key is open at a time. The thread that opens it is the one to serve it."""

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[list[Item], Future[list[Result]]]] = {}
        self._lock = threading.Lock()

    def join(
        self, key: Hashable, item: Item, serve: Callable[[Callable[[], list[Item]]], list[Result]]
    ) -> Result:
        """This item's result, or whatever error its batch met.

        `serve` waits for its turn, and then calls the function that it is given, which closes the
        batch and gives its items. It returns a result for each. Its waits must be bounded, because
        the other threads wait for as long as it takes.
        """
        with self._lock:
            batch = items, results = self._open.setdefault(key, ([], Future()))
            place = len(items)
            items.append(item)

        def close() -> list[Item]:
            with self._lock:
                if self._open.get(key) is batch:
                    del self._open[key]
            return items

        if place == 0:
            try:
                results.set_result(serve(close))
            except BaseException as error:
                close()
                results.set_exception(error)
        else:
            with while_waiting.get()():
                results.exception()  # Returns when the batch is served, however that went.
        return results.result()[place]

    def waiting(self, key: Hashable) -> int:
        """How many threads are in the open batch."""
        with self._lock:
            return len(self._open[key][0]) if key in self._open else 0
