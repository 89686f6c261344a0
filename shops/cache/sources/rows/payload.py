"""From a row to JSON bytes that are the same for every caller."""

from collections.abc import Iterator
from typing import Any, NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from rest_framework.renderers import JSONRenderer

from .fields import all_fields, embedded_paths, reads_the_request, runs_own_code

_SHARED = "but one cached payload is shared by every request"


class UsesContext(ImproperlyConfigured):
    """A serializer asked for something that only a request has."""


class _NoContext:
    def __init__(self, serializer_name: str) -> None:
        self.was_used = False
        self._serializer_name = serializer_name

    def refuse(self, *_: object) -> NoReturn:
        self.was_used = True
        raise UsesContext(f"{self._serializer_name} uses its context, {_SHARED}.")

    __getitem__ = __setitem__ = __contains__ = __len__ = refuse
    copy = get = items = keys = pop = setdefault = update = refuse


class Payload:
    def __init__(self, serializer_class: Any) -> None:
        self._serializer_class, self._name = serializer_class, serializer_class.__name__
        self._context = _NoContext(self._name)
        self._sample = serializer_class(context=self._context)
        self._fields = list(all_fields(self._sample))
        # Building a serializer costs more than the query, and stock fields keep no state.
        self._is_stateless = not any(map(runs_own_code, self._fields))

    def paths(self) -> Iterator[str]:
        return embedded_paths(self._sample, self._serializer_class.Meta.model)

    def check(self) -> None:
        """Refuse at start-up a payload that can be seen to depend on the request."""
        for field in filter(reads_the_request, self._fields):
            raise ImproperlyConfigured(
                f"{self._name}.{field.field_name or field.parent.field_name} reads the request, "
                f"{_SHARED}. For a link or a file, give an id, a name or a relative URL."
            )

    def render(self, row: Model) -> bytes:
        if self._is_stateless:
            context, data = self._context, self._sample.to_representation(row)
        else:
            context = _NoContext(self._name)
            data = self._serializer_class(row, context=context).data
        if context.was_used:  # The serializer swallowed the error, and made do with a wrong value.
            context.refuse()
        return JSONRenderer().render(data)
