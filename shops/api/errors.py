"""How each failure is answered. Settings name `exception_handler`."""

import logging
from time import monotonic
from typing import Any

from django import db
from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, views
from rest_framework.utils.serializer_helpers import ReturnDict

from shops.cache import Unavailable
from shops.cache.views import unavailable_response
from shops.idempotency import KeyReused
from shops.orders import Refused

QUIET_S = 300

logger = logging.getLogger(__name__)
_quiet_until: dict[type, float] = {}


class Problem(exceptions.APIException):
    """A refusal whose body has a `code` for programs beside the `detail` for people."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__({"code": code, "detail": detail})
        self.status_code = status


def exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    match error:
        case exceptions.ValidationError(detail=ReturnDict() as detail):
            # Without its serializer, or the browsable API would fail to show a NaN in its form.
            error = exceptions.ValidationError(dict(detail))
        case Refused():
            error = Problem(409, error.code, str(error))
        case KeyReused():
            error = Problem(422, "key_reused", "This Idempotency-Key was used for another request.")
        case db.models.ProtectedError():
            error = Problem(409, "has_orders", "This cannot be deleted, because it has orders.")
        case ObjectDoesNotExist():
            error = exceptions.NotFound()
        case SuspiciousOperation():  # such as too many form fields; Django would answer in HTML
            error = exceptions.ParseError(str(error))
        case db.Error() | Unavailable():
            views.set_rollback()
            return unavailable(error)
    return views.exception_handler(error, context)


def unavailable(error: Exception) -> HttpResponse:
    """A 503. Its cause is logged, but not once for every request of an outage."""
    if isinstance(error, db.Error) and monotonic() >= _quiet_until.get(type(error), 0):
        _quiet_until[type(error)] = monotonic() + QUIET_S
        logger.error("Answering 503 because of a database error: %r", error)
    return unavailable_response()


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "Not found."}, status=404)
