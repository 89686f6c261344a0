"""What the admin of a cached model gains: actions, a column and a panel."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters, admin_urlname
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Model, QuerySet
from django.forms import Media
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path, reverse
from django.utils.functional import SimpleLazyObject
from django.utils.html import format_html
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from ..errors import Unavailable
from ..sources.rows.model_cache import ModelCache
from . import audit, bulk
from .states import states

BUTTONS = {"warm": bulk.warm, "invalidate": bulk.invalidate}


def tell_outcome(request: HttpRequest, act: Callable[[], str]) -> None:
    try:
        messages.success(request, act())
    except Unavailable as error:
        messages.error(request, str(error))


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

    @admin.action(description="Warm cache", permissions=["change"])
    def warm_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        pks = bulk.walk(self.cached_rows(selected))
        tell_outcome(request, lambda: bulk.warm(self.cache, pks))

    @admin.action(description="Invalidate cache", permissions=["change"])
    def invalidate_cache(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        pks = bulk.walk(self.cached_rows(selected))
        tell_outcome(request, lambda: bulk.invalidate(self.cache, pks))


class CacheAdminMixin(CacheActionsMixin):
    """Put it before ModelAdmin in the admin of a cached model, and set `cache`."""

    @property
    def media(self) -> Media:
        return super().media + Media(css={"all": ["shopcache/admin.css"]})

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = super().get_list_display(request)
        return columns if "cache_state" in columns else [*columns, "cache_state"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if changelist := (getattr(response, "context_data", None) or {}).get("cl"):
            rows = changelist.result_list
            for row, state in zip(rows, states(self.cache, [row.pk for row in rows]), strict=True):
                row._cache_state = state
        return response

    @admin.display(description="cache")
    def cache_state(self, row: Any) -> str:
        state = getattr(row, "_cache_state", None) or states(self.cache, [row.pk])[0]
        badge = '<span class="cache-state {}" title="{}">{}</span>'
        return format_html(badge, slugify(state.summary), state.problem, state.summary)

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
        view = self.admin_site.admin_view(require_POST(self._button_view))
        name = f"{self.opts.app_label}_{self.opts.model_name}_cache"
        return [path("<path:object_id>/cache/", view, name=name), *super().get_urls()]

    def _panel(self, request: HttpRequest, row: Model) -> dict[str, Any]:
        (state,) = states(self.cache, [row.pk])
        panel = {"state": state, "url": self._url(request, "cache", row)}
        try:
            found = audit.differences(self.cache, {row.pk: state.entry} if state.entry else {})
        except Unavailable as error:
            return panel | {"problem": str(error)}
        return panel | {"difference": found.get(row.pk)}

    def _button_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.get_object(request, unquote(object_id))
        if not self.has_change_permission(request, row):
            raise PermissionDenied
        if row is None:
            raise Http404(f"No such {self.opts.verbose_name}.")
        if not (act := BUTTONS.get(request.POST.get("do", ""))):
            raise BadRequest(f"`do` must be one of: {', '.join(BUTTONS)}.")
        tell_outcome(request, lambda: act(self.cache, [row.pk]))
        return HttpResponseRedirect(self._url(request, "change", row))

    def _url(self, request: HttpRequest, view: Any, row: Model) -> str:
        name = admin_urlname(self.opts, view)
        url = reverse(name, args=[quote(row.pk)], current_app=self.admin_site.name)
        context: Any = {"opts": self.opts, "preserved_filters": self.get_preserved_filters(request)}
        return add_preserved_filters(context, url)
