"""Who may see and steer a cache: whoever may see and change its model."""

from typing import Any

from django.contrib.auth import get_permission_codename

from ..sources.rows.model_cache import ModelCache


def may_change(user: Any, cache: ModelCache) -> bool:
    return _has_permission(user, cache, "change")


def may_view(user: Any, cache: ModelCache) -> bool:
    return _has_permission(user, cache, "view") or may_change(user, cache)


def _has_permission(user: Any, cache: ModelCache, action: str) -> bool:
    meta = cache.model._meta
    return user.has_perm(f"{meta.app_label}.{get_permission_codename(action, meta)}")
