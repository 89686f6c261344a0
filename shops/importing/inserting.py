"""What Shop.objects.bulk_create() does, in plain SQL and in half the time."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from shops.models import Shop

Data = dict[str, Any]
Source = tuple[str, list[Any]]  # The SQL that gives some rows, and its parameters.

FIELDS = {field.attname: field for field in Shop._meta.concrete_fields if not field.primary_key}
COLUMNS = ", ".join(FIELDS)


def insert(rows: list[Data], update_fields: Collection[str] = ()) -> None:
    """Add the rows. With `update_fields`, the shop that has a row's external id takes those."""
    connection = connections[DEFAULT_DB_ALIAS]
    blank = Shop()  # It has the defaults, and pre_save() gives it the time.
    defaults = {name: field.pre_save(blank, True) for name, field in FIELDS.items()}
    changes = ", ".join(f"{name} = excluded.{name}" for name in update_fields)
    on_conflict = changes and f"ON CONFLICT (external_id) DO UPDATE SET {changes}"
    if connection.vendor == "postgresql":
        sources = _as_json(rows, defaults)
    else:
        sources = _as_values(rows, defaults, connection)
    with connection.cursor() as cursor:
        for source, params in sources:
            cursor.execute(f"INSERT INTO shops_shop ({COLUMNS}) {source} {on_conflict}", params)


def _as_json(rows: list[Data], defaults: Data) -> Iterator[Source]:
    """PostgreSQL's driver is slow with many parameters."""
    as_text = partial(json.dumps, default=str, ensure_ascii=False)
    blank = "json_populate_record(NULL::shops_shop, %s)"
    if rows:
        sql = f"SELECT {COLUMNS} FROM json_populate_recordset({blank}, %s)"
        yield sql, [as_text(defaults), as_text(rows)]


def _as_values(rows: list[Data], defaults: Data, connection: Any) -> Iterator[Source]:
    def prepared(row: Data) -> Data:
        return {name: FIELDS[name].get_db_prep_save(row[name], connection) for name in row}

    blank, one_row = prepared(defaults), f"({', '.join(['%s'] * len(FIELDS))})"
    size = connection.features.max_query_params // len(FIELDS)
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        values = [value for row in batch for value in (blank | prepared(row)).values()]
        yield f"VALUES {', '.join([one_row] * len(batch))}", values
