from shops.serializers.offers import (
    OfferSerializer,
    OrderSerializer,
    PurchaseSerializer,
    RestockSerializer,
)
from shops.serializers.shops import CategorySerializer, ShopSerializer

__all__ = [
    "CategorySerializer",
    "OfferSerializer",
    "OrderSerializer",
    "PurchaseSerializer",
    "RestockSerializer",
    "ShopSerializer",
]
