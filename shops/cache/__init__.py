"""A cache for any function, view or row that misses no write. It knows nothing of shops."""

from .changes.hook import deferred_invalidation
from .engine.entry import Entry
from .errors import Unavailable
from .sources.functions import cached
from .sources.mutex import mutex
from .sources.rows.model_cache import ModelCache, declared

__all__ = [
    "Entry",
    "ModelCache",
    "Unavailable",
    "cached",
    "declared",
    "deferred_invalidation",
    "mutex",
]
