from contextlib import suppress
from typing import Any

from django.apps import AppConfig, apps
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.module_loading import autodiscover_modules

from . import checks
from .changes import hook, triggers, watched
from .clock import monotonic
from .conf import config
from .reads import managers, recorder
from .sources import keys, release, wiring


class CacheConfig(AppConfig):
    name = "shops.cache"
    label = "shopcache"
    verbose_name = "Cache"

    def ready(self) -> None:
        with suppress(ImproperlyConfigured):  # The system check names a bad setting.
            release.project_digest()
        autodiscover_modules("caches")
        checks.register()
        recorder.watch_django_caches()
        managers.watch_managers()
        connection_created.connect(_install_wrappers)
        for connection in connections.all(initialized_only=True):
            _install_wrappers(connection)
        pre_migrate.connect(_before_migrate, sender=self)
        _listen_last()
        setting_changed.connect(_after_setting_changed)


def _install_wrappers(connection: Any, **_: object) -> None:
    hook.install(connection, lambda database: wiring.wiring_of(database).writer)
    recorder.install(connection)


def _listen_last() -> None:
    """Other apps' handlers of post_migrate write rows and change tables too."""
    last = [app for app in apps.get_app_configs() if app.models_module][-1]
    post_migrate.disconnect(_after_migrate, sender=last)
    post_migrate.connect(_after_migrate, sender=last)


def _before_migrate(using: str, plan: Any = None, **_: object) -> None:
    _listen_last()  # Apps that come after ours have connected theirs by now.
    _start_quietly(using)
    if plan:
        triggers.lift(connections[using])


def _after_migrate(using: str, plan: Any = None, **_: object) -> None:
    """Also sent by `flush`, with no plan, and so after each TransactionTestCase."""
    if triggers.has_change_table(connection := connections[using]):
        triggers.reconcile(connection, migrated=plan != [])
        if not connection.in_atomic_block:
            _start_quietly(using).writer.settle(connection, (), 0, monotonic())
    wiring.reset()


def _start_quietly(database: str) -> wiring.Wiring:
    """A migration needs neither Redis nor the change table, so their absence is not logged."""
    wiring.reset()  # The test runner has perhaps just renamed the database.
    parts = wiring.wiring_of(database)
    parts.client.outage.is_logged = parts.writer.outage.is_logged = False
    return parts


def _after_setting_changed(setting: str, **_: object) -> None:
    keys.forget()
    if setting in {"CACHES", "SECRET_KEY", "SHOP_CACHE"}:
        config.cache_clear()
        release.project_digest.cache_clear()
        watched.forget()
        recorder.watch_django_caches()
        wiring.reset()
