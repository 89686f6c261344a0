"""What the management commands share: choosing a model, reading ids, and failing clearly."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, InterfaceError
from django.db.models import Model
from django.utils.translation import get_supported_language_variant
from tqdm import tqdm

from ..conf import config
from ..errors import Unavailable
from ..sources.rows.ids import Ids
from ..sources.rows.model_cache import ModelCache, declared
from .audience import as_caller
from .rows import among, rows_of

MAX_INPUT_CHARACTERS = 10_000_000
NO_MODEL_CACHE = "This is for rows, and no app's caches.py declares a ModelCache."
_ID = re.compile(r"""[^\s,;，、"'\[\]]+""")


class CacheCommand(BaseCommand):
    unavailable_status = 1

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--model", metavar="APP.MODEL", help="which cached model")

    def execute(self, *args: Any, **options: Any) -> Any:
        self._quiet = options.get("verbosity") == 0
        try:
            with as_caller(options.get("language"), options.get("time_zone")):
                return super().execute(*args, **options)
        except Unavailable as error:
            raise CommandError(str(error), returncode=self.unavailable_status) from error
        except (DatabaseError, InterfaceError) as error:
            problem = f"The database failed: {error}"
            raise CommandError(problem, returncode=self.unavailable_status) from error

    def progress(self, items: Iterable[Any], total: int | None = None) -> Iterable[Any]:
        hidden = self._quiet or not self.stderr.isatty()
        return tqdm(items, total=total, unit=" rows", leave=False, disable=hidden)


def add_ids(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="`-` reads ids from standard input")


def add_audience(parser: ArgumentParser) -> None:
    whose = "the entries of callers who ask for this, not for the default"
    parser.add_argument("--language", type=_language, metavar="CODE", help=whose)
    parser.add_argument("--time-zone", type=_time_zone, metavar="NAME", help=whose)


def _language(text: str) -> str:
    try:
        return get_supported_language_variant(text.strip().lower().replace("_", "-"))
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not in the LANGUAGES setting") from None


def _time_zone(text: str) -> ZoneInfo:
    for name in available_timezones():
        if name.lower() == text.strip().lower():
            return ZoneInfo(name)
    raise ArgumentTypeError(f"{text!r} is not a time zone, such as Europe/Paris")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def choose_model(label: str | None, models: Iterable[type[Model]]) -> type[Model]:
    """The one that was named, or else the only or the default one."""
    by_label = {model._meta.label.lower(): model for model in models}
    if label is None:
        cached = {cache.label for cache in declared()} or by_label.keys()
        label = next(iter(cached)) if len(cached) == 1 else config().default_model
    if model := by_label.get(label.strip().lower()):
        return model
    problem = f"{label!r} is not a cached model" if label else "Several models are cached"
    choices = ", ".join(sorted(model._meta.label for model in by_label.values()))
    raise CommandError(f"{problem}. Choose with --model: {choices or 'there is none'}.")


def choose_caches(label: str | None) -> list[ModelCache]:
    """Every declaration of the model that `choose_model` gives."""
    if not declared():
        raise CommandError(NO_MODEL_CACHE)
    model = choose_model(label, (cache.model for cache in declared()))
    return [cache for cache in declared() if cache.model is model]


def read_ids(model: type[Model], arguments: list[str]) -> list[Any]:
    """The distinct keys in these arguments and, for `-`, on standard input."""
    lines = [str(argument) for argument in arguments if argument != "-"]
    if "-" in arguments:
        lines += _standard_input().splitlines()
    lines = [line.replace("\ufeff", "").strip() for line in lines]
    try:
        ids = Ids(model)
        whole = _keys_with_separators(model, ids, lines)
        texts = (
            text for line in lines for text in ([line] if line in whole else _ID.findall(line))
        )
        pks = list(dict.fromkeys(map(ids.parse, texts)))
    except (ValueError, ImproperlyConfigured) as error:
        raise CommandError(f"{error} Nothing was done.") from error
    if not pks:
        raise CommandError("No ids were given. Nothing was done.")
    return pks


def _keys_with_separators(model: type[Model], ids: Ids, lines: list[str]) -> set[str]:
    """A string key may be "New York", so a line that is some row's key is not split."""
    unsure = (line for line in lines if line and not _ID.fullmatch(line) and ids.name(line))
    return set(among(rows_of(model), unsure))


def _standard_input() -> str:
    try:
        text = sys.stdin.read(MAX_INPUT_CHARACTERS + 1)
        text.encode()
    except UnicodeError as error:
        raise CommandError("Standard input is not UTF-8 text. Nothing was done.") from error
    if len(text) > MAX_INPUT_CHARACTERS:
        raise CommandError(f"Standard input is over {MAX_INPUT_CHARACTERS:,} characters.")
    return text
