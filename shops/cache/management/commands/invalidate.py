from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db import router

from ...changes.watched import watched_models
from ...operating import actions
from ...operating.command import CacheCommand, add_ids, choose_model, read_ids
from ...sources.declaration import databases
from ...sources.rows.model_cache import declared


class Command(CacheCommand):
    help = "Drop every entry that shows one of these rows, in every language and process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_ids(parser)
        parser.add_argument("--all", action="store_true", help="every entry, in constant time")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["all"] == bool(options["ids"]):
            raise CommandError("Give either ids or --all.")
        label = options["model"]
        models = [*watched_models().values(), *(cache.model for cache in declared())]
        if options["ids"]:
            model = choose_model(label, models)
            self.stdout.write(actions.invalidate(model, read_ids(model, options["ids"])))
        elif label is not None:
            database = router.db_for_write(choose_model(label, models))
            self.stdout.write(actions.invalidate_all(database))
        else:
            for database in databases():
                self.stdout.write(actions.invalidate_all(database))
