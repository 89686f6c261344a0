"""The admin. Importing these modules registers their models."""

from shops.admin import offers, orders, shops, users

__all__ = ["offers", "orders", "shops", "users"]
