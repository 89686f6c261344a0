"""A project's own tests (tests/example/library/tests.py), run in the ways that teams run them."""

import threading

from django.core.management import call_command

from shops.caches import shop_cache
from tests.servers import HOST, free_port, wait_until

PYTEST = ("-m", "pytest", "-q", "--ds=config.settings", "library/tests.py")


def assert_quiet(output):
    assert output.rstrip().splitlines()[-1].startswith("Destroying test database"), output
    assert not any(word in output for word in ("Traceback", "bypassed", "Warning", "down")), output


def test_they_pass_and_neither_read_nor_touch_the_real_entries(project):
    project.migrate_and_add_a_book()
    read = "from library.caches import book_cache as c; e = c.get(1); print(e.source, e.built_at)"
    source, built_at = project.shell(read).split()
    assert source == "rebuilt"
    assert_quiet(project.manage("test", "library", "--shuffle=1"))
    assert project.shell(read).split() == ["redis", built_at]


def test_they_pass_in_parallel(project):
    assert_quiet(project.manage("test", "library", "--parallel=2"))


def test_they_pass_under_pytest(project):
    assert "warning" not in project.run(*PYTEST)


def test_they_pass_under_pytest_without_migrations(project):
    project.run(*PYTEST, "--no-migrations", UNCACHED=1)


def test_they_pass_with_a_local_memory_cache(project):
    project.configure("del CACHES")
    assert "shopcache.W001" in project.manage("test", "library", UNCACHED=1)


def test_they_pass_with_no_redis_running(project):
    nowhere = f"redis://{HOST}:{free_port()}/0"
    assert "Traceback" not in project.manage("test", "library", UNCACHED=1, REDIS_URL=nowhere)


def test_the_flush_after_a_case_ends_the_threads_that_hold_connections(transactional_db, settings):
    settings.SHOP_CACHE = {"IDLE_S": 600}
    call_command("flush", interactive=False)
    before = set(threading.enumerate())
    shop_cache.get(1)
    started = set(threading.enumerate()) - before
    assert "shopcache" in {thread.name for thread in started}
    call_command("flush", interactive=False)
    wait_until(lambda: not any(thread.is_alive() for thread in started))
