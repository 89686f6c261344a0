"""Invalidating rows by hand, as if they had been written."""

from collections.abc import Collection
from typing import Any

from django.db import connections, router
from django.db.models import Model

from ...changes import tags
from ...changes.watched import table_name
from ..wiring import wiring_of


def invalidate_rows(model: type[Model], pks: Collection[Any]) -> None:
    """Drop every entry that may show one of these rows, in every language and tenant."""
    database, changed = router.db_for_write(model), []
    for part in (model, *model._meta.get_parent_list()) if pks else ():
        table, key = table_name(part), part._meta.pk
        values = (str(key.get_db_prep_value(pk, connections[database])) for pk in pks)
        changed += [*tags.rows(table, str(key.column).lower(), values), tags.unnamed_rows(table)]
    wiring_of(database).writer.invalidate(changed)
