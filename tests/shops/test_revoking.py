"""A changed password revokes the token. These commit, so that the cache answers."""

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal, emit_pre_migrate_signal
from django.db import connection, migrations, models, transaction
from django.db.migrations.loader import MigrationLoader
from rest_framework.authtoken.models import Token

from shops import accounts
from tests.shops.api.test_accounts import PASSWORD, log_in_to_the_admin, post, works
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks

pytestmark = pytest.mark.django_db(transaction=True)
only_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite")

OUTDATED = make_password(PASSWORD, salt="short")


@pytest.fixture
def ann():
    return User.objects.create(username="Ann", password=OUTDATED, is_staff=True)


@pytest.fixture
def token(ann):
    token = accounts.token_for(ann)
    assert works(token)
    return token


def run(sql, *params):
    with connection.cursor() as cursor:
        cursor.execute(sql, params)


def insert_again(user, conflict="REPLACE"):
    columns = [field.column for field in User._meta.fields]
    values = ", ".join("%s" if name == "password" else name for name in columns)
    into = f"INSERT OR {conflict} INTO auth_user ({', '.join(columns)})"
    run(f"{into} SELECT {values} FROM auth_user WHERE id = %s", user.password, user.pk)


WRITES = {
    "save": User.save,
    "save one field": lambda user: user.save(update_fields=["password"]),
    "update": lambda user: User.objects.filter(pk=user.pk).update(password=user.password),
    "bulk_update": lambda user: User.objects.bulk_update([user], ["password"]),
    "upsert": lambda user: User.objects.bulk_create(
        [user], update_conflicts=True, update_fields=["password"], unique_fields=["id"]
    ),
    "SQL": lambda user: run(
        "UPDATE auth_user SET password = %s WHERE id = %s", user.password, user.pk
    ),
} | ({"replace": insert_again} if connection.vendor == "sqlite" else {})


@pytest.mark.parametrize("how", WRITES)
def test_only_a_changed_password_revokes_and_only_its_users_token(ann, token, how):
    bobs = accounts.token_for(User.objects.create(username="Bob"))
    WRITES[how](ann)
    assert works(token)
    ann.password = make_password("another one")
    WRITES[how](ann)
    assert (works(token), works(bobs)) == (False, True)
    assert works(post("login", password="another one").json()["token"])


def test_a_user_who_is_deleted_and_inserted_again_has_no_token(ann, token):
    with transaction.atomic():
        run("DELETE FROM auth_user")
        User.objects.create(pk=ann.pk, username="Ann", password="!")
    assert not works(token)


@pytest.mark.parametrize("labels", [["auth.User", "authtoken"], ["authtoken", "auth.User"]])
def test_loading_a_dump_over_another_password_brings_its_token_back(token, tmp_path, labels):
    call_command("dumpdata", *labels, output=tmp_path / "dump.json")
    User.objects.update(password="!")
    call_command("loaddata", tmp_path / "dump.json")
    assert works(token)


@pytest.mark.parametrize("labels", [["auth.User", "authtoken"], ["authtoken", "auth.User"]])
def test_loading_a_later_password_revokes_a_loaded_token(token, tmp_path, labels):
    call_command("dumpdata", *labels, output=tmp_path / "earlier.json")
    User.objects.update(password="!")
    call_command("dumpdata", *labels, output=tmp_path / "later.json")
    call_command("loaddata", tmp_path / "earlier.json", tmp_path / "later.json")
    assert not works(token)


def test_a_change_that_is_rolled_back_keeps_the_token(token):
    with transaction.atomic():
        User.objects.update(password="!")
        transaction.set_rollback(True)
    assert works(token)


@only_sqlite
def test_an_insert_that_is_ignored_keeps_the_token(ann, token):
    ann.password = "!"
    insert_again(ann, "IGNORE")
    assert works(token)


@pytest.mark.parametrize("log_in", [log_in_to_the_admin, lambda text: post("login", "Ann", text)])
@pytest.mark.parametrize("preferred", [[], ["django.contrib.auth.hashers.ScryptPasswordHasher"]])
def test_a_login_that_renews_the_hash_keeps_the_token(token, settings, log_in, preferred):
    settings.PASSWORD_HASHERS = [*preferred, *settings.PASSWORD_HASHERS]
    log_in("wrong")
    assert User.objects.get().password == OUTDATED
    log_in(PASSWORD)
    assert User.objects.get().password != OUTDATED
    assert User.objects.get().check_password(PASSWORD)
    assert works(token)
    assert Token.objects.get().created == token.created


def test_renewing_the_hash_does_not_undo_a_new_password(token, monkeypatch):
    def overtaken(password):
        User.objects.update(password=make_password("another one"))
        return make_password(password)

    monkeypatch.setattr(accounts, "make_password", overtaken)
    assert post("login").status_code == 400
    assert User.objects.get().check_password("another one")
    assert not works(token)


def test_a_login_overtaken_by_a_new_password_gets_no_token(ann):
    User.objects.update(password=make_password("another one"))
    assert accounts.token_for(ann) is None


@needs_row_locks
def test_a_new_password_that_waits_for_a_login_revokes_its_token(ann):
    with committed_once_awaited():
        token = accounts.token_for(ann)
        change = in_thread(User.objects.update, password="!")
    change.result()
    assert not works(token)


@needs_row_locks
def test_a_logout_that_waits_for_a_renewed_hash_revokes_the_token(token):
    with committed_once_awaited():
        accounts.RehashKeepingTheToken().authenticate(None, "Ann", PASSWORD)
        logout = in_thread(Token.objects.filter(pk=token.pk).delete)
    logout.result()
    assert not works(token)


@pytest.mark.parametrize(("model", "name"), [(User, "password"), (Token, "key")])
def test_either_table_can_still_be_migrated(token, model, name):
    longer = models.CharField(max_length=200, primary_key=name == "key")
    migration = migrations.Migration("longer", model._meta.app_label)
    migration.operations = [migrations.AlterField(model.__name__, name, longer)]

    for step in [migration.apply, migration.unapply]:
        emit_pre_migrate_signal(0, False, connection.alias, plan=[(migration, False)])
        with connection.schema_editor() as editor:
            step(MigrationLoader(connection).project_state(), editor)
        emit_post_migrate_signal(0, False, connection.alias, plan=[(migration, False)])

    assert works(token)
    User.objects.update(password="!")
    assert not works(token)
