"""Saving a form against the row as it is now, and once however often the form is sent."""

import secrets
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.templatetags.admin_urls import admin_urlname
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac

from shops.admin.merging import MergingForm
from shops.idempotency import KeyReused, claim

FORM_ID = "_form_id"
NOT_CONTENT = {"csrfmiddlewaretoken", "_save", "_continue", "_addanother"}


class SentOnceForm(MergingForm):
    """Carries an id, by which its admin knows a form that it has already saved."""

    was_saved_before = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        sent_id = None if self.was_saved_before else self.data.get(FORM_ID)
        self.form_id = sent_id or secrets.token_urlsafe()
        # Back fetches the page again, with a new id and today's values. The browser must not fill
        # in what was typed before, which would pass for a new change.
        for field in self.fields.values():
            widget: Any = getattr(field.widget, "widget", field.widget)  # The admin wraps pickers.
            widget.attrs.setdefault("autocomplete", "off")

    def clean(self) -> dict[str, Any] | None:
        if self.was_saved_before:
            again = "adds another" if self.instance._state.adding else "applies it once more"
            self.add_error(
                None,
                "You have already saved this form, with other values, so nothing was done this "
                f"time. Check what is below: saving it {again}.",
            )
        return super().clean()


class SafeSavingAdmin(admin.ModelAdmin):
    def changeform_view(
        self, request: Any, object_id: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if request.method != "POST":
            return super().changeform_view(request, object_id, *args, **kwargs)
        with transaction.atomic():
            receipt, new = None, True
            if form_id := request.POST.get(FORM_ID):
                try:
                    receipt, new = claim(
                        [request.user.pk, request.path, form_id], _content(request)
                    )
                except KeyReused:
                    request.form_was_saved_before = True
            if receipt and not new:
                return self._answer_again(request, receipt.row_id, added=object_id is None)
            if object_id:
                self.lock_row(request, object_id)

            response = super().changeform_view(request, object_id, *args, **kwargs)

            if receipt and hasattr(request, "saved_row"):
                receipt.row_id = str(request.saved_row.pk)
                receipt.save()
            elif receipt:
                receipt.delete()  # The form came back with errors, and may be sent again.
            return response

    def lock_row(self, request: Any, object_id: str) -> None:
        """Django reads the row again after this, and so sees what any earlier save left."""
        if row := self.get_object(request, unquote(object_id)):
            self.model.objects.select_for_update(no_key=True).filter(pk=row.pk).first()

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: type[forms.ModelForm] = super().get_form(request, obj, change=change, **kwargs)
        was_saved_before = hasattr(request, "form_was_saved_before")
        return type(form.__name__, (form, SentOnceForm), {"was_saved_before": was_saved_before})

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        if not change or form.has_changed():
            super().save_model(request, obj, form, change)
        request.saved_row = obj

    def _answer_again(self, request: Any, row_id: str, *, added: bool) -> HttpResponse:
        """After a double click the browser shows only the second answer, so it is the first's."""
        self.message_user(request, "The form was sent twice, and saved once.", messages.INFO)
        if not (row := self.get_object(request, row_id)):
            return redirect(admin_urlname(self.opts, "changelist"))  # type: ignore[arg-type]
        return self.response_add(request, row) if added else self.response_change(request, row)


def _content(request: Any) -> str:
    sent = sorted(pair for pair in request.POST.lists() if pair[0] not in NOT_CONTENT)
    return salted_hmac(
        __name__, repr(sent), algorithm="sha256"
    ).hexdigest()  # It may be a password.
