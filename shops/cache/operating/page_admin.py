"""The cache page's place in the admin: its address, permissions and buttons."""

from collections.abc import Iterator

from django.apps.registry import Apps
from django.contrib import admin
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from ..sources.declaration import databases
from ..sources.rows.model_cache import ModelCache, declared
from . import actions, statistics
from .access import may_change, may_change_all, may_view, may_view_all
from .audience import as_caller
from .model_admin import act_and_tell, row_url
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
        return bool(_visible(request)) or may_view_all(request.user)

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return self.has_module_permission(request)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def _page(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if request.method == "POST":
            _press_button(request)
            return HttpResponseRedirect(request.path)
        request.current_app = self.admin_site.name
        # Lazy, so that the entries are compared after the view's transaction has ended.
        sections = SimpleLazyObject(lambda: list(self._sections(request)))
        context = self.admin_site.each_context(request)
        context |= {"title": "Cache", "sections": sections, "now": timezone.now()}
        return TemplateResponse(request, "shopcache/page.html", context)

    def _sections(self, request: HttpRequest) -> Iterator[Section]:
        sees_all = may_view_all(request.user)
        for database in databases() or [DEFAULT_DB_ALIAS]:
            caches = [cache for cache in _visible(request).values() if cache.database == database]
            if caches or sees_all:
                with as_caller():
                    section = Section(database, caches, shows_all=sees_all)
                section.may_invalidate = may_change_all(request.user, database)
                for ranking in section.rankings:
                    ranking.may_warm = may_change(request.user, ranking.cache)
                    self._name_rows(request, ranking)
                yield section

    def _name_rows(self, request: HttpRequest, ranking: Ranking) -> None:
        """Name and link only rows that the model's own admin would list for this user."""
        model = ranking.cache.model
        if not self.admin_site.is_registered(model):
            return
        its_admin = self.admin_site.get_model_admin(model)
        listed = its_admin.get_queryset(request)
        found = {row.pk: row for row in listed.filter(pk__in=[row.pk for row in ranking.rows])}
        for row in ranking.rows:
            if row.pk in found:
                row.name, row.url = str(found[row.pk]), row_url(its_admin, "change", row.pk)


def _visible(request: HttpRequest) -> dict[str, ModelCache]:
    """One declaration for each model that this user may see, by its label."""
    return {cache.label: cache for cache in declared() if may_view(request.user, cache)}


def _press_button(request: HttpRequest) -> None:
    do, database = request.POST.get("do"), request.POST.get("database", "")
    if do == "warm" and (cache := _visible(request).get(request.POST.get("model", ""))):
        if not may_change(request.user, cache):
            raise PermissionDenied
        act_and_tell(
            request,
            cache.database,
            lambda: actions.warm(cache, statistics.most_read(cache, CHECKED_ROWS)),
        )
    elif do == "invalidate" and database in connections:
        if not may_change_all(request.user, database):
            raise PermissionDenied
        act_and_tell(request, database, lambda: actions.invalidate_all(database))
    else:
        raise BadRequest("Give `do`: warm with a cached `model`, or invalidate with a `database`.")
