import json
from contextlib import suppress
from typing import Any

from django import forms

from shops.validators import MAX_IMAGES, validate_web_url


class ImagesField(forms.Field):
    """One URL on each line. A JSON list, as copied from the API, is taken too."""

    widget = forms.Textarea(attrs={"rows": 4, "class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        text = value or ""
        lines = text.splitlines()
        with suppress(ValueError, RecursionError):
            if isinstance(listed := json.loads(text), list):
                lines = list(map(str, listed))
        return [line.strip() for line in lines if line.strip()]

    def validate(self, value: list[str]) -> None:
        if len(value) > MAX_IMAGES:
            raise forms.ValidationError(f"Enter at most {MAX_IMAGES} URLs.")
        problems = []
        for url in value:
            try:
                validate_web_url(url)
            except forms.ValidationError:
                problems.append(f"{url[:200]!r} is not an http or https URL.")
        if problems:
            raise forms.ValidationError(problems)
