"""A cached answer's headers behave as Django's own do."""

import pytest
from django.http import BadHeaderError, HttpResponse

from shops.cache.views.responses import Rendered


@pytest.mark.parametrize("value", ["plain", "", "a\tb", "é", "店", b"bytes", 7])
def test_a_header_is_stored_as_django_would(value):
    ours, stock = Rendered(b"{}"), HttpResponse(b"{}", "application/json")
    for response in (ours, stock):
        response["X-Note"] = value
        response.setdefault("x-NOTE", "ignored")

    assert list(ours.items()) == list(stock.items())


@pytest.mark.parametrize("header", [("X-Note", "a\nb"), ("X-Note", "a\rb"), ("X\nNote", "a")])
def test_a_line_break_in_a_header_is_refused(header):
    with pytest.raises(BadHeaderError):
        Rendered(b"{}").headers.setdefault(*header)
