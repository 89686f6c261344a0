from typing import Any

from django.contrib.auth.models import User
from django.core.management.commands import loaddata
from django.core.serializers.base import DeserializedObject
from django.db.models.signals import post_save
from rest_framework.authtoken.models import Token


class Command(loaddata.Command):
    """Django's own, but a token that comes before its user survives that user's password."""

    def handle(self, *args: Any, **options: Any) -> None:
        early_tokens: dict[int, Token] = {}
        loaded_users: set[int] = set()

        def keep_token(instance: Any, using: str, **_: object) -> None:
            if isinstance(instance, Token) and instance.user_id not in loaded_users:
                early_tokens[instance.user_id] = instance
            elif isinstance(instance, User):
                loaded_users.add(instance.pk)
                if token := early_tokens.pop(instance.pk, None):  # `shops.revoking` may delete it.
                    DeserializedObject(token).save(using=using)

        post_save.connect(keep_token)
        try:
            super().handle(*args, **options)
        finally:
            post_save.disconnect(keep_token)
