from asgiref.sync import sync_to_async
from django.db import transaction
from django.db.models import F
from django.http import JsonResponse

from library.caches import book_cache
from library.models import Book
from shops.cache import deferred_invalidation, mutex


async def titles(request):
    entries = await sync_to_async(book_cache.get_many)(request.GET.getlist("id"))
    return JsonResponse({"titles": [entry.data["title"] for entry in entries if entry.body]})


def lend(pk):
    with deferred_invalidation(), mutex(f"book:{pk}", wait_s=5), transaction.atomic():
        return bool(Book.objects.filter(pk=pk, copies__gt=0).update(copies=F("copies") - 1))
