from collections.abc import Collection, Mapping
from typing import Any

from rest_framework import serializers


class KnownFieldsOnly(serializers.Serializer[Any]):
    ignored_fields: Collection[str] = ()

    def to_internal_value(self, data: Any) -> Any:
        # DRF would drop a misspelt field's value and report success.
        if isinstance(data, Mapping) and (
            unknown := data.keys() - {*self.fields, *self.ignored_fields}
        ):
            names = (name.encode(errors="replace").decode() for name in sorted(unknown)[:20])
            raise serializers.ValidationError({name: ["No such field."] for name in names})
        return super().to_internal_value(data)
