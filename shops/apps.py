from django.apps import AppConfig
from django.db.models import CharField

from shops.lookups import ContainsAnyCase


class ShopsConfig(AppConfig):
    name = "shops"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        CharField.register_lookup(ContainsAnyCase)
