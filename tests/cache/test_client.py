"""The connections that the cache keeps for itself."""

import pytest
from redis.connection import Connection

from shops.cache.client import sender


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
