"""What authentication has found out about a caller, such as roles that another service gave."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils.functional import LazyObject

from ..arguments import plain

# Django fills these from rows, which the cache has seen it read.
_FROM_ROWS = {
    *("_state", "_prefetched_objects_cache"),
    *("_perm_cache", "_group_perm_cache", "_user_perm_cache"),
}


def facts(value: Any, objects_deep: int = 2) -> object:
    """The plain data in a user or a token. Times are left out: some tokens hold the present one."""
    while issubclass(type(value), LazyObject):
        value = value._wrapped
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float | datetime | HttpRequest):
        return None
    if isinstance(value, dict):
        return [(k, facts(v, objects_deep)) for k, v in dict.items(value) if k not in _FROM_ROWS]
    if isinstance(value, list | tuple):
        return [facts(each, objects_deep) for each in value]
    try:
        return plain(value)
    except TypeError:
        attributes = object.__getstate__(value) if objects_deep else None  # With its slots.
        return type(value).__qualname__, facts(attributes, objects_deep - 1)
