"""P10: whoever asks, and whatever has happened to them, the cache changes no answer."""

import random
import time
from collections import Counter

import jwt
import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import Permission, User
from django.contrib.sessions.models import Session
from django.test import AsyncClient, Client
from rest_framework.authtoken.models import Token

from shops.models import Shop
from tests.factories import CategoryFactory, ShopFactory, UserFactory
from tests.views import project

TENANTS = ["north", "south"]
PAGES = ["page/", "login-page/", "rights/", "count/", "async/"]
LISTS = ["Mine/", "Mine/me/", "Public/", "Public/?fields=name&limit=2", "Members/"]
WRONGLY_SHARED = ["WronglyShared/", "wrongly-shared-page/", "wrongly-shared-async/"]


class World:
    def __init__(self, client_class, dice):
        self.dice, self.right = dice, Permission.objects.get(codename="view_shop")
        self.tenants = [CategoryFactory(name=name) for name in TENANTS]
        self.shops = [
            ShopFactory(name=f"{kind} {tenant}", category=tenant)
            for tenant in self.tenants
            for kind in ("open", "secret")
        ]
        self.users = [UserFactory(last_name=name, is_staff=True) for name in TENANTS]
        self.callers, self.sessions = [(client_class(), {})], {}
        for user in self.users:
            user.user_permissions.add(self.right)
            claims = {"user": user.pk, "exp": time.time() + 3600}
            signed = jwt.encode(claims, project.JWT_KEY)
            self.sessions[user] = client_class()
            self.sessions[user].force_login(user)
            self.callers += [
                (self.sessions[user], {}),
                (client_class(), {"Authorization": f"Token {Token.objects.create(user=user)}"}),
                (client_class(), {"Authorization": f"Bearer {signed}"}),
            ]
        details = [f"{view}/{shop.pk}/" for view in ("Mine", "Public") for shop in self.shops[:2]]
        self.paths = [*PAGES, *LISTS, *WRONGLY_SHARED, *details]

    def changes(self):
        """Each is made, and later undone."""
        user, shop = self.dice.choice(self.users), self.dice.choice(self.shops)
        users, shops = User.objects.filter(pk=user.pk), Shop.objects.filter(pk=shop.pk)
        elsewhere = next(tenant for tenant in self.tenants if tenant.name != user.last_name)
        token, client = user.auth_token.key, self.sessions[user]

        def note(text):
            session = client.session
            session["note"] = text
            session.save()

        return {
            "demoted": (lambda: users.update(is_staff=False), user.save),
            "deactivated": (lambda: users.update(is_active=False), user.save),
            "moved": (lambda: users.update(last_name=elsewhere.name), user.save),
            "right lost": (
                user.user_permissions.clear,
                lambda: user.user_permissions.add(self.right),
            ),
            "logged out": (Session.objects.all().delete, self.log_in),
            "session changed": (lambda: note("new"), lambda: note("old")),
            "token revoked": (
                Token.objects.filter(user=user).delete,
                lambda: Token.objects.create(user=user, key=token),
            ),
            "JWT expired": (
                lambda: setattr(project.clock, "ahead_s", 7200),
                lambda: setattr(project.clock, "ahead_s", 0),
            ),
            "shop hidden": (lambda: shops.update(name="secret now"), shop.save),
            "shop moved": (lambda: shops.update(category=elsewhere), shop.save),
        }, user

    def log_in(self):
        for user, client in self.sessions.items():
            client.force_login(user)

    def requests(self, user):
        """Mostly by the user to whom something is about to happen."""
        own = self.callers[1 + 3 * self.users.index(user) :][:3]
        for path in self.paths:
            for client, credentials in (own[0], self.dice.choice(own[1:] + self.callers)):
                headers = {
                    "X-Forwarded-Host": self.dice.choice(["a.test", "b.test"]),
                    "Accept-Language": self.dice.choice(["en", "de"]),
                    "X-Tenant": self.dice.choice(TENANTS),
                }
                yield client, path, headers | credentials


def answer(client, path, headers):
    get = async_to_sync(client.get) if isinstance(client, AsyncClient) else client.get
    response = get(path, headers=headers)
    shown = map(response.get, ("Content-Type", "Content-Language", "Location", "X-Total"))
    return (response.status_code, response.content, *shown), response.get("Cache-Status", "")


@pytest.mark.parametrize("atomic", [False, True], ids=["autocommit", "atomic"])
@pytest.mark.parametrize("client_class", [Client, AsyncClient], ids=["wsgi", "asgi"])
def test_every_caller_gets_the_uncached_answer(client_class, atomic, request, settings):
    settings.USE_X_FORWARDED_HOST = True
    if atomic:
        request.getfixturevalue("atomic_requests")
    world, hits = World(client_class, random.Random(f"{client_class.__name__} {atomic}")), Counter()

    for event in world.changes()[0]:
        changes, user = world.changes()
        (make, undo), requests = changes[event], list(world.requests(user))
        for client, path, headers in requests:
            answer(client, f"/cached/{path}", headers)
        make()
        for client, path, headers in requests:
            cached, status = answer(client, f"/cached/{path}", headers)
            assert cached == answer(client, f"/plain/{path}", headers)[0], (event, path, headers)
            hits[path] += "; hit" in status
        undo()

    assert [path for path in (*PAGES, *LISTS) if not hits[path]] == []
    assert [path for path in WRONGLY_SHARED if hits[path]] == []
