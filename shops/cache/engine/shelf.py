"""Entries by key and by tag, within a number of bytes. The caller locks around each change."""

from collections import OrderedDict

from .entry import Entry

ENTRY_BYTES = 900  # Of the objects that hold one entry, beside its key and body.
TAG_BYTES = 400  # Of one tag and its place in the index, if no other entry has it.
PROVEN_SHARE = 0.8


class Shelf:
    """New entries are evicted before those that were read again, so a scan displaces none."""

    def __init__(self, limit_bytes: int) -> None:
        self.entries: dict[str, Entry] = {}
        self.bytes = self._proven_bytes = 0
        self._limit_bytes = limit_bytes
        self._keys_by_tag: dict[str, set[str]] = {}
        self._new, self._proven = OrderedDict[str, Entry](), OrderedDict[str, Entry]()

    def add(self, entry: Entry) -> None:
        self._remove(entry.key)
        if (size := _size(entry)) > self._limit_bytes * (1 - PROVEN_SHARE):
            return
        while self.bytes + size > self._limit_bytes:
            self._evict_or_promote()
        self.entries[entry.key] = self._new[entry.key] = entry
        self.bytes += size
        for tag in entry.tags:
            self._keys_by_tag.setdefault(tag, set()).add(entry.key)

    def drop(self, tag: str, changed_at: int) -> None:
        """Remove the entries that read this tag before that position."""
        for key in list(self._keys_by_tag.get(tag, ())):
            if self.entries[key].mark.position < changed_at:
                self._remove(key)

    def _evict_or_promote(self) -> None:
        crowded = self._proven_bytes > self._limit_bytes * PROVEN_SHARE
        key, oldest = next(iter((self._proven if crowded else self._new).items()))
        if not oldest.was_read:
            return self._remove(key)
        oldest.was_read = False
        if self._new.pop(key, None):
            self._proven[key] = oldest
            self._proven_bytes += _size(oldest)
        self._proven.move_to_end(key)

    def _remove(self, key: str) -> None:
        if entry := self.entries.pop(key, None):
            self.bytes -= _size(entry)
            if not self._new.pop(key, None):
                self._proven_bytes -= _size(self._proven.pop(key))
            for tag in entry.tags:
                keys = self._keys_by_tag[tag]
                keys.remove(key)
                if not keys:
                    del self._keys_by_tag[tag]


def _size(entry: Entry) -> int:
    return ENTRY_BYTES + len(entry.key) + len(entry.body or b"") + TAG_BYTES * len(entry.tags)
