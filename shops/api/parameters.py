"""A list refuses a query parameter that it does not know. DRF would answer with every row."""

from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.settings import api_settings

MAX_NAMED = 20


def refuse_unknown_parameters(view: Any) -> None:
    """Known are those of the view's paginator and filters, and its own `extra_parameters`."""
    known = {api_settings.URL_FORMAT_OVERRIDE, *getattr(view, "extra_parameters", [])}
    if filterset := getattr(view, "filterset_class", None):
        known.update(filterset.base_filters)
    for part in [view.paginator, *(backend() for backend in view.filter_backends)]:
        if describe := getattr(part, "get_schema_operation_parameters", None):
            known.update(parameter["name"] for parameter in describe(view))
    if unknown := sorted(view.request.query_params.keys() - known):
        message = f"No such parameter. This list takes: {', '.join(sorted(known))}."
        raise ValidationError({name: [message] for name in unknown[:MAX_NAMED]})
