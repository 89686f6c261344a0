"""What the management commands share: choosing a model, reading ids, and failing clearly."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, InterfaceError
from tqdm import tqdm

from ..conf import config
from ..errors import Unavailable
from ..sources.rows.model_cache import ModelCache, declared
from .bulk import among, rows_of

MAX_INPUT_CHARACTERS = 10_000_000
_ID = re.compile(r"""[^\s,;，、"'\[\]]+""")


class CacheCommand(BaseCommand):
    unavailable_status = 1

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--model", metavar="APP.MODEL", help="which cached model")

    def execute(self, *args: Any, **options: Any) -> Any:
        self._quiet = options.get("verbosity") == 0
        try:
            return super().execute(*args, **options)
        except Unavailable as error:
            raise CommandError(str(error), returncode=self.unavailable_status) from error
        except (DatabaseError, InterfaceError) as error:
            problem = f"The database failed: {error}"
            raise CommandError(problem, returncode=self.unavailable_status) from error

    def progress(self, items: Iterable[Any], total: int | None) -> Iterable[Any]:
        hidden = self._quiet or not self.stderr.isatty()
        return tqdm(items, total=total, unit=" rows", leave=False, disable=hidden)


def add_ids(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="`-` reads ids from standard input")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def choose(label: str | None) -> list[ModelCache]:
    """The declarations of the model that was named, or else of the only or the default one."""
    labels = sorted({cache.label for cache in declared()})
    if not labels:
        raise CommandError("No model is cached. Declare a ModelCache in an app's caches.py.")
    if label is None:
        label = labels[0] if len(labels) == 1 else config().default_model
    if chosen := [cache for cache in declared() if cache.label.lower() == label.strip().lower()]:
        return chosen
    problem = f"{label!r} is not a cached model" if label else "Several models are cached"
    raise CommandError(f"{problem}. Choose with --model: {', '.join(labels)}.")


def read_ids(cache: ModelCache, arguments: list[str]) -> list[Any]:
    """The distinct keys in these arguments and, for `-`, on standard input."""
    lines = [str(argument) for argument in arguments if argument != "-"]
    if "-" in arguments:
        lines += _standard_input().splitlines()
    lines = [line.replace("\ufeff", "").strip() for line in lines]
    try:
        whole = _keys_with_separators(cache, lines)
        texts = (
            text for line in lines for text in ([line] if line in whole else _ID.findall(line))
        )
        pks = list(dict.fromkeys(map(cache.parse_id, texts)))
    except ValueError as error:
        raise CommandError(f"{error} Nothing was done.") from error
    if not pks:
        raise CommandError("No ids were given. Nothing was done.")
    return pks


def _keys_with_separators(cache: ModelCache, lines: list[str]) -> set[str]:
    """A string key may be "New York", so a line that is some row's key is not split."""
    unsure = (line for line in lines if line and not _ID.fullmatch(line) and cache.ids.name(line))
    return set(among(rows_of(cache), unsure))


def _standard_input() -> str:
    try:
        text = sys.stdin.read(MAX_INPUT_CHARACTERS + 1)
        text.encode()
    except UnicodeError as error:
        raise CommandError("Standard input is not UTF-8 text. Nothing was done.") from error
    if len(text) > MAX_INPUT_CHARACTERS:
        raise CommandError(f"Standard input is over {MAX_INPUT_CHARACTERS:,} characters.")
    return text
