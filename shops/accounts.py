"""Passwords and tokens. django-axes counts the wrong passwords, as the settings tell it to."""

from contextlib import AbstractContextManager
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver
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
    unchanged = User.objects.select_for_update(no_key=True).filter(
        pk=user.pk, password=user.password
    )
    return Token.objects.get_or_create(user=user)[0] if unchanged else None


@receiver(pre_save, sender=User)
def notice_a_new_password(instance: Any, update_fields: Any, **_: Any) -> None:
    # A login may hash the same password anew. Django tells that apart by clearing `_password`.
    rehashed = update_fields == {"password"} and instance._password is None
    instance._has_new_password = (
        not instance._state.adding
        and (update_fields is None or "password" in update_fields)
        and not (rehashed and instance.has_usable_password())
        and not User.objects.filter(pk=instance.pk, password=instance.password).exists()
    )


@receiver(post_save, sender=User)
def revoke_the_token_of_an_old_password(instance: Any, **_: Any) -> None:
    # After the save, so that a login with the old password cannot make a token in between.
    if instance._has_new_password:
        Token.objects.filter(user=instance).delete()
