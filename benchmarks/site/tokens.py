"""DRF's token check, through the peer's own cache."""

from django.contrib.auth.models import User
from rest_framework.authentication import TokenAuthentication
from rest_framework.authtoken.models import Token

from benchmarks.site.caching import cached_function


@cached_function(lambda key: [Token.objects.filter(key=key), User])
def owner(key):
    user, _ = TokenAuthentication().authenticate_credentials(key)
    return user


class PeerToken(TokenAuthentication):
    def authenticate_credentials(self, key):
        return owner(key), key
