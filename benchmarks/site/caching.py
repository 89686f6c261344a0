"""How each contender caches a function of one argument, and how a peer caches a view.

`depends_on` gives the querysets that a result comes from. Only cacheops asks.
"""

import functools
import time

from django.conf import settings
from django.core.cache import caches
from django.http import HttpResponse
from django.views.decorators.cache import cache_page

from benchmarks import names

LIFETIME_S = settings.PEER_LIFETIME_S
LOCK_S = 10
NAP_S = 0.3
CACHEOPS_OPTIONS = {"lock": True, "keep_fresh": True}
# `serve` keeps its own threads for URLs that say this, and makes others wait in a lane.
SAYS_HIT = {"Cache-Status": "peer; hit"}


def cached_function(depends_on):
    return lambda function: WAYS.get(settings.CONTENDER, uncached)(function, depends_on)


def uncached(function, depends_on):
    return function


def with_shopsite(function, depends_on):
    from shops.cache import cached

    return cached(function)


def with_recipe(function, depends_on):
    cache = caches["default"]  # Held, because django.core.cache.cache looks it up at each use.

    def read(argument):
        key = f"{function.__name__}:{argument}"
        while (value := cache.get(key)) is None:
            if cache.add(f"lock:{key}", 1, LOCK_S):
                try:
                    if (value := cache.get(key)) is None:
                        cache.set(key, value := function(argument), LIFETIME_S)
                    return value
                finally:
                    cache.delete(f"lock:{key}")
            time.sleep(NAP_S)
        return value

    read.invalidate = lambda argument: cache.delete(f"{function.__name__}:{argument}")
    return read


def with_cacheops(function, depends_on):
    from cacheops import cached_as

    @functools.cache  # Analysing the querysets costs several times as much as a hit.
    def reader(argument):
        return cached_as(*depends_on(argument), **CACHEOPS_OPTIONS)(function)

    return lambda argument: reader(argument)(argument)


def with_dogpile(function, depends_on):
    from dogpile.cache import make_region

    region = make_region().configure(
        "dogpile.cache.redis",
        expiration_time=LIFETIME_S,
        arguments={
            "url": settings.PEER_REDIS_URL,
            "redis_expiration_time": 2 * LIFETIME_S,
            "distributed_lock": True,
            "thread_local_lock": False,
            "lock_timeout": LOCK_S,
            "lock_sleep": 0.01,  # A tenth of its default, which wakes waiters sooner.
        },
    )
    return region.cache_on_arguments()(function)


WAYS = {
    names.OURS: with_shopsite,
    names.RECIPE: with_recipe,
    names.CACHE_PAGE: with_recipe,  # For tokens.
    names.CACHEOPS: with_cacheops,
    names.DOGPILE: with_dogpile,
}


def cached_view(view, depends_on):
    """Around the whole view, so that a hit skips DRF. `depends_on` gets the id and category."""

    def plain(request, **kwargs):
        # DRF's own response would be stored with its data, which is slow to unpickle.
        response = view(request, **kwargs)
        if hasattr(response, "render"):
            response.render()
        headers = {**response.headers, **SAYS_HIT}
        return HttpResponse(response.content, status=response.status_code, headers=headers)

    if settings.CONTENDER == names.CACHE_PAGE:
        return cache_page(LIFETIME_S)(plain)
    if settings.CONTENDER != names.CACHEOPS:
        return view
    from cacheops import cached_view_as

    @functools.cache
    def view_of(pk, category):
        return cached_view_as(*depends_on(pk, category), **CACHEOPS_OPTIONS)(plain)

    def choose(request, **kwargs):
        return view_of(kwargs.get("pk"), request.GET.get("category"))(request, **kwargs)

    return choose
