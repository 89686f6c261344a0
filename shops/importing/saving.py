"""Writes validated rows, a batch at a time. The caller holds the transaction."""

from collections import defaultdict
from typing import Any

from shops.importing.inserting import insert
from shops.models import Category, Shop
from shops.text import name_key, tidy

Data = dict[str, Any]


class Saver:
    """Adds new shops and updates those that differ. On a dry run it only counts them."""

    def __init__(self, *, dry_run: bool) -> None:
        self.dry_run = dry_run
        self.added = self.updated = self.unchanged = self.without_id = 0
        self._by_name = dict(Category.objects.order_by("-name").values_list("name", "pk"))
        self._by_key = {name_key(name): pk for name, pk in self._by_name.items()}

    def save(self, rows: list[Data]) -> None:
        for row in rows:
            if "category" in row:
                row["category_id"] = self._category_id(row.pop("category"))
        ids = [row["external_id"] for row in rows if row.get("external_id")]
        given = {"external_id"}.union(*rows)
        stored = Shop.objects.filter(external_id__in=ids).values(*given)
        known = {shop["external_id"]: shop for shop in stored}

        new: list[Data] = []
        changed: dict[tuple[str, ...], list[Data]] = defaultdict(list)  # By the fields they give.
        for row in rows:
            if not (shop := known.get(row.get("external_id"))):
                new.append(row)
            elif row.items() <= shop.items():
                self.unchanged += 1
            else:
                changed[tuple(row)].append(row)
                self.updated += 1
        self.added += len(new)
        self.without_id += len(rows) - len(ids)

        if not self.dry_run:
            insert(new)
            for fields, group in changed.items():
                insert(group, update_fields=[*fields, "updated_at"])

    def _category_id(self, name: str | None) -> int | None:
        """As Category.objects.named_or_new(), without reading every category for each name."""
        if not name:
            return None
        if name not in self._by_name:
            key = name_key(name)
            if key not in self._by_key:
                self._by_key[key] = (
                    -1 if self.dry_run else Category.objects.create(name=tidy(name)).pk
                )
            self._by_name[name] = self._by_key[key]
        return self._by_name[name]
