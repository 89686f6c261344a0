from argparse import ArgumentParser
from difflib import get_close_matches
from typing import Any

from django.core.management.base import CommandError
from django.db.models import QuerySet

from shops.cache import ModelCache
from shops.cache.management.commands import warm_cache
from shops.models import Category, Shop


class Command(warm_cache.Command):
    """Replaces the helper's command, because "shops" comes first in INSTALLED_APPS."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--category", metavar="NAME", help="only shops of this category")

    def rows(self, cache: ModelCache, options: dict[str, Any]) -> QuerySet[Any]:
        rows, name = super().rows(cache, options), options["category"]
        if name is None:
            return rows
        if cache.model is not Shop:
            raise CommandError(f"--category is for shops, not {cache.label}.")
        if options["ids"]:
            raise CommandError("Give ids or --category, not both.")
        if category := Category.objects.named(name):
            return rows.filter(category=category)
        alike = get_close_matches(name.lower(), Category.objects.values_list("name", flat=True), 1)
        hint = f" Did you mean {alike[0]!r}?" if alike else ""
        raise CommandError(f"There is no category {name!r}.{hint}")
