from uuid import uuid4

from django.contrib.auth.decorators import login_not_required
from django.db.transaction import non_atomic_requests
from django.http import JsonResponse

from atlas import caches
from atlas.models import City, Ticket
from shops.cache import cached
from shops.cache.views import cached_view


@cached
def city_names():
    """The mark differs each time that this really runs."""
    return {"names": sorted(City.objects.values_list("name", flat=True)), "mark": uuid4().hex}


@cached
def ticket_count():
    return {"count": Ticket.objects.count()}


@login_not_required
@cached_view(shared=True)
def city_count(request):
    return JsonResponse({"count": City.objects.count()})


def json_view(answer):
    return login_not_required(non_atomic_requests(lambda request: JsonResponse(answer(request))))


cities = json_view(lambda request: city_names())
tickets = json_view(lambda request: ticket_count())
city = json_view(lambda request: {"source": caches.city_cache.get(request.GET["id"]).source})
ticket = json_view(lambda request: {"source": caches.ticket_cache.get(request.GET["id"]).source})
