"""Who a token belongs to, and what they may do. A write to either shows in the next request."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS
from rest_framework.authtoken.models import Token

from shops.cache import cached

# The password's hash is left out, so that Redis never holds it.
USER_FIELDS = [field.attname for field in User._meta.fields if field.name != "password"]


def user_with_token(key: str) -> User | None:
    values = _user_values(key)
    return values and User.from_db(DEFAULT_DB_ALIAS, USER_FIELDS, values)


@cached
def _user_values(key: str) -> Any:
    columns = [f"user__{name}" for name in USER_FIELDS]
    return Token.objects.filter(key=key).values_list(*columns).first()


@cached
def _permissions(user_id: int) -> set[str]:
    return ModelBackend().get_all_permissions(User(pk=user_id))


class CachedPermissions:
    """Comes before ModelBackend, and grants what that would without asking the database."""

    def authenticate(self, request: object, **credentials: object) -> None:
        """It logs nobody in."""

    def has_perm(self, user: Any, permission: str, obj: object = None) -> bool:
        if not user.is_active or obj is not None:
            return False
        if not hasattr(user, "cached_permissions"):  # An admin page asks many times.
            user.cached_permissions = _permissions(user.pk)
        return permission in user.cached_permissions
