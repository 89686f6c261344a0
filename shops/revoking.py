"""The triggers that revoke a user's token when their password changes, whoever changes it.

Deleting the user revokes it too, or a user who is inserted with the same id would inherit it.
"""

from typing import Any

from django.db import connections
from django.db.migrations.recorder import MigrationRecorder

MIGRATION = ("shops", "0006_revoke_tokens")

# The function compares the passwords, since a trigger that named the column would stop any
# migration from altering it. It runs as its owner, so a writer needs no right to the tokens.
POSTGRESQL = """
CREATE FUNCTION shops_revoke_token() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_OP = 'DELETE' OR new.password <> old.password THEN
    EXECUTE format('DELETE FROM %I.authtoken_token WHERE user_id = $1', TG_TABLE_SCHEMA)
    USING old.id;
  END IF;
  RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION shops_revoke_token FROM PUBLIC;
CREATE TRIGGER shops_revoke_token AFTER UPDATE OR DELETE ON auth_user
FOR EACH ROW EXECUTE FUNCTION shops_revoke_token()
"""
SQLITE = {
    "shops_revoke_token": """
        AFTER UPDATE ON auth_user WHEN new.password <> old.password
        BEGIN DELETE FROM authtoken_token WHERE user_id = old.id; END""",
    "shops_delete_token": """
        AFTER DELETE ON auth_user
        BEGIN DELETE FROM authtoken_token WHERE user_id = old.id; END""",
    # INSERT OR REPLACE fires no trigger for an update, but its REPLACE overrides this IGNORE.
    # So the token gives way to one that nobody holds, and any other INSERT leaves it alone.
    "shops_replace_token": """
        BEFORE INSERT ON auth_user BEGIN
          INSERT OR IGNORE INTO authtoken_token (key, user_id, created)
          SELECT lower(hex(randomblob(20))), id, datetime('now')
          FROM auth_user JOIN authtoken_token ON user_id = id
          WHERE id = new.id AND password <> new.password;
        END""",
}


def add_triggers(connection: Any) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(POSTGRESQL)
        else:
            for name, definition in SQLITE.items():
                cursor.execute(f"CREATE TRIGGER IF NOT EXISTS {name} {definition}")


def drop_triggers(connection: Any) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP FUNCTION shops_revoke_token CASCADE")
        else:
            for name in SQLITE:
                cursor.execute(f"DROP TRIGGER IF EXISTS {name}")


def before_migrate(using: str, plan: Any, **_: object) -> None:
    """SQLite alters a table by rebuilding it, which fails if another table's trigger names it."""
    connection = connections[using]
    if connection.vendor == "sqlite" and any(step.app_label == "authtoken" for step, _ in plan):
        drop_triggers(connection)


def after_migrate(using: str, **_: object) -> None:
    """Puts back what `before_migrate` dropped, or what SQLite lost in rebuilding the users."""
    connection = connections[using]
    applied = MigrationRecorder(connection).applied_migrations
    if connection.vendor == "sqlite" and MIGRATION in applied():
        add_triggers(connection)
