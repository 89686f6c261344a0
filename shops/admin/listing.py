"""What every list in the admin shares: searching, and acting on many rows."""

import re
from types import SimpleNamespace
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse

from shops.lookups import MAX_SEARCH_LENGTH

MAX_CONFIRMED_ROWS = 20_000


def search_problem(request: HttpRequest, parameter: str) -> str | None:
    """Why the database would fail on this search or filter, if it would."""
    if len(request.GET.get(parameter, "")) > MAX_SEARCH_LENGTH:
        return f"Search for at most {MAX_SEARCH_LENGTH} characters."
    if "%00" in request.GET.urlencode():
        return "A search or a filter cannot contain a NUL character."
    return None


class ListAdmin(admin.ModelAdmin):
    search_help_text = "Words, or an id. #12 finds only the row whose id is 12."

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        if problem := search_problem(request, "q"):
            self.message_user(request, problem, messages.ERROR)
            return HttpResponseRedirect(request.path)
        if selected := request.POST.getlist(ACTION_CHECKBOX_NAME):
            request.POST = request.POST.copy()
            request.POST.setlist(ACTION_CHECKBOX_NAME, ",".join(selected).split(","))
        return super().changelist_view(request, extra_context)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """A page that asks for confirmation sends its ids back in one field, as `1,2,3`.

        Django's has a field for each row, and Django refuses a form of over 1,000 fields.
        """
        response = super().response_action(request, *args, **kwargs)
        context = response.context_data if isinstance(response, TemplateResponse) else None
        if context and "queryset" in context:
            ids = context["queryset"].values_list("pk", flat=True)
            context["queryset"] = [SimpleNamespace(pk=",".join(map(str, ids)))]
        return response

    def too_many_to_confirm(self, request: HttpRequest, rows: QuerySet[Any]) -> bool:
        if too_many := rows[MAX_CONFIRMED_ROWS:].exists():
            problem = f"Select at most {MAX_CONFIRMED_ROWS:,} rows at a time. Nothing was done."
            self.message_user(request, problem, messages.ERROR)
        return too_many

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        by_words, has_duplicates = self.search_by_words(request, queryset, search_term)
        label = re.escape(str(self.opts.verbose_name))
        found = re.fullmatch(
            rf"(#|{label}\s*#?)?\s*(\d{{1,18}})", search_term.strip(), re.IGNORECASE
        )
        if not found:
            return by_words, has_duplicates
        by_id = queryset.filter(pk=int(found[2]))
        if found[1] and "#" in found[1]:
            return by_id, False
        id_first = Case(When(pk=int(found[2]), then=0), default=1)
        return (by_id | by_words).order_by(id_first, *queryset.query.order_by), has_duplicates

    def search_by_words(self, request: HttpRequest, queryset: Any, words: str) -> Any:
        return super().get_search_results(request, queryset, words)


class LargeTableAdmin(ListAdmin):
    """Leaves out the counts that would read the whole table once more for each page."""

    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
