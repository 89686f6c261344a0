"""The cache in Django's admin. Only the admin imports this module."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from .declaration import ModelCache
from .errors import Unavailable
from .operating import bulk


class CacheActionsMixin(admin.ModelAdmin):
    """Adds the actions "Warm cache" and "Invalidate cache". Set `cache`."""

    cache: ModelCache

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.actions is not None:
            self.actions = [*self.actions, "warm_cache", "invalidate_cache"]

    def cached_rows(self, selected: QuerySet[Any]) -> QuerySet[Any]:
        """The rows of the cached model to act on. Override it in the admin of a related model."""
        return selected

    @admin.action(description="Warm cache", permissions=["change"])
    def warm_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        self._act(request, bulk.warm, selected)

    @admin.action(description="Invalidate cache", permissions=["change"])
    def invalidate_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        self._act(request, bulk.invalidate, selected)

    def _act(
        self,
        request: HttpRequest,
        act: Callable[[ModelCache, Iterable[Any]], str],
        selected: QuerySet[Any],
    ) -> None:
        try:
            self.message_user(request, act(self.cache, bulk.walk(self.cached_rows(selected))))
        except Unavailable as error:
            self.message_user(request, str(error), messages.ERROR)


class CacheAdminMixin(CacheActionsMixin):
    """Put it before ModelAdmin in the admin of a cached model, and set `cache`."""
