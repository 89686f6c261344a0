"""For a project's own tests."""

from collections.abc import Callable
from typing import Any


def assert_cached(get: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Make a request twice, as in `assert_cached(client.get, "/books/")`, and return the second.

    It fails, saying why, unless that one came from the cache.
    """
    get(*args, **kwargs)
    response = get(*args, **kwargs)
    status = response.headers.get("Cache-Status")
    if status is None:
        raise AssertionError(f"No cached view gave this answer, a {response.status_code}.")
    if not status.startswith("shopcache; hit"):
        cause = getattr(response, "cache_cause", "") or "Something that it depends on had changed."
        raise AssertionError(f"It is not cached. {cause}")
    return response
