"""The cache page's place in the admin: its address, permissions and buttons."""

from typing import Any

from django.apps.registry import Apps
from django.contrib import admin
from django.contrib.admin.templatetags.admin_urls import admin_urlname
from django.contrib.admin.utils import quote
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone

from ..sources.declaration import Declaration, databases, declarations
from ..sources.rows.model_cache import ModelCache, declared
from . import bulk, statistics
from .access import may_change, may_view
from .model_admin import tell_outcome
from .page import CHECKED_ROWS, Ranking, Section


class Overview(models.Model):  # noqa: DJ008
    """The admin's index lists only models. This one has no table."""

    class Meta:
        apps = Apps()  # Out of the project's registry, so migrations and dumpdata never see it.
        app_label = "shopcache"
        verbose_name_plural = "overview"


class OverviewAdmin(admin.ModelAdmin):
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._page)
        return [path("", view, name="shopcache_overview_changelist")]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(_visible(request) or _others(request))

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return self.has_module_permission(request)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def _page(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        caches = _visible(request)
        listed = [cache.declaration for cache in caches] + _others(request)
        if request.method == "POST":
            _press_button(request, {cache.label: cache for cache in caches})
            return HttpResponseRedirect(request.path)
        sections = []
        for database in dict.fromkeys(each.using() for each in listed):
            section = Section(
                database,
                [cache for cache in caches if cache.database == database],
                [each for each in listed if each.using() == database],
            )
            section.may_invalidate = _may_invalidate_all(request, database)
            for ranking in section.rankings:
                ranking.may_warm = may_change(request.user, ranking.cache)
                self._name_rows(request, ranking)
            sections.append(section)
        request.current_app = self.admin_site.name
        context = self.admin_site.each_context(request)
        context |= {"title": "Cache", "sections": sections, "now": timezone.now()}
        return TemplateResponse(request, "shopcache/page.html", context)

    def _name_rows(self, request: HttpRequest, ranking: Ranking) -> None:
        """Name and link only rows that the model's own admin would list for this user."""
        model = ranking.cache.model
        if not self.admin_site.is_registered(model):
            return
        listed = self.admin_site.get_model_admin(model).get_queryset(request)
        found = {row.pk: row for row in listed.filter(pk__in=[row.pk for row in ranking.rows])}
        view: Any = "change"
        for row in ranking.rows:
            if row.pk in found:
                row.name = str(found[row.pk])
                row.url = reverse(
                    admin_urlname(model._meta, view),
                    args=[quote(row.pk)],
                    current_app=self.admin_site.name,
                )


def _visible(request: HttpRequest) -> list[ModelCache]:
    """One declaration for each model that this user may see."""
    by_model = {cache.label: cache for cache in declared()}
    return [cache for cache in by_model.values() if may_view(request.user, cache)]


def _others(request: Any) -> list[Declaration]:
    """Functions and views have no permissions of their own."""
    sees_all = request.user.is_superuser or (
        declared() and all(may_view(request.user, each) for each in declared())
    )
    return [each for each in declarations.values() if sees_all and each.kind != "model"]


def _may_invalidate_all(request: Any, database: str) -> bool:
    rights = [may_change(request.user, each) for each in declared() if each.database == database]
    return all(rights) if rights else request.user.is_superuser


def _press_button(request: HttpRequest, caches: dict[str, ModelCache]) -> None:
    do, label = request.POST.get("do"), request.POST.get("model", "")
    cache, database = caches.get(label), request.POST.get("database", "")
    if not ((do == "warm" and cache) or (do == "invalidate" and database in databases())):
        raise BadRequest("Give `do`: warm with a cached `model`, or invalidate with a `database`.")
    if do == "warm" and cache and may_change(request.user, cache):
        tell_outcome(request, lambda: bulk.warm(cache, statistics.most_read(cache, CHECKED_ROWS)))
    elif do == "invalidate" and _may_invalidate_all(request, database):
        tell_outcome(request, lambda: bulk.invalidate_all(database))
    else:
        raise PermissionDenied
