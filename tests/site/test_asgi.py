import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator


@async_to_sync
async def status_of(application, path, *headers):
    scope = {"type": "http", "method": "GET", "path": path, "headers": headers}
    link = ApplicationCommunicator(application, scope)
    await link.send_input({"type": "http.request"})
    status = (await link.receive_output(30))["status"]
    await link.wait(30)
    return status


@pytest.mark.parametrize("header", [b"accept", b"content-type"])
def test_a_media_type_with_an_unknown_encoding_in_a_parameter_is_no_error(
    transactional_db, monkeypatch, header
):
    monkeypatch.setattr("shopsite.postgresql.pool.use_pool", lambda: None)  # Not for this process.
    from shopsite.asgi import application

    odd = header, b"application/json; a*=unknown''%41"
    assert status_of(application, "/api/orders/", (b"host", b"localhost"), odd) == 401
