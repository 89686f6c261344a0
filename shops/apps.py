from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models import CharField

from shops.lookups import ContainsAnyCase, Folded, add_fold_to_sqlite


class ShopsConfig(AppConfig):
    name = "shops"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        import shops.accounts  # noqa: F401  (It connects its receivers.)

        CharField.register_lookup(ContainsAnyCase)
        CharField.register_lookup(Folded)
        connection_created.connect(add_fold_to_sqlite)
