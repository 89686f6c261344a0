"""Round trips to Redis with less around them than redis-py's client puts there."""

import socket
import struct
from collections.abc import Callable
from typing import Any

from hiredis import pack_command
from redis import ConnectionError, ConnectionPool, ResponseError, TimeoutError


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
        packed = [pack_command(command)]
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
            _leave_time_outs_to_the_kernel(connection._sock)
            return _exchange(connection, packed)
        except ResponseError:
            raise
        except BaseException:
            connection.disconnect()  # A reply may be on its way. It reopens when next used.
            raise
        finally:
            idle.append(connection)

    return send


def _exchange(connection: Any, packed: list[bytes]) -> Any:
    try:
        connection.send_packed_command(packed)
        return connection.read_response()
    except ConnectionError as error:
        if isinstance(error.__context__, BlockingIOError):  # How the kernel reports a time-out.
            raise TimeoutError("Timeout waiting for Redis") from error
        raise


def _leave_time_outs_to_the_kernel(link: socket.socket) -> None:
    """Python's own cost a poll() before each send and receive, and each gives up the GIL."""
    # TLS and gevent do their own waiting, and would then wait for ever.
    if type(link).__module__ == "socket" and (timeout_s := link.gettimeout()):
        timeval = struct.pack("ll", *divmod(int(timeout_s * 1_000_000), 1_000_000))
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeval)
        link.settimeout(None)
