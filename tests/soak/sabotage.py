"""Takes one safeguard out of this process, to show that the checker notices."""

from shops.cache.reading import memory
from shops.cache.storage.store import LOCK_MS, Store
from shops.cache.watching import changes, keeper


def remove_fence():
    save = Store.save

    def save_whoever_holds_the_lock(store, entries, shape, epoch, token):
        for entry in entries:
            store.redis.set(f"{store.prefix}lock:{entry.name}", token, px=LOCK_MS)
        return save(store, entries, shape, epoch, token)

    Store.save = save_whoever_holds_the_lock


def remove_lease():
    """Writers no longer wait for it."""
    memory.sleep = lambda _: None


def remove_drain():
    changes.drain = lambda *_: None


def remove_timer():
    """Writers still drain, but readers never do."""
    keeper.DUE_S = keeper.OVERDUE_S = 3600
