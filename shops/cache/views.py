"""The cache behind a DRF view."""

from .sources.views.mixin import CachedRetrieveMixin
from .sources.views.responses import unavailable_response

__all__ = ["CachedRetrieveMixin", "unavailable_response"]
