from rest_framework.generics import RetrieveUpdateDestroyAPIView
from rest_framework.permissions import DjangoModelPermissionsOrAnonReadOnly

from shops.cache.views import CachedRetrieveMixin
from shops.caches import shop_cache


class ShopDetail(CachedRetrieveMixin, RetrieveUpdateDestroyAPIView):
    cache = shop_cache
    permission_classes = [DjangoModelPermissionsOrAnonReadOnly]
