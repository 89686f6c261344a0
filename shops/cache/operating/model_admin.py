"""What the admin of a cached model gains: actions, a column and a panel."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters, admin_urlname
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import transaction
from django.db.models import Model, QuerySet
from django.forms import Media
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path, reverse
from django.utils.functional import SimpleLazyObject
from django.utils.html import format_html
from django.utils.text import slugify

from ..errors import Unavailable
from ..sources.rows.model_cache import ModelCache
from . import actions, audit
from .access import may_change
from .audience import as_caller
from .rows import walk
from .states import State, states


def act_and_tell(request: HttpRequest, database: str, act: Callable[[], str]) -> None:
    """After the request's transaction, if it has one, since nothing is cached inside any."""

    def run() -> None:
        try:
            with as_caller():
                messages.success(request, act())
        except Unavailable as error:
            messages.error(request, str(error))

    transaction.on_commit(run, using=database)


def row_url(its_admin: admin.ModelAdmin, view: Any, pk: Any) -> str:
    name = admin_urlname(its_admin.opts, view)
    return reverse(name, args=[quote(pk)], current_app=its_admin.admin_site.name)


class CacheActionsMixin(admin.ModelAdmin):
    """Adds the actions "Warm cache" and "Invalidate cache". Set `cache`."""

    cache: ModelCache

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.actions is not None:
            self.actions = [*self.actions, "warm_cache", "invalidate_cache"]

    def cached_rows(self, selected: QuerySet[Any]) -> QuerySet[Any]:
        """The rows of the cached model to act on. Override it in the admin of a related model."""
        return selected

    def has_cache_permission(self, request: HttpRequest) -> bool:
        if issubclass(self.model, self.cache.model):
            return self.has_change_permission(request)
        return may_change(request.user, self.cache)

    @admin.action(description="Warm cache", permissions=["cache"])
    def warm_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        self._act(request, "warm", walk(self.cached_rows(selected)))

    @admin.action(description="Invalidate cache", permissions=["cache"])
    def invalidate_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        self._act(request, "invalidate", walk(self.cached_rows(selected)))

    def _act(self, request: HttpRequest, name: str, pks: Iterable[Any]) -> None:
        choices = {
            "warm": lambda: actions.warm(self.cache, pks),
            "invalidate": lambda: actions.invalidate(self.cache.model, pks),
        }
        if name not in choices:
            raise BadRequest(f"`do` must be one of: {', '.join(choices)}.")
        act_and_tell(request, self.cache.database, choices[name])


class CacheAdminMixin(CacheActionsMixin):
    """Put it before ModelAdmin in the admin of a cached model, and set `cache`."""

    @property
    def media(self) -> Media:
        return super().media + Media(
            css={"all": ["shopcache/admin.css"]}, js=["shopcache/panel.js"]
        )

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = super().get_list_display(request)
        return columns if "cache_state" in columns else [*columns, "cache_state"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if changelist := (getattr(response, "context_data", None) or {}).get("cl"):
            rows = changelist.result_list
            # One look for the whole page. It is lazy for the same reason as the panel.
            found = SimpleLazyObject(lambda: self._states(rows))
            for row in rows:
                row._cache_states = found
        return response

    @admin.display(description="cache")
    def cache_state(self, row: Any) -> str:
        state = (getattr(row, "_cache_states", None) or self._states([row]))[row.pk]
        badge = '<span class="cache-state {}" title="{}">{}</span>'
        why = state.problem or state.obstacle
        return format_html(badge, slugify(state.summary), why, state.summary)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        response: Any = super().render_change_form(request, context, *args, **kwargs)
        if (row := context.get("original")) and not context.get("is_popup"):
            response.context_data |= {
                # Extending what would have been rendered keeps a project's own template.
                "cache_parent_template": response.resolve_template(response.template_name),
                # Lazy, so that Redis is asked after the view's transaction has ended.
                "cache_panel": SimpleLazyObject(lambda: self._panel(request, row)),
            }
            response.template_name = "shopcache/change_form.html"
        return response

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._button_view)
        name = f"{self.opts.app_label}_{self.opts.model_name}_cache"
        return [path("<path:object_id>/cache/", view, name=name), *super().get_urls()]

    @as_caller()
    def _states(self, rows: Iterable[Model]) -> dict[Any, State]:
        pks = [row.pk for row in rows]
        return dict(zip(pks, states(self.cache, pks), strict=True))

    def _panel(self, request: HttpRequest, row: Model) -> dict[str, Any]:
        state = self._states([row])[row.pk]
        panel = {"state": state, "url": self._url(request, "cache", row.pk)}
        try:
            with as_caller():
                found = audit.differences(self.cache, {row.pk: state.entry} if state.entry else {})
        except Unavailable as error:
            return panel | {"problem": str(error)}
        return panel | {"difference": found.get(row.pk)}

    def _button_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        """It ends on the row's page, also after a login, and that says if the row is gone."""
        row = self.get_object(request, unquote(object_id))
        if row is not None and request.method == "POST":
            if not self.has_change_permission(request, row):
                raise PermissionDenied
            self._act(request, request.POST.get("do", ""), [row.pk])
        return HttpResponseRedirect(self._url(request, "change", unquote(object_id)))

    def _url(self, request: HttpRequest, view: str, pk: Any) -> str:
        context: Any = {"opts": self.opts, "preserved_filters": self.get_preserved_filters(request)}
        return add_preserved_filters(context, row_url(self, view, pk))
