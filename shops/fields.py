"""DRF's fields, where they would accept too much or refuse too slowly."""

from functools import cached_property
from typing import Any

from django.core.validators import MaxLengthValidator, ProhibitNullCharactersValidator
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from shops.validators import MAX_IMAGES, validate_web_url

USUAL_TEXT_RULES = {
    MaxLengthValidator,
    ProhibitNullCharactersValidator,
    ProhibitSurrogateCharactersValidator,
}


def validated(name: str, field: serializers.Field, value: object) -> Any:
    """The value of one query parameter, or a 400 that names it."""
    try:
        return field.run_validation(value)
    except serializers.ValidationError as error:
        raise serializers.ValidationError({name: error.detail}) from None


class CharField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):  # DRF would store the number 9.30 as "9.3"
            self.fail("invalid")
        return super().to_internal_value(data)

    def run_validators(self, value: str) -> None:
        # DRF looks for a NUL or a surrogate slowly, which an import feels. Neither is printable.
        if not (len(value) <= self._safe_length and value.isprintable()):
            super().run_validators(value)

    @cached_property
    def _safe_length(self) -> int:
        """Any printable text up to this length is valid."""
        has_other_rules = any(type(each) not in USUAL_TEXT_RULES for each in self.validators)
        return -1 if has_other_rules or self.max_length is None else self.max_length


class FloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool):  # DRF would store `true` as 1.0
            self.fail("invalid")
        return super().to_internal_value(data) or 0.0  # PostgreSQL would keep the sign of -0.


class DateTimeField(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> Any:
        try:
            return super().to_internal_value(value)
        except OverflowError:  # DRF catches it only for a time that has an offset
            self.fail("overflow")


class MetresField(serializers.FloatField):
    def to_representation(self, value: Any) -> Any:
        return round(value, 1)


class ImagesField(serializers.ListField):
    child = CharField(max_length=2048, validators=[validate_web_url])

    def run_child_validation(self, data: Any) -> Any:
        # DRF counts the items only after validating each, which takes seconds for a long list.
        if len(data) > MAX_IMAGES:
            self.fail("max_length", max_length=MAX_IMAGES)
        return super().run_child_validation(data)
