from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.utils.translation import gettext as _
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed


class TokenAuthentication(authentication.TokenAuthentication):
    """DRF's tokens, by plain SQL: building its query costs more than all the rest of a hit."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        users: Any = get_user_model()
        quote = connection.ops.quote_name
        sql = (
            f"SELECT * FROM {quote(users._meta.db_table)} WHERE {quote(users._meta.pk.column)} = "
            "(SELECT user_id FROM authtoken_token WHERE key = %s)"
        )
        # PostgreSQL refuses a NUL, and no token has one.
        user = None if "\0" in key else next(iter(users._default_manager.raw(sql, [key])), None)
        if user is None:
            raise AuthenticationFailed(_("Invalid token."))
        if not user.is_active:
            raise AuthenticationFailed(_("User inactive or deleted."))
        return user, self.get_model()(key=key, user=user)
