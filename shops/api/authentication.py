from typing import Any

from django.utils.translation import gettext as _
from rest_framework import authentication
from rest_framework.authtoken.models import Token
from rest_framework.exceptions import AuthenticationFailed

from shops.callers import user_with_token


class TokenAuthentication(authentication.TokenAuthentication):
    """DRF's tokens, looked up through the cache."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        # PostgreSQL refuses a NUL, and no token has one.
        if "\0" in key or not (user := user_with_token(key)):
            raise AuthenticationFailed(_("Invalid token."))
        if not user.is_active:
            raise AuthenticationFailed(_("User inactive or deleted."))
        return user, Token(key=key, user=user)
