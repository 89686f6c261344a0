"""Tells the load under way of each manager with code of its own that it uses.

Its queries would not do: for a caller with no tenant, such a manager may make none.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.apps import apps

from ..changes.watched import table_name
from . import recorder
from .scopes import has_own_code, scopes_of


def watch_managers() -> None:
    for model in apps.get_models():
        for manager in filter(has_own_code, model._meta.managers):
            cls: Any = type(manager)
            if not hasattr(cls.get_queryset, "is_recorded"):
                cls.get_queryset = _recorded(cls.get_queryset)


def _recorded(get_queryset: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_queryset)
    def wrapper(manager: Any, *args: Any, **kwargs: Any) -> Any:
        if (read_set := recorder.current.get()) and manager.model:
            read_set.scopes |= scopes_of([table_name(manager.model)], routed=False)
        return get_queryset(manager, *args, **kwargs)

    wrapper.is_recorded = True  # type: ignore[attr-defined]
    return wrapper
