"""On PostgreSQL, the function behind `shops.lookups`, and the indexes that serve it."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# What shops.text.fold() does. ICU knows letter case whatever the database's locale. Last, each
# Chinese, Japanese or Korean character gets a space on both sides. That changes no comparison,
# since both texts get it, and it lets a trigram index find a word of one or two characters.
FUNCTION = r"""
CREATE OR REPLACE FUNCTION shops_fold(original text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  folded text;
BEGIN
  IF original !~ '[^ -~]|  ' THEN
    RETURN lower(btrim(original) COLLATE "C");
  END IF;
  folded := regexp_replace(
    normalize(original, NFKD),
    '[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff'
    '\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]', '', 'g');
  IF folded !~ '[^ -~]|  ' THEN  -- It had only accents, and the rest is slow.
    RETURN lower(btrim(folded) COLLATE "C");
  END IF;
  folded := lower(folded COLLATE "und-x-icu");
  folded := translate(folded, '‘’‚‛ʼ′“”„‟øłđħıς', repeat('''', 6) || repeat('"', 4) || 'oldhiσ');
  folded := replace(replace(replace(folded, 'ß', 'ss'), 'æ', 'ae'), 'œ', 'oe');
  folded := btrim(regexp_replace(
    normalize(folded, NFC), '[\t-\r\u001c-\u0020\u0085\u1680\u2028\u2029]+', ' ', 'g'));
  RETURN regexp_replace(folded, '[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]', ' \& ', 'g');
END $$
"""
INDEXES = {
    "shop_by_folded_area": "(shops_fold(area), id)",
    "shop_by_words": "USING gin (shops_fold(name) gin_trgm_ops, shops_fold(area) gin_trgm_ops, "
    "shops_fold(address) gin_trgm_ops)",
}


def add(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    editor.execute(FUNCTION, None)
    for name, definition in INDEXES.items():
        editor.execute(f"DROP INDEX IF EXISTS {name}")  # An interrupted run leaves half of one.
        editor.execute(f"CREATE INDEX CONCURRENTLY {name} ON shops_shop {definition}")
    editor.execute("ANALYZE shops_shop")


def remove(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(f"DROP INDEX IF EXISTS {', '.join(INDEXES)}")
        editor.execute("DROP FUNCTION shops_fold")


class Migration(migrations.Migration):
    atomic = False  # So that shops can be written while the indexes are built.

    dependencies = [("shops", "0002_shop_contact_and_position")]

    operations = [migrations.RunPython(add, remove)]
