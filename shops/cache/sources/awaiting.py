"""The engine blocks, so async code reaches it through a thread, and loads on its own event loop."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connections

from ..changes.hook import finish_open_statements
from ..clock import monotonic
from .declaration import Declaration
from .keys import may_follow_a_tenant
from .wiring import wiring_of

T = TypeVar("T")

MAX_THREADS = 1000  # Each waiter holds one, so a small pool would starve the load they wait for.

_depth = ContextVar("depth", default=0)  # How many async loads the running code is inside.


@sync_to_async
def prepare(declaration: Declaration, database: str) -> str | None:
    """Readies the caller's connection for a load, on its thread. None if it is in a transaction.

    Otherwise gives what the key must add, since a tenant may be known to this thread alone.
    """
    if declaration.is_bypassed(database):
        return None
    finish_open_statements(connections[database])
    wiring_of(database).freshness.may_answer(monotonic())
    if not may_follow_a_tenant(declaration.scopes):
        return ""
    return declaration.key("", database).rpartition(":")[2]


async def in_thread(
    read: Callable[[Callable[..., Any]], T], load: Callable[[], Awaitable[Any]]
) -> T:
    """Run `read` on a thread, giving it a blocking function that runs `load` on this loop.

    sync_to_async would hold the caller's one ORM thread for as long as the load awaits anything.
    """
    loop, depth, abandoned = asyncio.get_running_loop(), _depth.get(), Future[Any]()

    async def run_load() -> Any:
        _depth.set(depth + 1)
        return await load()

    def blocking_load() -> Any:
        if not abandoned.done():
            running = asyncio.run_coroutine_threadsafe(run_load(), loop)
            wait([running, abandoned], return_when=FIRST_COMPLETED)
            if not running.cancel():
                return running.result()
        raise asyncio.CancelledError

    try:
        threads = _threads(os.getpid(), depth)
        return await loop.run_in_executor(threads, copy_context().run, read, blocking_load)
    except asyncio.CancelledError:
        abandoned.set_result(None)
        raise


@cache
def _threads(pid: int, depth: int) -> ThreadPoolExecutor:
    """Apart for each depth, or outer calls could take every thread that their inner ones need."""
    return ThreadPoolExecutor(MAX_THREADS, "shopcache")
