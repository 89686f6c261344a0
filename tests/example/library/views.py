from rest_framework.generics import RetrieveUpdateAPIView
from rest_framework.permissions import IsAuthenticatedOrReadOnly

from library.caches import book_cache
from shops.cache.views import CachedRetrieveMixin


class BookDetail(CachedRetrieveMixin, RetrieveUpdateAPIView):
    cache = book_cache
    permission_classes = [IsAuthenticatedOrReadOnly]
