"""A read inside ATOMIC_REQUESTS would bypass the cache, so cached views begin their own."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from django.db import connections, transaction
from django.http import HttpRequest

from ...changes.hook import sql_text
from ...reads import trail

View = Callable[..., Any]

# What does the same outside a transaction: a query that only reads, or a connection's set-up.
_NEEDS_NONE = re.compile(
    r"BEGIN|PRAGMA|SET (?!LOCAL|TRANSACTION|CONSTRAINTS)"
    r"|(?!.*(\bFOR (UPDATE|SHARE|KEY|NO KEY)\b|set_config|advisory_xact))"
    r"[\s(]*SELECT\s+((COUNT|MAX|MIN|SUM|AVG)\(|(?![\s\w.]*\w\()).*\bFROM\b",
    re.IGNORECASE | re.DOTALL,
)


class _EveryDatabase(set[str]):
    """Tells Django to begin no transaction for a read. It holds the project's own exemptions."""

    def __contains__(self, alias: object) -> bool:
        is_a_write = trail.current.get() is None and trail.is_recorded()
        return not is_a_write or super().__contains__(alias)


def takes_over_transactions(wrapper: View) -> View:
    own = getattr(wrapper, "_non_atomic_requests", ())
    wrapper._non_atomic_requests = _EveryDatabase(own)  # type: ignore[attr-defined]
    return wrapper


@contextmanager
def request_transactions(request: HttpRequest) -> Iterator[None]:
    """Those that ATOMIC_REQUESTS asks for, and that Django has left to us."""
    with ExitStack() as stack:
        for alias in _left_to_us(request):
            stack.enter_context(transaction.atomic(using=alias))
        yield


def _left_to_us(request: HttpRequest) -> list[str]:
    aliases = [alias for alias, each in connections.settings.items() if each["ATOMIC_REQUESTS"]]
    routed_to = getattr(request.resolver_match, "func", None) if aliases else None
    exempt = getattr(routed_to, "_non_atomic_requests", None)
    if not isinstance(exempt, _EveryDatabase):
        return []
    return [alias for alias in aliases if alias in exempt and alias not in list(exempt)]


def _is_inside(aliases: list[str]) -> bool:
    return any(connections[alias].in_atomic_block for alias in aliases)


class _TryAgain(BaseException):
    """Not an Exception, so that the project's code lets it through."""


class OnDemand:
    """Begins a read's transactions at the first statement before its handler that needs them."""

    def __init__(self, request: HttpRequest, aliases: list[str]) -> None:
        self.has_begun = self.was_needed = self.is_second_try = False
        self.is_over = False  # The handler has been reached, and begins its own.
        self.throttled: set[type] = set()  # The views whose throttles the first try passed.
        self._request, self._aliases, self._stack = request, aliases, ExitStack()

    @property
    def may_try_again(self) -> bool:
        return not (self.has_begun or self.is_over)

    def run(self, view: Callable[[], Any], *, at_once: bool) -> Any:
        """Too late for two things: Django refuses select_for_update, and an atomic() has begun."""
        try:
            with self._stack as stack:
                stack.callback(on_demand.reset, on_demand.set(self))
                for alias in self._aliases:
                    connections[alias].execute_wrappers.insert(0, self._execute)
                    stack.callback(connections[alias].execute_wrappers.remove, self._execute)
                if at_once:
                    self._begin()
                return view()
        except (_TryAgain, transaction.TransactionManagementError):
            if not self.may_try_again:
                raise
        self.is_second_try = True
        return self.run(view, at_once=True)

    def _begin(self) -> None:
        self.has_begun = True
        self._stack.enter_context(request_transactions(self._request))

    def _execute(self, execute: View, sql: Any, *rest: Any) -> Any:
        if not (self.is_over or _NEEDS_NONE.match(sql_text(sql))):
            self.was_needed = True
            if not self.has_begun:
                if _is_inside(self._aliases):
                    raise _TryAgain
                self._begin()
        return execute(sql, *rest)


on_demand: ContextVar[OnDemand | None] = ContextVar("on_demand", default=None)


def atomic_unless_a_read(view: View) -> View:
    at_once = False  # From a read that needed a second try, until one that needs no transaction.

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        nonlocal at_once
        if not (aliases := _left_to_us(request)):
            return view(request, *args, **kwargs)
        # In a TestCase, DRF would mark the test's own transaction for rollback at a 404.
        if request.method not in ("GET", "HEAD") or _is_inside(aliases):
            with request_transactions(request):
                return view(request, *args, **kwargs)
        early = OnDemand(request, aliases)
        try:
            return early.run(lambda: view(request, *args, **kwargs), at_once=at_once)
        finally:
            at_once = early.was_needed and (at_once or early.is_second_try)

    return takes_over_transactions(wrapper)
