"""The connections that the cache keeps for itself."""

import signal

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
        first_connection = send("CLIENT", "ID")

        with pytest.raises(TimeoutError):
            send("BLPOP", "never pushed", 5)

        assert send("CLIENT", "ID") == first_connection + 1


def test_a_connection_that_redis_closed_is_replaced(redis):
    send = sender(redis)
    redis.client_kill_filter(_id=send("CLIENT", "ID"))

    assert send("ECHO", "again") == b"again"


def test_signals_do_not_put_off_the_time_out(redis_server):
    send = sender(Redis.from_url(redis_server.url, socket_timeout=0.3, protocol=2))
    usual = signal.signal(signal.SIGALRM, lambda *_: None)  # As a sampling profiler does.
    timer = signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        with pytest.raises(TimeoutError):
            send("BLPOP", "never pushed", 5)
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, usual)


def test_a_command_larger_than_the_sockets_buffer_arrives_whole(redis_server):
    send = sender(Redis.from_url(redis_server.url, socket_timeout=30, protocol=2))
    large = bytes(range(256)) * 100_000

    assert send("ECHO", large) == large
