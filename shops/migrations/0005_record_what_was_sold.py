from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery

BATCH = 5000


def record(apps: Any, schema_editor: Any) -> None:
    """Copy each offer's title and shop to its orders, in batches, so that selling goes on."""
    orders = apps.get_model("shops", "Order").objects.using(schema_editor.connection.alias)
    offer = apps.get_model("shops", "Offer").objects.filter(pk=OuterRef("offer"))
    batch = orders.filter(shop=None).values("pk")[:BATCH]
    while orders.filter(pk__in=batch).update(
        title=Subquery(offer.values("title")), shop=Subquery(offer.values("shop"))
    ):
        pass


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("shops", "0004_payment_and_receipts")]
    operations = [migrations.RunPython(record, migrations.RunPython.noop)]
