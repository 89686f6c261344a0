import logging
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any, TextIO

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import Error, transaction
from django.template.defaultfilters import pluralize
from tqdm import tqdm

from shops.importing.checking import CheckedRows
from shops.importing.reading import read_rows
from shops.importing.rows import FIELDS, BadFile, header_key
from shops.importing.saving import Saver


class Command(BaseCommand):
    help = "Adds and updates shops from a CSV or JSON Lines file: all of them, or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", metavar="FILE", help="or - for standard input")
        parser.add_argument(
            "--column",
            action="extend",
            nargs="+",
            default=[],
            metavar="FIELD=HEADER",
            help="the column that holds a field: its header, or its number from 1 if the file "
            f"has no header. The fields are {', '.join(FIELDS)}.",
        )
        parser.add_argument("--encoding", default="utf-8", help="the default is utf-8")
        parser.add_argument(
            "--dry-run", action="store_true", help="check and count, but save nothing"
        )
        parser.add_argument("--skip-bad", action="store_true", help="import the good rows anyway")

    def handle(self, *args: Any, **options: Any) -> None:
        self.quiet = options["verbosity"] == 0
        path, columns = options["file"], options["column"]
        if path is None:  # A --column in front of it has taken it for one more of its values.
            path = next((each for each in columns if "=" not in each), None)
        if path is None:
            raise CommandError("Give a FILE, or - for standard input.")
        chosen = _chosen_columns([each for each in columns if each != path])
        with closing(CheckedRows()) as rows:
            try:
                with _open(path, options["encoding"]) as file:
                    bad = self._check(file, chosen, rows)
            except (BadFile, OSError) as error:
                raise CommandError(f"Nothing was imported. {error}") from None
            if bad and not options["skip_bad"]:
                raise CommandError(
                    f"Nothing was imported, because of {bad:,} bad row{pluralize(bad)}. "
                    f"Correct the file, or give --skip-bad to import the other {rows.count:,}."
                )
            with _no_alarm_without_a_server():
                saver = self._save(rows, options["dry_run"])
        self.stdout.write(
            f"{'Dry run, so nothing was saved: ' if saver.dry_run else ''}{saver.added:,} added, "
            f"{saver.updated:,} updated, {saver.unchanged:,} unchanged, {bad:,} skipped."
        )
        if saver.without_id:
            self.stdout.write(
                f"Rows with no external_id, which every import adds again: {saver.without_id:,}."
            )

    def _check(self, file: TextIO, chosen: dict[str, str], rows: CheckedRows) -> int:
        """Add the file's good rows to `rows`. Name the bad ones, and return their number."""
        bad = 0
        unused: list[str] = []
        with self._progress("Checking") as progress:
            for row in read_rows(file, chosen, unused):
                if problems := rows.add(row):
                    bad += 1
                    progress.clear()
                    self.stderr.write("\n".join(problems))
                progress.update()
        if unused:
            self.stdout.write(f"Unused columns: {', '.join(unused)}.")
        return bad

    def _save(self, rows: CheckedRows, dry_run: bool) -> Saver:
        try:
            with (
                self._progress("Comparing" if dry_run else "Saving", rows.count) as progress,
                nullcontext() if dry_run else transaction.atomic(),
            ):
                saver = Saver(dry_run=dry_run)
                for batch in rows.batches():
                    saver.save(batch)
                    progress.update(len(batch))
        except Error as error:
            raise CommandError(f"The import stopped on a database error: {error}") from None
        return saver

    def _progress(self, step: str, total: int | None = None) -> "tqdm[Any]":
        every_s = 0.1 if sys.stderr.isatty() else 5  # A log keeps every update.
        return tqdm(desc=step, total=total, unit=" rows", mininterval=every_s, disable=self.quiet)


@contextmanager
def _no_alarm_without_a_server() -> Iterator[None]:
    """The site's private Redis runs only while a server does, so its absence is no outage."""
    is_private = bool(getattr(settings, "PRIVATE_REDIS_URL", ""))

    def is_news(record: logging.LogRecord) -> bool:
        return not (is_private and record.getMessage().startswith("Redis is down"))

    logger = logging.getLogger("shops.cache")
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def _chosen_columns(arguments: list[str]) -> dict[str, str]:
    fields = {header_key(field): field for field in FIELDS}
    chosen: dict[str, str] = {}
    for argument in arguments:
        name, _, header = argument.partition("=")
        field = fields.get(header_key(name))
        if not field or not header.strip():
            raise CommandError(
                f"--column {argument!r} is not FIELD=HEADER. The fields are {', '.join(FIELDS)}."
            )
        if field in chosen:
            raise CommandError(f"--column gives {field} twice.")
        chosen[field] = header.strip()
    return chosen


def _open(path: str, encoding: str) -> TextIO:
    try:
        if path == "-":
            return open(sys.stdin.fileno(), encoding=encoding, closefd=False)
        return open(path, encoding=encoding)
    except LookupError:
        raise BadFile(f"There is no encoding {encoding!r}.") from None
