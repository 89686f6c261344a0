"""A read-through cache of Django models that misses no write. It knows nothing of shops."""

from .declaration import ModelCache, declared
from .entry import Entry
from .errors import Unavailable
from .hook import deferred_invalidation
from .mutex import mutex

__all__ = ["Entry", "ModelCache", "Unavailable", "declared", "deferred_invalidation", "mutex"]
