"""Django's own users and groups and DRF's tokens, with the same care as the shop's models."""

from typing import Any

from axes import admin as axes_admin
from django import forms
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import admin as auth_admin
from django.contrib.auth import authenticate
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from rest_framework.authtoken import admin as token_admin
from rest_framework.authtoken.models import TokenProxy

from shops.accounts import one_guess_at_a_time
from shops.admin.deleting import DeletingAdmin
from shops.admin.saving import SafeSavingAdmin
from shops.api.errors import unavailable
from shops.cache import Unavailable
from shops.models import Order

admin.site.unregister([Group, TokenProxy, User])
# The settings keep neither log, so these pages would always be empty.
admin.site.unregister([axes_admin.AccessFailureLog, axes_admin.AccessLog])


@admin.register(Group)
class GroupAdmin(SafeSavingAdmin, DeletingAdmin, auth_admin.GroupAdmin):
    pass


@admin.register(User)
class UserAdmin(SafeSavingAdmin, DeletingAdmin, auth_admin.UserAdmin):
    def user_change_password(self, request: Any, id: str, form_url: str = "") -> Any:
        if request.method != "POST":
            return super().user_change_password(request, id, form_url)
        with transaction.atomic():
            self.lock_row(request, id)  # Django saves every column, not only the password.
            return super().user_change_password(request, id, form_url)

    def orders_of(self, rows: Any) -> Any:
        return Order.objects.filter(buyer__in=rows).values(row=F("buyer"))


def change_own_password(request: Any) -> HttpResponse:
    """Takes the place of the admin's own, in shopsite/urls.py."""
    if request.method != "POST":
        return admin.site.password_change(request)
    # Django's form checks the old password too, but in a way that does not count a wrong one.
    if old_password := request.POST.get("old_password"):
        try:
            with one_guess_at_a_time(request):
                authenticate(request, username=request.user.username, password=old_password)
        except Unavailable as error:
            return unavailable(error)
        if getattr(request, "axes_locked_out", False):
            return HttpResponse(status=429)  # AxesMiddleware puts its page in this one's place.
    with transaction.atomic():
        # Django saves every column of a user that it read at the start of the request.
        request.user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))
        return admin.site.password_change(request)


@admin.register(TokenProxy)
class TokenAdmin(SafeSavingAdmin, token_admin.TokenAdmin):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # Its one field is its user: whoever holds it would become someone else.


class LoginForm(AdminAuthenticationForm):
    def clean(self) -> dict[str, Any]:
        try:
            with one_guess_at_a_time(self.request):
                return super().clean()
        except Unavailable:
            raise forms.ValidationError("Too many logins at once. Try again shortly.") from None


admin.site.login_form = LoginForm
