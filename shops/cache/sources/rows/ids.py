"""Primary keys, and the one name that each has in the cache."""

import re
from typing import Any
from urllib.parse import quote, unquote

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import models

MAX_LENGTH = 1000
_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,100}\s*")
_CANONICAL = re.compile(r"[1-9][0-9]{0,17}")  # As nearly every id in a URL is.
_EMPTY = "%"  # The name of the empty string, which quoting gives to no other.
_BIGINT = range(-(2**63), 2**63)


def underlying(key: Any) -> Any:
    """The plain field that holds a key's values, at the end of any relations."""
    while key.is_relation:
        key = key.target_field
    return key


class Ids:
    def __init__(self, model: type[models.Model]) -> None:
        self._label = model._meta.label
        field = underlying(model._meta.pk)
        supported = models.IntegerField | models.UUIDField | models.CharField | models.TextField
        if not isinstance(field, supported):
            raise ImproperlyConfigured(
                f"{self._label} cannot be cached: its primary key is a {type(field).__name__}, "
                "not an integer, a UUID or a string."
            )
        if getattr(field, "db_collation", None) or hasattr(field, "from_db_value"):
            raise ImproperlyConfigured(
                f"{self._label} cannot be cached by row: its primary key has a collation or "
                "from_db_value, so one row may have many ids. Use @cached."
            )
        self._field = field
        self._is_integer = isinstance(field, models.IntegerField)

    def parse(self, value: object) -> Any:
        """The primary key that `value` spells, or ValueError."""
        text = str(value)
        if self._is_integer:
            if _INTEGER.fullmatch(text) and int(text) in _BIGINT:
                return int(text)
        elif value is not None and len(text) <= MAX_LENGTH and "\0" not in text:
            try:
                text.encode()
                is_uuid = isinstance(self._field, models.UUIDField)
                return self._field.to_python(text.strip() if is_uuid else text)
            except (ValidationError, UnicodeError):
                pass
        raise ValueError(f"{text[:60]!r} is not an id of {self._label}.")

    def name(self, value: object) -> str:
        """That row's part of its entry's key, or "" when no row can have such an id."""
        if type(value) is str and self._is_integer and _CANONICAL.fullmatch(value):
            return value
        if type(value) is int and self._is_integer and value in _BIGINT:
            return str(value)
        try:
            # Quoted, so that a name holds no colon to split the key, nor brace to move its slot.
            return quote(str(self.parse(value)), safe="") or _EMPTY
        except ValueError:
            return ""

    def pk(self, name: str) -> Any:
        return self._field.to_python("" if name == _EMPTY else unquote(name))
