import heapq
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from random import random
from typing import Any

from django.core.management.base import CommandError

from ...counting.reports import MOST_READ_KEPT
from ...engine.entry import Entry
from ...operating import actions, audit, statistics
from ...operating.command import NO_MODEL_CACHE, CacheCommand, add_audience, choose_caches, positive
from ...operating.health import health
from ...operating.rows import batches, counted, rows_of, walk
from ...operating.states import catch_up
from ...sources.rows.model_cache import ModelCache, declared


class Command(CacheCommand):
    help = "Compare the cache with the database. Exits 1 if an entry differs, 2 if it cannot tell."
    unavailable_status = 2

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_audience(parser)
        parser.add_argument(
            "--sample", type=positive, metavar="N", help="only N random entries of each model"
        )
        parser.add_argument("--fix", action="store_true", help="invalidate those that differ")

    def handle(self, *args: Any, **options: Any) -> None:
        if not declared():
            raise CommandError(NO_MODEL_CACHE, returncode=self.unavailable_status)
        caches = declared() if options["model"] is None else choose_caches(options["model"])
        for database in {cache.database for cache in caches}:
            catch_up(database)
            if problem := health(database).trigger_problem:
                self.stderr.write(problem)
        if wrong := sum(self._check(cache, options["sample"], options["fix"]) for cache in caches):
            outcome = "Fixed by invalidating." if options["fix"] else "Add --fix to invalidate."
            entries = "1 entry" if wrong == 1 else f"{wrong:,} entries"
            raise CommandError(f"{entries} differed from the database. {outcome}")

    def _check(self, cache: ModelCache, sample: int | None, fix: bool) -> int:
        entries: Iterable[tuple[Any, Entry]] = audit.entries_of(cache, self._candidates(cache))
        if sample:
            entries = heapq.nsmallest(sample, entries, key=lambda _: random())
        checked = wrong = 0
        for batch in batches(self.progress(entries, sample)):
            found = audit.differences(cache, dict(batch))
            for pk, how in found.items():
                self.stdout.write(f"{cache.label} {pk} {how}.")
            if fix and found:
                actions.invalidate(cache.model, found)
            checked, wrong = checked + len(batch), wrong + len(found)
        self.stdout.write(f"Checked {counted(cache.model, checked)}: {wrong:,} wrong.")
        return wrong

    def _candidates(self, cache: ModelCache) -> Iterator[Any]:
        if (stored := audit.stored_pks(cache)) is not None:
            yield from stored
        else:
            self.stderr.write(
                f"Redis forbids SCAN, so an entry of {cache.label} whose row is gone is found "
                "only if it was read lately."
            )
            lately = statistics.most_read(cache, MOST_READ_KEPT).keys()
            yield from lately
            yield from (pk for pk in walk(rows_of(cache.model)) if pk not in lately)
