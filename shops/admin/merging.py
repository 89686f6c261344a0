"""A form that saves only what its user changed, and never overwrites a change they have not seen.

The page carries the values that it showed, in a hidden box. Each field then has three values: the
one shown, the one sent back, and the one that the row has now.
"""

import json
import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import formats, timezone

SHOWN = "_shown"


class MergedField(forms.BoundField):
    def value(self) -> Any:
        """When the form comes back, a box that the user left alone shows the row as it is now."""
        if self.name in self.form.untouched:  # type: ignore[attr-defined]
            return self.field.prepare_value(self.initial)
        return super().value()


class MergingForm(forms.ModelForm):
    """Its instance must stay locked from when it is read until it is saved."""

    bound_field_class = MergedField

    @cached_property
    def current(self) -> dict[str, Any]:
        """The row's value for each field that can be edited."""
        if self.instance._state.adding:
            return {}
        opts = self.instance._meta
        names = {field.name for field in [*opts.fields, *opts.many_to_many]}
        current = {}
        for name, field in self.fields.items():
            if name in names and not field.disabled:
                value = self.get_initial_for_field(field, name)
                many = isinstance(field, forms.ModelMultipleChoiceField)
                current[name] = sorted(row.pk for row in value) if many else value
        return current

    @cached_property
    def shown(self) -> dict[str, Any]:
        """The values that the page showed. Without them, it is taken to have been up to date."""
        shown = dict(self.current)
        with suppress(ValueError, TypeError, KeyError, RecursionError, ValidationError):
            sent = json.loads(self.data.get(SHOWN, ""))
            for name in shown.keys() & set(sent):
                column = self.instance._meta.get_field(name)
                shown[name] = sent[name] if column.many_to_many else column.to_python(sent[name])
        return shown

    @cached_property
    def untouched(self) -> set[str]:
        if not self.is_bound:
            return set()
        return {name for name, value in self.shown.items() if self._was_sent(name, value)}

    @cached_property
    def changed_data(self) -> list[str]:
        return [name for name in super().changed_data if name not in self.untouched]

    def shown_next(self) -> str:
        """For the hidden box. A clash has been shown by now, so the next save settles it."""
        return json.dumps(self.current, default=str)

    def clean(self) -> dict[str, Any] | None:
        for name in self.untouched:
            self.cleaned_data.pop(name, None)  # So the row keeps the value that it has now.
            self.errors.pop(name, None)
        for name in self.changed_data:
            if name in self.current and self.current[name] != self.shown[name]:
                self.add_error(
                    name,
                    f"While you were editing, someone else changed this to {self._describe(name)}. "
                    "Your value is below. Save again to use yours.",
                )
        return super().clean()

    def _was_sent(self, name: str, value: Any) -> bool:
        box = self[name]
        if isinstance(value, str) and isinstance(box.field.widget, forms.widgets.Input):
            # A browser drops the line breaks in a text box, and Django the spaces around it.
            return _one_line(value) == _one_line(box.data or "")
        return not box.field.has_changed(value, box.data)

    def _describe(self, name: str) -> str:
        field, value = self.fields[name], self.current[name]
        if isinstance(field, forms.ModelChoiceField) and value:
            rows: Any = field.queryset
            pks = value if isinstance(value, list) else [value]
            value = [field.label_from_instance(row) for row in rows.filter(pk__in=pks)]
        if value in field.empty_values:
            return "nothing"
        if isinstance(value, list):
            return ", ".join(f"“{each}”" for each in value)
        if isinstance(value, datetime):
            value = timezone.localtime(value)
        return f"“{formats.localize(value)}”"


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n]", "", text).strip()
