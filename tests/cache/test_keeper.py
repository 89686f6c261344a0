from shops.cache import deferred_invalidation
from shops.cache.errors import RedisDown
from tests.cache.support import PATIENCE_S, postgresql_only, rename, sql
from tests.servers import wait_until


def test_a_writer_behind_a_drain_that_timed_out_does_not_wait_for_its_own(
    shop, no_timer, runtime, spawn, pause
):
    first_drain = pause(runtime.store, "invalidate", before=True)
    spawn(rename, shop, "first")
    first_drain.reached()
    second_write = spawn(rename, shop, "second")

    def gave_up():
        runtime.store.outage.begin(RedisDown("Timed out."))
        return second_write.done()

    wait_until(gave_up, PATIENCE_S / 3)
    assert second_write.exception() is None


def test_a_write_whose_mutex_timed_out_does_not_wait_for_its_drain(
    shop, no_timer, runtime, spawn, pause, caplog
):
    pause(runtime.store, "invalidate", before=True)

    def write():
        with deferred_invalidation():
            runtime.store.outage.begin(RedisDown("Timed out."))
            rename(shop, "new")

    spawn(write).result(PATIENCE_S)
    assert "A drain failed" not in caplog.text  # As it would, having been waited for in vain.


@postgresql_only
def test_caching_resumes_after_a_drain_met_a_read_only_session(shop, other, outsider, idle):
    """As on a primary that was demoted, whose address now leads to the new one."""
    other.runtime.keeper._drainer.submit(lambda: sql("SET default_transaction_read_only = on"))
    outsider().execute("UPDATE shops_shop SET name = 'new'")
    assert other.get(shop.pk).source == "bypass"

    idle()

    assert other.get(shop.pk).source == "rebuilt"
