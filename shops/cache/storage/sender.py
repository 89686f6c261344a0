"""Round trips to Redis with less around them than redis-py's client puts there."""

import os
from collections.abc import Callable
from ssl import SSLSocket
from typing import Any

from hiredis import pack_command
from redis import ConnectionError, ConnectionPool, ResponseError


def sender(client: Any) -> Callable[..., Any]:
    """A function that sends one command, which must be safe to repeat, and returns its reply.

    A turn through redis-py's pool costs as much as the round trip, so we keep connections
    ourselves, except under Sentinel and Cluster, whose clients have to choose the server.
    """
    pool: Any = getattr(client, "connection_pool", None)
    if type(pool) is not ConnectionPool:
        return client.execute_command
    idle: list[Any] = []

    def send(*command: Any) -> Any:
        packed = pack_command(command)
        try:
            connection = idle.pop()
        except IndexError:
            connection = pool.connection_class(**pool.connection_kwargs)
        try:
            if connection.is_connected:
                try:
                    return _exchange(connection, packed)
                except ConnectionError:  # Redis may have closed it while it lay idle.
                    connection.disconnect()
            connection.connect()
            return _exchange(connection, packed)
        except ResponseError:
            raise
        except BaseException:
            connection.disconnect()  # A reply may be on its way. It reopens when next used.
            raise
        finally:
            idle.append(connection)

    return send


def _exchange(connection: Any, packed: bytes) -> Any:
    link = connection._sock
    try:
        # The socket's own send polls first, for its time-out: one more wait for the GIL.
        written = 0 if isinstance(link, SSLSocket) else os.write(link.fileno(), packed)
    except OSError:  # redis-py now meets the same, and knows whether to wait or to raise.
        written = 0
    if written < len(packed):
        connection.send_packed_command([packed[written:]])
    return connection.read_response()
