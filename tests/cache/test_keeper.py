from shops.cache.errors import RedisDown
from tests.cache.support import PATIENCE_S, rename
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
