"""The engine blocks, so async code reaches it through a thread, and loads on its own event loop."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connections

from ..changes.hook import finish_open_statements, has_uncommitted_writes
from ..clock import monotonic
from ..engine.entry import Entry
from ..reads import causes, recorder
from .declaration import Declaration
from .keys import may_follow_a_tenant
from .wiring import wiring_of

T = TypeVar("T")

MAX_THREADS = 1000  # Each waiter holds one, so a small pool would starve the load they wait for.

_depth = ContextVar("depth", default=0)  # How many async loads the running code is inside.


def remembered(declaration: Declaration, name: str, database: str) -> Entry | None:
    """The entry, if memory can give it with no need to ask the ORM's thread anything."""
    if has_uncommitted_writes() or may_follow_a_tenant(declaration.scopes):
        return None
    return declaration.remembered(name, database, may_poll=False)


async def read(
    declaration: Declaration,
    database: str,
    blocking_read: Callable[[Callable[[], Any], str], T],
    load: Callable[[], Awaitable[Any]],
    bypass: Callable[[], Awaitable[T]],
) -> T:
    """Run `blocking_read` on a thread, or `bypass` in a transaction.

    It is given a blocking function that runs `load` on this loop, and what to add to its name.
    """
    has_loaded = False

    def noted_load() -> Awaitable[Any]:
        nonlocal has_loaded
        has_loaded = True
        return load()

    try:
        while True:
            scopes = declaration.scopes
            if (tenant := await _prepare(declaration, database)) is None:
                return await bypass()
            result = await _in_thread(blocking_read, noted_load, tenant)
            # If not, `tenant` lacked a scope, and this may be another tenant's result.
            if has_loaded or declaration.scopes == scopes:
                return result
    except asyncio.CancelledError:
        if outer := recorder.current.get():  # It may go on without us, as after a time-out.
            outer.refuse(causes.NESTED_FAILURE)
        raise


@sync_to_async
def _prepare(declaration: Declaration, database: str) -> str | None:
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


async def _in_thread(read: Callable[..., T], load: Callable[[], Awaitable[Any]], tenant: str) -> T:
    """sync_to_async would hold the caller's one ORM thread while the load awaits anything."""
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
        threads, call = _threads(os.getpid(), depth), partial(read, blocking_load, tenant)
        return await loop.run_in_executor(threads, copy_context().run, call)
    except asyncio.CancelledError:
        abandoned.set_result(None)
        raise


@cache
def _threads(pid: int, depth: int) -> ThreadPoolExecutor:
    """Apart for each depth, or outer calls could take every thread that their inner ones need."""
    return ThreadPoolExecutor(MAX_THREADS, "shopcache")
