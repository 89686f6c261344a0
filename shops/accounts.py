"""Passwords and tokens. django-axes counts the wrong passwords, as the settings tell it to."""

from contextlib import AbstractContextManager
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.contrib.auth.hashers import check_password, get_hasher, make_password
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from rest_framework.authtoken.models import Token
from rest_framework.throttling import BaseThrottle

from shops.cache import mutex
from shops.text import spellings

WAIT_S = 5
UNKNOWN_ADDRESS = "0.0.0.0"


def caller_address(request: Any) -> str:
    """The address that wrong passwords count against. DRF's NUM_PROXIES says where to read it."""
    try:
        address = ip_address(BaseThrottle().get_ident(request))
    except ValueError:
        return UNKNOWN_ADDRESS
    if isinstance(address, IPv6Address):
        # One subscriber has a whole /64 to choose addresses from.
        network = ip_network((int(address), 64), strict=False)
        return str(address.ipv4_mapped or network.network_address)
    return str(address)


def one_guess_at_a_time(request: Any) -> AbstractContextManager[None]:
    """Held while a password is tried, or guesses sent at once would all pass before one counts."""
    return mutex(f"login:{caller_address(request)}", wait_s=WAIT_S)


def usernames_like(typed: str) -> list[str]:
    """The usernames that `typed` spells in any letter case. On SQLite, iexact knows only ASCII."""
    close = User.objects.filter(username__folded=typed).values_list("username", flat=True)
    return spellings(typed, close)


def stored_username(typed: str) -> str:
    """The name of the one user that `typed` spells in any letter case, or else `typed`."""
    names = usernames_like(typed)
    return names[0] if len(names) == 1 else typed


@transaction.atomic
def token_for(user: Any) -> Token | None:
    """The user's token, or None if their password has changed since `user` was read."""
    unchanged = _lock_unless_password_changed(user)
    return Token.objects.get_or_create(user=user)[0] if unchanged else None


class RehashKeepingTheToken:
    """A backend that comes before ModelBackend, and renews an outdated hash in its place.

    To the triggers in `shops.revoking`, ModelBackend's new hash would be a new password.
    """

    def authenticate(
        self, request: object, username: str | None = None, password: str | None = None
    ) -> None:
        """It logs nobody in."""
        user = User.objects.filter(username=username).first()
        if not (user and user.has_usable_password()):
            return
        hasher = get_hasher()
        is_same_kind = user.password.startswith(f"{hasher.algorithm}$")
        if is_same_kind and not hasher.must_update(user.password):
            return
        if not check_password(password, user.password):
            raise PermissionDenied  # Hashing it again would take long enough to reveal the user.
        _replace_hash(user, make_password(password))


@transaction.atomic
def _replace_hash(user: User, new_hash: str) -> None:
    if _lock_unless_password_changed(user):
        # The token is moved out of the trigger's way, which is allowed since foreign keys are
        # checked at the commit. Were it deleted and made again, a logout could miss it.
        Token.objects.filter(user=user.pk).update(user=-user.pk)
        User.objects.filter(pk=user.pk).update(password=new_hash)
        Token.objects.filter(user=-user.pk).update(user=user.pk)


def _lock_unless_password_changed(user: User) -> bool:
    users = User.objects.select_for_update(no_key=True)
    return bool(users.filter(pk=user.pk, password=user.password))
