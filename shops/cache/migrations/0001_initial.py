from typing import Any

from django.db import migrations

from shops.cache.watching import triggers


class CreateChangeTable(migrations.operations.base.Operation):
    """Not RunPython, which a router would keep out of a cached model's second database."""

    reduces_to_sql = False

    def state_forwards(self, app_label: str, state: Any) -> None:
        pass

    def database_forwards(self, app_label: str, schema_editor: Any, *_: Any, **__: Any) -> None:
        triggers.create_table(schema_editor.connection)

    def database_backwards(self, app_label: str, schema_editor: Any, *_: Any, **__: Any) -> None:
        triggers.drop_table(schema_editor.connection)

    def describe(self) -> str:
        return "Create the change table"


class Migration(migrations.Migration):
    initial = True
    operations = (CreateChangeTable(),)
