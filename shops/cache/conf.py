"""The SHOP_CACHE setting."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from functools import cache
from math import inf

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


@dataclass(frozen=True)
class Config:
    watch: Collection[str] = ()
    pure_functions: Collection[str] = ()
    release: str = ""
    cache_alias: str = "default"
    lifetime_s: float = 1800
    missing_lifetime_s: float = 120
    grace_s: float = 3600
    deadline_s: float = 10
    redis_timeout_s: float = 0.25
    redis_keys: int = 20_000
    memory_bytes: int = 64 * 2**20
    idle_s: float = 3  # Under the 5 s that DROP DATABASE waits for others, as after a test run.
    default_model: str = ""  # Whose ids the commands take, when several models are cached.
    metrics_token: str = field(default="", repr=False)


@cache
def config() -> Config:
    given = getattr(settings, "SHOP_CACHE", {})
    defaults = {each.name.upper(): each.default for each in fields(Config)}
    for key, value in given.items():
        if key not in defaults:
            known = ", ".join(defaults)
            raise ImproperlyConfigured(f"SHOP_CACHE has no {key!r}. It takes {known}.")
        if problem := _problem(value, like=defaults[key]):
            raise ImproperlyConfigured(f"SHOP_CACHE[{key!r}] {problem}.")
    return Config(**{key.lower(): value for key, value in given.items()})


def _problem(value: object, like: object) -> str:
    if isinstance(like, str):
        return "" if isinstance(value, str) else "is not a string"
    if isinstance(like, tuple):
        is_list = isinstance(value, list | tuple | set) and all(type(v) is str for v in value)
        return "" if is_list else "is not a list of strings"
    is_positive = isinstance(value, int | float) and 0 < value < inf
    return "" if is_positive else f"is {value!r}, not a finite number above 0"
