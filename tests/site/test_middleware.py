"""The test client, WSGI and ASGI run the same middleware."""

from importlib import import_module, reload

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.test import AsyncClient, Client, RequestFactory

from shopsite.environment import SetupError

pytestmark = pytest.mark.django_db(transaction=True)

API, PAGE = "/api/orders/", "/admin/login/"
FIRST, LAST, ON_PAGES = (f"{__name__}.{name}" for name in ("First", "Last", "OnPages"))
calls = []


class Noting:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        calls.append(type(self).__name__)
        return self.get_response(request)


class First(Noting):
    pass


class Last(Noting):
    def process_view(self, request, *view):
        calls.append("with a session" if hasattr(request, "session") else "without a session")


class OnPages(Noting):
    def process_view(self, *request_and_view):
        calls.append("OnPages' hook")


@pytest.fixture(autouse=True)
def _no_pool_in_this_process(monkeypatch):
    monkeypatch.setattr("shopsite.postgresql.pool.use_pool", lambda: None)


def by_client(path):
    return Client().get(path).status_code


def by_async_client(path):
    return async_to_sync(AsyncClient().get)(path).status_code


def by_wsgi(path):
    statuses, application = [], reload(import_module("shopsite.wsgi")).application
    application(RequestFactory().get(path).environ, lambda status, _: statuses.append(status))
    return int(statuses[0][:3])


@async_to_sync
async def by_asgi(path, *headers):
    headers = [(b"host", b"localhost"), *headers]
    scope = {"type": "http", "method": "GET", "path": path, "headers": headers}
    link = ApplicationCommunicator(reload(import_module("shopsite.asgi")).application, scope)
    await link.send_input({"type": "http.request"})
    status = (await link.receive_output(30))["status"]
    await link.wait(30)
    return status


WAYS = {"client": by_client, "async client": by_async_client, "WSGI": by_wsgi, "ASGI": by_asgi}


@pytest.fixture(params=WAYS)
def run(request, settings):
    """A function that gives a path's status, and the middleware that ran for it."""
    settings.MIDDLEWARE = [FIRST, *settings.MIDDLEWARE, ON_PAGES, LAST]

    def run(path):
        calls.clear()
        return WAYS[request.param](path), calls

    return run


def test_the_api_skips_what_is_not_on_the_api_and_runs_the_rest_once(run, settings):
    settings.NOT_ON_THE_API = [*settings.NOT_ON_THE_API, ON_PAGES]
    assert run(API) == (401, ["First", "Last", "without a session"])
    assert run(PAGE) == (200, ["First", "OnPages", "Last", "OnPages' hook", "with a session"])


def test_with_nothing_listed_the_api_runs_everything(run, settings):
    settings.NOT_ON_THE_API = []
    assert run(API) == (401, ["First", "OnPages", "Last", "OnPages' hook", "with a session"])


def test_a_middleware_that_comes_first_keeps_its_hook_on_the_api(run, settings):
    settings.MIDDLEWARE = [ON_PAGES, *(each for each in settings.MIDDLEWARE if each != ON_PAGES)]
    assert run(API) == (401, ["OnPages", "First", "Last", "OnPages' hook", "without a session"])


def test_a_listed_middleware_that_comes_too_early_to_be_skipped_is_named(settings):
    settings.MIDDLEWARE = [FIRST, *settings.MIDDLEWARE]
    settings.NOT_ON_THE_API = [FIRST]
    with pytest.raises(SetupError, match=f"{FIRST} .* after shopsite.handlers"):
        by_client(API)


@pytest.mark.parametrize("header", [b"accept", b"content-type"])
def test_a_media_type_with_an_unknown_encoding_in_a_parameter_is_no_error_under_asgi(header):
    assert by_asgi(API, (header, b"application/json; a*=unknown''%41")) == 401
