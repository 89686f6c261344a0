import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from tests.shops.helpers import client_of, in_thread

pytestmark = pytest.mark.django_db

PASSWORD = " three blue kettles "


@pytest.fixture
def ann():
    return User.objects.create_user("Ann", password=PASSWORD, is_staff=True)


def post(action, username="Ann", password=PASSWORD, **meta):
    data = {"username": username, "password": password}
    return APIClient().post(f"/api/auth/{action}/", data, format="json", **meta)


def log_in_to_the_admin(password):
    return Client().post("/admin/login/", {"username": "Ann", "password": password})


def works(token):
    return APIClient().get("/api/orders/", HTTP_AUTHORIZATION=f"Token {token}").status_code == 200


def test_sign_up_is_closed_by_default():
    assert post("signup").json()["code"] == "signup_closed"
    assert not User.objects.exists()


def test_a_buyer_signs_up_logs_in_and_logs_out(settings):
    settings.SIGNUP_OPEN = True
    signed_up = post("signup")
    token = post("login", " aNN ", HTTP_AUTHORIZATION="Token revoked").json()["token"]
    assert (signed_up.status_code, signed_up.json()["token"], works(token)) == (201, token, True)
    assert client_of(User.objects.get()).post("/api/auth/logout/").status_code == 204
    assert not works(token)
    assert works(post("login").json()["token"])


@pytest.mark.parametrize(
    "bad",
    [
        {"username": "ann"},
        {"username": "Ａｎｎ"},
        {"username": "a b"},
        {"username": "a\0"},
        {"username": "\ufdfa" * 100},
        {"password": "password"},
        {"password": "p" * 1001},
        {"is_staff": True},
    ],
)
def test_a_bad_sign_up_is_named(settings, ann, bad):
    settings.SIGNUP_OPEN = True
    data = {"username": "Bob", "password": PASSWORD, **bad}
    response = APIClient().post("/api/auth/signup/", data, format="json")
    assert (response.status_code, list(response.json())) == (400, list(bad))


def test_an_inactive_user_gets_no_token(ann):
    User.objects.update(is_active=False)
    assert post("login").status_code == 400


def test_ten_wrong_passwords_here_or_in_the_admin_lock_out_only_that_caller(ann, caplog):
    for number in range(4):
        assert post("login", f"guess-{number}").status_code == 400
        assert log_in_to_the_admin("wrong").status_code == 200
    assert post("login").status_code == 200  # Which must not start the count again.
    assert post("login", password="wrong").status_code == 400
    assert post("login", password="wrong").status_code == 429
    assert 'Locking out {ip_address: "127.0.0.1"' in caplog.text

    for refused in [post("login", HTTP_X_FORWARDED_FOR="192.0.2.9"), log_in_to_the_admin(PASSWORD)]:
        assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert post("login", REMOTE_ADDR="192.0.2.1").status_code == 200

    AccessAttempt.objects.update(attempt_time=timezone.now() - timezone.timedelta(minutes=16))
    assert post("login").status_code == 200


def test_wrong_old_passwords_in_the_admin_count_too_and_are_not_stored(ann, client):
    def change(old):
        new = dict.fromkeys(["new_password1", "new_password2"], "four red kettles")
        return client.post("/admin/password_change/", {"old_password": old, **new})

    client.force_login(ann)
    assert change("").status_code == 200  # Which is no guess.
    assert post("login", password="wrong").status_code == 400
    assert [change("two kettles").status_code for _ in range(9)] == [200] * 8 + [429]
    assert (change(PASSWORD).status_code, post("login").status_code) == (429, 429)
    assert User.objects.get().check_password(PASSWORD)
    assert "kettles" not in str(list(AccessAttempt.objects.values()))

    AccessAttempt.objects.all().delete()
    assert change(PASSWORD).status_code == 302
    assert not AccessAttempt.objects.exists()


@pytest.mark.parametrize(
    ("guesser", "same_caller"),
    [("192.0.2.1", "10.0.0.1, 192.0.2.1"), ("2001:db8::1", "2001:db8::2"), ("junk", "more junk")],
)
def test_behind_a_proxy_the_caller_is_whom_the_proxy_names(ann, settings, guesser, same_caller):
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {"NUM_PROXIES": 1}
    for _ in range(10):
        post("login", password="wrong", HTTP_X_FORWARDED_FOR=guesser)
    assert post("login", HTTP_X_FORWARDED_FOR=same_caller).status_code == 429
    assert post("login", HTTP_X_FORWARDED_FOR="192.0.2.2").status_code == 200


@pytest.mark.django_db(transaction=True)
def test_guesses_sent_at_once_get_no_more_tries(ann):
    tabs = [Client() for _ in range(10)]
    for tab in tabs:
        tab.force_login(ann)
    guesses = [in_thread(t.post, "/admin/password_change/", {"old_password": "x"}) for t in tabs]
    guesses += [in_thread(post, "login", password="wrong") for _ in range(10)]
    guesses += [in_thread(log_in_to_the_admin, "wrong") for _ in range(10)]
    assert [guess.result().status_code for guess in guesses].count(429) == 21
    assert sum(attempt.failures_since_start for attempt in AccessAttempt.objects.all()) == 10


def test_letter_case_does_not_matter_in_a_username_of_any_alphabet_but_accents_do(settings):
    settings.SIGNUP_OPEN = True
    User.objects.create_user("Émile", password=PASSWORD)
    assert post("signup", "émile").json() == {"username": ["Another user has this name."]}
    assert post("signup", "emile").status_code == 201
    assert post("login", "émile").json()["username"] == "Émile"
