from argparse import ArgumentParser
from itertools import islice
from typing import Any

from django.core.management.base import CommandError
from django.db.models import QuerySet

from ...counting.reports import MOST_READ_KEPT
from ...operating import actions, statistics
from ...operating.command import (
    CacheCommand,
    add_audience,
    add_ids,
    choose_caches,
    positive,
    read_ids,
)
from ...operating.rows import among, rows_of, walk
from ...sources.rows.model_cache import ModelCache

MISSING_NAMED = 20


class Command(CacheCommand):
    help = "Load rows into the cache: those with these ids, the most read, or else all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_ids(parser)
        add_audience(parser)
        parser.add_argument("--hot", type=positive, metavar="N", help="the N most-read rows")

    def rows(self, cache: ModelCache, options: dict[str, Any]) -> QuerySet[Any]:
        """The rows to choose from. An app's own command may narrow them."""
        return rows_of(cache.model)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["ids"] and options["hot"]:
            raise CommandError("Give ids or --hot, not both.")
        caches = choose_caches(options["model"])
        rows = self.rows(caches[0], options)
        if options["ids"]:
            pks = self._named(caches[0], rows, options["ids"])
        elif options["hot"]:
            pks = self._hottest(caches[0], rows, options["hot"])
        else:
            pks = list(walk(rows))
        for cache in caches:
            self.stdout.write(actions.warm(cache, pks, self.progress))

    def _named(self, cache: ModelCache, rows: QuerySet[Any], arguments: list[str]) -> list[Any]:
        pks = read_ids(cache.model, arguments)
        found = set(among(rows, pks))
        if missing := [str(pk) for pk in pks if pk not in found]:
            more = len(missing) - MISSING_NAMED
            names = ", ".join(missing[:MISSING_NAMED]) + (f" and {more:,} more" if more > 0 else "")
            problem = f"No such {cache.model._meta.verbose_name}: {names}."
            if not found:
                raise CommandError(problem)
            self.stderr.write(problem)
        return list(found)

    def _hottest(self, cache: ModelCache, rows: QuerySet[Any], count: int) -> list[Any]:
        if not (ranking := statistics.most_read(cache, MOST_READ_KEPT)):
            self.stderr.write(f"No reads of {cache.label} were counted in the last hour.")
        return list(islice(among(rows, ranking), count))
