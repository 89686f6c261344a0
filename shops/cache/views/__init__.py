"""The cache behind a DRF view."""

from .mixin import CachedRetrieveMixin
from .responses import unavailable_response

__all__ = ["CachedRetrieveMixin", "unavailable_response"]
