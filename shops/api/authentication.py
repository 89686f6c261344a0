from typing import Any

from django.utils.translation import gettext as _
from rest_framework import authentication
from rest_framework.authtoken.models import Token
from rest_framework.exceptions import AuthenticationFailed

from shops.cache import ByPrimaryKey

_tokens = ByPrimaryKey(Token.objects.select_related("user"))


class TokenAuthentication(authentication.TokenAuthentication):
    """DRF's tokens, without building its query, which costs more than all the rest of a hit."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        # PostgreSQL refuses a NUL, and no token has one.
        if "\0" in key or not (found := _tokens(key)):
            raise AuthenticationFailed(_("Invalid token."))
        (token,) = found
        if not token.user.is_active:
            raise AuthenticationFailed(_("User inactive or deleted."))
        return token.user, token
