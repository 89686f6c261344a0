from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models import CharField
from django.db.models.signals import post_migrate, pre_migrate

from shops import revoking
from shops.lookups import ContainsAnyCase, EqualsAnyCase, Folded, add_fold_to_sqlite


class ShopsConfig(AppConfig):
    name = "shops"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        CharField.register_lookup(ContainsAnyCase)
        CharField.register_lookup(EqualsAnyCase)
        CharField.register_lookup(Folded)
        connection_created.connect(add_fold_to_sqlite)
        pre_migrate.connect(revoking.before_migrate, sender=self)
        post_migrate.connect(revoking.after_migrate, sender=self)
