from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db.models import QuerySet

from ...declaration import ModelCache
from ...operating import bulk
from ...operating.command import CacheCommand, add_ids, choose, read_ids

MISSING_NAMED = 20


class Command(CacheCommand):
    help = "Load rows into the cache: those with these ids, or else all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_ids(parser)

    def rows(self, cache: ModelCache, options: dict[str, Any]) -> QuerySet[Any]:
        """What to warm when no ids are given. An app's own command may narrow it."""
        return bulk.rows_of(cache)

    def handle(self, *args: Any, **options: Any) -> None:
        caches = choose(options["model"])
        pks = self._named(caches[0], options["ids"]) if options["ids"] else []
        for cache in caches:
            rows = self.rows(cache, options)
            chosen = self.progress(pks or bulk.walk(rows), len(pks) or rows.count())
            self.stdout.write(bulk.warm(cache, chosen))

    def _named(self, cache: ModelCache, arguments: list[str]) -> list[Any]:
        pks = read_ids(cache, arguments)
        found = bulk.existing(cache, pks)
        if missing := [str(pk) for pk in pks if pk not in found]:
            more = len(missing) - MISSING_NAMED
            names = ", ".join(missing[:MISSING_NAMED]) + (f" and {more:,} more" if more > 0 else "")
            problem = f"No such {cache.model._meta.verbose_name}: {names}."
            if not found:
                raise CommandError(problem)
            self.stderr.write(problem)
        return [pk for pk in pks if pk in found]
