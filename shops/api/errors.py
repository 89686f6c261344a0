"""How each failure is answered. Settings name `exception_handler`."""

from typing import Any

from django import db
from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, views

from shops.cache import Unavailable
from shops.cache.views import unavailable_response
from shops.orders import KeyReused, Refused


class Problem(exceptions.APIException):
    """A refusal whose body has a `code` for programs beside the `detail` for people."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__({"code": code, "detail": detail})
        self.status_code = status


def exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    match error:
        case Refused():
            error = Problem(409, error.code, str(error))
        case KeyReused():
            error = Problem(422, "key_reused", "This Idempotency-Key belongs to a different order.")
        case db.models.ProtectedError():
            error = Problem(409, "has_orders", "This cannot be deleted, because it has orders.")
        case ObjectDoesNotExist():
            error = exceptions.NotFound()
        case SuspiciousOperation():  # such as too many form fields; Django would answer in HTML
            error = exceptions.ParseError(str(error))
        case db.Error() | Unavailable():
            views.set_rollback()
            return unavailable_response()
    return views.exception_handler(error, context)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "Not found."}, status=404)
