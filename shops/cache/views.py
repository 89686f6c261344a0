"""The cache behind a view."""

from importlib.util import find_spec

from .sources.views.decorator import cached_view
from .sources.views.responses import etags, unavailable_response

__all__ = ["cached_view", "etags", "unavailable_response"]

if find_spec("rest_framework"):
    from .sources.views.retrieve_mixin import CachedRetrieveMixin
    from .sources.views.view_mixin import CachedViewMixin

    __all__ += ["CachedRetrieveMixin", "CachedViewMixin"]
