"""Takes one safeguard out of this process, to show that the checker notices."""

from shops.cache.changes import writer
from shops.cache.engine import freshness
from shops.cache.redis.store import Store


def remove_fence():
    """An entry is stored as if it had been loaded just now."""
    save = Store.save

    def save_as_current(store, group, records):
        mark, _ = store.fetch([])
        return save(store, group, [record._replace(mark=mark) for record in records])

    Store.save = save_as_current


def remove_lease():
    """Writers no longer wait for it."""
    writer.outlast_lease = lambda _: None


def remove_drain():
    """Readers still drain, but writers never do."""
    writer.drain = lambda *_, **__: 0


def remove_timer():
    """Writers still drain, but readers never do."""
    freshness.DUE_S = freshness.OVERDUE_S = 3600
