"""Entries on a row's History page in the admin, for changes that no admin form made."""

from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model


def record(user_id: Any, row: Model, message: str) -> None:
    LogEntry.objects.log_actions(user_id, [row], CHANGE, message)


def describe_restock(quantity: int, stock: int) -> str:
    verb = "Added {} to" if quantity > 0 else "Withdrew {} from"
    return f"{verb.format(abs(quantity))} the stock, which made it {stock}."
