from typing import Any

from django.utils.translation import gettext as _
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed


class TokenAuthentication(authentication.TokenAuthentication):
    """DRF's tokens. One with a NUL, which PostgreSQL refuses to look up, is simply invalid."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        if "\0" in key:
            raise AuthenticationFailed(_("Invalid token."))
        return super().authenticate_credentials(key)
