from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from ...operating import bulk
from ...operating.command import CacheCommand, add_ids, choose, read_ids
from ...sources.declaration import databases


class Command(CacheCommand):
    help = "Drop entries from the cache, in every process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_ids(parser)
        parser.add_argument("--all", action="store_true", help="every entry, in constant time")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["all"] == bool(options["ids"]):
            raise CommandError("Give either ids or --all.")
        if options["ids"]:
            cache = choose(options["model"])[0]  # A model's declarations share their entries.
            self.stdout.write(bulk.invalidate(cache, read_ids(cache, options["ids"])))
            return
        model = options["model"]
        for database in databases() if model is None else [choose(model)[0].database]:
            self.stdout.write(bulk.invalidate_all(database))
