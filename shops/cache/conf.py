"""The SHOP_CACHE setting."""

from dataclasses import dataclass, field, fields
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


@dataclass(frozen=True)
class Config:
    cache_alias: str = "default"
    lifetime_s: float = 1800
    missing_lifetime_s: float = 120
    grace_s: float = 3600
    deadline_s: float = 10
    redis_timeout_s: float = 0.25
    memory_bytes: int = 64 * 2**20
    load_threads: int = 16
    idle_s: float = 3  # Under the 5 s that DROP DATABASE waits for others, as after a test run.
    default_model: str = ""  # Whose ids the commands take, when several models are cached.
    metrics_token: str = field(default="", repr=False)


@cache
def config() -> Config:
    given = getattr(settings, "SHOP_CACHE", {})
    known = {each.name.upper(): each.type for each in fields(Config)}
    for key, value in given.items():
        if key not in known:
            raise ImproperlyConfigured(f"SHOP_CACHE has no {key!r}. It takes {', '.join(known)}.")
        if known[key] is str and not isinstance(value, str):
            raise ImproperlyConfigured(f"SHOP_CACHE[{key!r}] is not a string.")
        if known[key] is not str and not (isinstance(value, int | float) and value > 0):
            raise ImproperlyConfigured(f"SHOP_CACHE[{key!r}] is {value!r}, not a number above 0.")
    return Config(**{key.lower(): value for key, value in given.items()})
