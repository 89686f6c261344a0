from shops.cache import ModelCache
from shops.serializers import OfferSerializer, ShopSerializer

shop_cache = ModelCache(ShopSerializer, related=["category"])
offer_cache = ModelCache(OfferSerializer)
