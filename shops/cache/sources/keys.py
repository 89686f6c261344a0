"""What a key carries beside its name: all of the caller's context that can change an answer."""

from collections.abc import Callable
from functools import cache, lru_cache

from django.conf import settings
from django.utils.module_loading import import_string
from django.utils.timezone import get_current_timezone
from django.utils.translation import get_language

from ..changes.timer import route_to
from ..conf import config
from ..digest import digest
from ..reads.scopes import value_of
from .release import project_digest, settings_digest


def variant(identity: str, database: str, scopes: frozenset[str]) -> str:
    context = get_language(), get_current_timezone(), _key_function()()
    usual = _variant(identity, database, *context)
    if not scopes:
        return usual
    return digest(usual, [(scope, value_of(scope, database)) for scope in sorted(scopes)])


def may_follow_a_tenant(scopes: frozenset[str]) -> bool:
    """Whether a key depends on the project's own code."""
    return bool(scopes) or _key_function() is not str


def forget() -> None:
    for each in (_variant, _key_function, settings_digest):
        each.cache_clear()


@lru_cache(maxsize=10_000)
def _variant(identity: str, database: str, *context: object) -> str:
    texts = list(map(str, context))
    return digest(identity, route_to(database), project_digest(), settings_digest(), texts)


@cache
def _key_function() -> Callable[[], str]:
    """A project's KEY_FUNCTION is where django-tenants, for one, adds the tenant."""
    params = settings.CACHES.get(config().cache_alias, {})
    if not (function := params.get("KEY_FUNCTION")):
        return str
    make_key = function if callable(function) else import_string(function)
    return lambda: str(make_key("", params.get("KEY_PREFIX", ""), params.get("VERSION", 1)))
