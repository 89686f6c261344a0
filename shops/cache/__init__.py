"""A read-through cache of Django models that misses no write. It knows nothing of shops."""

from .database.prepared import ByPrimaryKey
from .declaration import ModelCache, declared
from .entry import Entry
from .errors import Unavailable
from .mutex import mutex
from .watching.hook import deferred_invalidation

__all__ = [
    "ByPrimaryKey",
    "Entry",
    "ModelCache",
    "Unavailable",
    "declared",
    "deferred_invalidation",
    "mutex",
]
