"""Which tables are watched: those of SHOP_CACHE["WATCH"] and of each ModelCache."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import router
from django.db.models import Model

from ..conf import config

MAX_KEY_COLUMNS = 40

_declared: set[type[Model]] = set()


def watch(models: Iterable[type[Model]]) -> None:
    _declared.update(models)
    forget()


def forget() -> None:
    watched_models.cache_clear()
    tables_written_through.cache_clear()


def table_name(model: type[Model]) -> str:
    """As the catalog knows it: without a schema or quotes, and in lower case."""
    return model._meta.db_table.rpartition('"."')[2].strip('"').lower()


@cache
def watched_models() -> dict[str, type[Model]]:
    """By table name."""
    models = list(_declared)
    for label in config().watch:
        for model in _named(label):
            models += [model, *(through(field) for field in model._meta.many_to_many)]
    for model in models:  # It grows as it is read.
        more = [model._meta.concrete_model, *model._meta.get_parent_list()]
        # A generic relation asks for its content type.
        more += [field.related_model for field in model._meta.fields if is_content_type(field)]
        models += [each for each in more if each and each not in models]
    return {table_name(model): model for model in models if not model._meta.proxy}


def through(many_to_many: Any) -> type[Model]:
    return many_to_many.remote_field.through


def is_content_type(field: Any) -> bool:
    return bool(field.is_relation) and field.related_model._meta.label == "contenttypes.ContentType"


def databases() -> list[str]:
    """The aliases of those that hold a watched table."""
    return sorted({router.db_for_write(model) for model in watched_models().values()})


def key_columns(model: type[Model]) -> list[str]:
    """The columns by which rows are looked up, the most selective first."""
    meta: Any = model._meta
    groups = [*meta.unique_together, *(index.fields for index in meta.indexes)]
    groups += [getattr(constraint, "fields", ()) for constraint in meta.constraints]
    indexed = {name.lstrip("-") for group in groups for name in group}
    fields = [
        field
        for field in meta.local_concrete_fields
        if field.unique or field.is_relation or field.db_index or field.name in indexed
    ]
    fields.sort(key=lambda field: (not field.primary_key, not field.unique, not field.is_relation))
    fields.sort(key=is_content_type)  # Many rows share each.
    return [field.column.lower() for field in fields][:MAX_KEY_COLUMNS]


@cache
def tables_written_through() -> dict[str, set[str]]:
    """For each table that matters, the watched tables that a write to it can change."""
    reach: dict[str, set[str]] = {}
    for name, watched in watched_models().items():
        models = [watched]
        for model in models:  # It grows by the tables from which the database itself cascades.
            reach.setdefault(table_name(model), set()).add(name)
            for field in model._meta.concrete_fields:
                on_delete = getattr(field.remote_field, "on_delete", None)
                if hasattr(on_delete, "operation") and field.related_model not in models:
                    models.append(field.related_model)  # type: ignore[arg-type]
    return reach


def _named(label: str) -> list[type[Model]]:
    label = label.strip()
    try:
        if "." in label:
            return [apps.get_model(label)]
        return list(apps.get_app_config(label).get_models())
    except (LookupError, ValueError) as error:
        raise ImproperlyConfigured(
            f'SHOP_CACHE["WATCH"] has {label!r}, which is not an app\'s label or "app.Model". '
            f"{error}"
        ) from None
