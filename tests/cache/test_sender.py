"""The connections that the cache keeps for itself."""

import pytest
from redis import Redis, TimeoutError
from redis.connection import Connection

from shops.cache.storage.sender import sender
from tests.servers import RedisServer
from tests.topologies import Certificate, SecureRedis


def test_the_reply_to_an_interrupted_command_is_not_taken_for_the_next(redis, monkeypatch):
    def interrupt(_connection):
        raise KeyboardInterrupt  # Or a task's time limit, or any other signal's handler.

    send = sender(redis)
    send("PING")
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "read_response", interrupt)
        with pytest.raises(KeyboardInterrupt):
            send("ECHO", "first")

    assert send("ECHO", "second") == b"second"


@pytest.mark.own_servers
@pytest.mark.parametrize("tls", [False, True])
def test_a_command_that_gets_no_answer_times_out_and_is_not_sent_again(tls, tmp_path):
    with SecureRedis(certificate=Certificate(tmp_path)) if tls else RedisServer() as server:
        send = sender(Redis.from_url(server.url, socket_timeout=0.5, protocol=2))
        send("PING")

        with pytest.raises(TimeoutError):
            send("BLPOP", "never pushed", 5)

        assert b"cmdstat_blpop:calls=1," in send("INFO", "commandstats")


def test_a_connection_that_redis_closed_is_replaced(redis):
    send = sender(redis)
    redis.client_kill_filter(_id=send("CLIENT", "ID"))

    assert send("ECHO", "again") == b"again"
