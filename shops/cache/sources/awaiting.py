"""The engine blocks, so async code reaches it through a thread, and loads on its own event loop."""

import asyncio
import contextvars
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connections

from ..changes.hook import finish_open_statements
from ..clock import monotonic
from .declaration import Declaration
from .wiring import wiring_of

T = TypeVar("T")

MAX_THREADS = 1000  # Each waiter holds one, so a small pool would starve the load they wait for.


@sync_to_async
def is_bypassed(declaration: Declaration, database: str) -> bool:
    """Asks on the thread that has the caller's connection, and readies that for a load."""
    if declaration.is_bypassed(database):
        return True
    finish_open_statements(connections[database])
    wiring_of(database).freshness.may_answer(monotonic())
    return False


async def in_thread(
    read: Callable[[Callable[..., Any]], T], load: Callable[[], Awaitable[Any]]
) -> T:
    """Run `read` on a thread, giving it a blocking function that runs `load` on this loop.

    sync_to_async would hold the caller's one ORM thread for as long as the load awaits anything.
    """
    loop = asyncio.get_running_loop()

    async def run_load() -> Any:
        return await load()

    def blocking_load() -> Any:
        return asyncio.run_coroutine_threadsafe(run_load(), loop).result()

    context = contextvars.copy_context()
    return await loop.run_in_executor(_threads(os.getpid()), context.run, read, blocking_load)


@cache
def _threads(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "shopcache")
