from typing import Any

from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView

from shops.api import schema
from shops.api.base import CachedDetail, path_id
from shops.caches import offer_cache, shop_cache
from shops.models import Offer, Shop
from shops.serializers import OfferSerializer


@schema.get_offer
@schema.delete
class OfferDetail(CachedDetail):
    """One offer, from the cache. Its stock shows every order placed so far."""

    cache = offer_cache


@schema.list_offers
class ShopOffers(ListAPIView[Offer]):
    """A shop's offers, oldest first."""

    queryset = Offer.objects.all()
    serializer_class = OfferSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        pk = path_id(shop_cache, self.kwargs["pk"])
        if not Shop.objects.filter(pk=pk).exists():
            raise NotFound
        return queryset.filter(shop=pk)
