"""Who may see and steer a cache: whoever may see and change its model.

Functions and views have no permissions of their own. They take those of every cached model, or a
superuser where there is none.
"""

from typing import Any

from django.contrib.auth import get_permission_codename

from ..sources.rows.model_cache import ModelCache, declared


def may_change(user: Any, cache: ModelCache) -> bool:
    return _has_permission(user, cache, "change")


def may_view(user: Any, cache: ModelCache) -> bool:
    return _has_permission(user, cache, "view") or may_change(user, cache)


def may_change_all(user: Any, database: str) -> bool:
    rights = [may_change(user, cache) for cache in declared() if cache.database == database]
    return all(rights) if rights else user.is_superuser


def may_view_all(user: Any) -> bool:
    rights = [may_view(user, cache) for cache in declared()]
    return all(rights) if rights else user.is_superuser


def _has_permission(user: Any, cache: ModelCache, action: str) -> bool:
    meta = cache.model._meta
    return user.has_perm(f"{meta.app_label}.{get_permission_codename(action, meta)}")
