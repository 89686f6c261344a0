from shops.models.offers import Offer, Order
from shops.models.receipts import Receipt
from shops.models.shops import MAX_COUNT, SHOP_ORDERINGS, Category, Shop

__all__ = ["MAX_COUNT", "SHOP_ORDERINGS", "Category", "Offer", "Order", "Receipt", "Shop"]
