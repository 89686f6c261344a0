"""The site's own settings. A peer gets them without the helper, its triggers and its hook."""

import os

from benchmarks import names
from shopsite.settings import *  # noqa: F403
from shopsite.settings import (
    AUTHENTICATION_BACKENDS,
    CACHES,
    DATABASES,
    INSTALLED_APPS,
    REST_FRAMEWORK,
)

CONTENDER = os.environ["BENCH_CONTENDER"]
INSTALLED_APPS = [*INSTALLED_APPS, "benchmarks.site"]

if CONTENDER != names.OURS:
    ROOT_URLCONF = "benchmarks.site.urls"
    INSTALLED_APPS.remove("shops.cache")
    INSTALLED_APPS.remove("django.contrib.admin")
    INSTALLED_APPS.append("django.contrib.admin.apps.SimpleAdminConfig")
    AUTHENTICATION_BACKENDS.remove("shops.callers.CachedPermissions")
    REST_FRAMEWORK["DEFAULT_AUTHENTICATION_CLASSES"] = ["benchmarks.site.tokens.PeerToken"]

TIMEOUT_S = CACHES["default"]["OPTIONS"]["SOCKET_TIMEOUT"]
PEER_REDIS_URL = (
    f"{CACHES['default']['LOCATION']}?socket_timeout={TIMEOUT_S}&socket_connect_timeout={TIMEOUT_S}"
)
PEER_LIFETIME_S = 1800

if CONTENDER == names.CACHEOPS:
    INSTALLED_APPS.append("cacheops")
    CACHEOPS_REDIS = PEER_REDIS_URL
    CACHEOPS_DEGRADE_ON_FAILURE = True
    CACHEOPS_DEFAULTS = {"timeout": PEER_LIFETIME_S}
    CACHEOPS = {"shops.*": {}, "auth.user": {}, "authtoken.token": {}}

if CONTENDER == names.CACHALOT:
    INSTALLED_APPS.append("cachalot")
    CACHALOT_ADDITIONAL_SUPPORTED_DATABASES = {DATABASES["default"]["ENGINE"]}
