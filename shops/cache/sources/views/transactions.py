"""A read inside ATOMIC_REQUESTS would bypass the cache, so cached views begin their own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

from django.db import connections, transaction
from django.http import HttpRequest

View = Callable[..., Any]


class _EveryDatabase(set[str]):
    """Tells Django to begin no transaction. It holds only the project's own exemptions."""

    def __contains__(self, alias: object) -> bool:
        return True


def takes_over_transactions(wrapper: View) -> View:
    own = getattr(wrapper, "_non_atomic_requests", ())
    wrapper._non_atomic_requests = _EveryDatabase(own)  # type: ignore[attr-defined]
    return wrapper


@contextmanager
def request_transactions(request: HttpRequest) -> Iterator[None]:
    """Those that ATOMIC_REQUESTS asks for, and that Django has left to us."""
    routed_to = getattr(request.resolver_match, "func", None)
    exempt = getattr(routed_to, "_non_atomic_requests", None)
    with ExitStack() as stack:
        if isinstance(exempt, _EveryDatabase):
            for alias in _atomic_databases():
                if alias not in list(exempt):
                    stack.enter_context(transaction.atomic(using=alias))
        yield


def atomic_unless_a_read(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # In a TestCase, DRF would mark the test's own transaction for rollback at a 404.
        inside = any(connections[alias].in_atomic_block for alias in _atomic_databases())
        if request.method in ("GET", "HEAD") and not inside:
            return view(request, *args, **kwargs)
        with request_transactions(request):
            return view(request, *args, **kwargs)

    return takes_over_transactions(wrapper)


def _atomic_databases() -> list[str]:
    return [alias for alias, each in connections.settings.items() if each["ATOMIC_REQUESTS"]]
