"""The project, with the zoo and a second database."""

from config.settings import *  # noqa: F403
from config.settings import DATABASES, INSTALLED_APPS


class Router:
    """Like most routers, it has never heard of the cache's app."""

    def db_for_write(self, model, **hints):
        return "second" if model._meta.model_name == "record" else "default"

    db_for_read = db_for_write

    def allow_migrate(self, db, app_label, model_name=None, **hints):
        if app_label == "library":  # In both, so that the second can play a replica.
            return True
        return db == ("second" if model_name == "record" else "default")


INSTALLED_APPS = [*INSTALLED_APPS, "zoo"]
DATABASES["second"] = DATABASES["default"] | {"NAME": DATABASES["default"]["NAME"] + "_second"}
DATABASE_ROUTERS = [Router()]
SHOP_CACHE = {"REDIS_TIMEOUT_S": 5}  # A busy machine must not pass for an outage.
