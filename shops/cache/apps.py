from typing import Any

from django.apps import AppConfig
from django.core.signals import setting_changed
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from . import checks
from .runtime import runtimes
from .watching import hook, triggers


class CacheConfig(AppConfig):
    name = "shops.cache"
    label = "shopcache"
    verbose_name = "Cache"

    def ready(self) -> None:
        autodiscover_modules("caches")
        checks.register()
        connection_created.connect(hook.install)
        for connection in connections.all(initialized_only=True):
            hook.install(connection)
        post_migrate.connect(_after_migrate, sender=self)
        setting_changed.connect(_after_setting_changed)


def _after_migrate(using: str, plan: Any = None, **_: object) -> None:
    """Also sent by `flush`, with no plan, and so after each TransactionTestCase."""
    runtimes.reset()  # The test runner has perhaps just renamed the database.
    if triggers.has_table(connections[using]):
        triggers.reconcile(connections[using], migrated=plan != [])
        # No Redis need run during a migration: the change row stays, so there is nothing to log.
        runtimes[using].store.outage.active = True
        hook.settle(connections[using])
        runtimes.reset()


def _after_setting_changed(setting: str, **_: object) -> None:
    if setting in {"CACHES", "SHOP_CACHE"}:
        runtimes.reset()
