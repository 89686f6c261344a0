"""The sample data and the admin of `serve --demo`."""

import os
import secrets
from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
from rest_framework.authtoken.models import Token

from shops.models import Category, Shop
from shopsite import environment


@dataclass(frozen=True)
class Credentials:
    username: str
    password: str
    token: str


def open_signup() -> None:
    """Unless SHOPSITE_SIGNUP says otherwise. A worker may inherit the settings, or read them."""
    if not environment.text("SHOPSITE_SIGNUP"):
        os.environ["SHOPSITE_SIGNUP"] = "1"
        settings.SIGNUP_OPEN = True


@transaction.atomic
def fill_if_empty() -> Credentials | None:
    # The samples have fixed ids, so loading them would overwrite real rows.
    if Shop.objects.exists() or Category.objects.exists() or User.objects.exists():
        return None
    call_command("loaddata", *sorted(environment.fixtures_dir().glob("*.json")), verbosity=0)
    password = secrets.token_hex(10)
    admin = User.objects.create_superuser("admin", password=password)
    return Credentials(admin.username, password, Token.objects.create(user=admin).key)
