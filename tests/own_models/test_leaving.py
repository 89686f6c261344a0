import shutil

from tests.own_models.project import EXAMPLE

# Migrates, writes to every watched table, and prints what is left of the cache.
SCRIPT = """
from django.core.management import call_command
from django.db import connection
from library.factories import BookFactory
call_command("migrate", *{arguments}, verbosity=0)
BookFactory().tags.create(name="novel")
with connection.cursor() as cursor:
    cursor.execute(
        "SELECT name FROM sqlite_master" if connection.vendor == "sqlite" else
        "SELECT tgname FROM pg_trigger UNION SELECT proname FROM pg_proc "
        "UNION SELECT tablename FROM pg_tables"
    )
    ours = ("shopcache", "shopwatch")
    print("Left:", *(name for name, in cursor.fetchall() if name.startswith(ours)))
"""


def test_undeclaring_a_model_and_migrating_removes_its_triggers(project):
    project.migrate_and_add_a_book()
    copy = shutil.copytree(EXAMPLE / "library", project.directory / "library")
    (copy / "caches.py").unlink()
    (copy / "admin.py").unlink()
    output = project.run("-P", "manage.py", "shell", "-v0", "-c", SCRIPT.format(arguments=[]))
    on_the_change_table = {"shopcache_record_rows", "shopwatch_guard"}  # PostgreSQL's.
    assert set(output.split()) - on_the_change_table == {"Left:", "shopcache_changed_row"}


def test_migrating_to_zero_leaves_nothing_and_reads_stay_right(project):
    project.migrate_and_add_a_book()
    assert project.shell(SCRIPT.format(arguments=["shopcache", "zero"])).endswith("Left:\n")
    output = project.shell(
        """
        from library.caches import book_cache
        from library.models import Book
        book_cache.get(1)
        Book.objects.update(title="Persuasion")
        print(book_cache.get(1).source, book_cache.get(1).data["title"])
        """
    )
    assert output.endswith("bypass Persuasion\n")
