"""The production server: granian, with a pool of threads in each worker process."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from django.conf import settings
from django.core.cache import close_caches
from django.core.handlers.base import reset_urlconf
from django.core.servers.basehttp import get_internal_wsgi_application
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, reset_queries
from django.urls import get_resolver
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server
from granian.wsgi import impl as granian_wsgi

from shopsite.admission import AdmittingApp
from shopsite.database import THREADS_PER_WORKER
from shopsite.log import QuotedPath

MAX_QUEUED_REQUESTS = 4096
STOP_TIMEOUT_S = 12  # Longer than any wait in a request.


def claim_address(host: str, port: int) -> str:
    """The IP address of `host`, or OSError if `port` cannot be had there.

    granian binds with SO_REUSEPORT, and would silently share a port with another copy of itself.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as probe:
        return probe.getsockname()[0]


def serve(
    address: str, port: int, workers: int, on_ready: Callable[[], None], *, access_log: bool = False
) -> None:
    """Serve until SIGINT or SIGTERM."""

    def report_ready() -> None:
        while True:
            with suppress(OSError), socket.create_connection((address, port)):
                return on_ready()
            time.sleep(0.05)

    threading.Thread(target=report_ready, daemon=True).start()
    server = Server(
        "shopsite",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=THREADS_PER_WORKER,
        backlog=MAX_QUEUED_REQUESTS,
        backpressure=MAX_QUEUED_REQUESTS,
        respawn_failed_workers=True,
        workers_kill_timeout=STOP_TIMEOUT_S,
        log_level=LogLevels.error,
        log_access=access_log,
    )
    with tempfile.TemporaryDirectory(prefix="shopsite-metrics-") as directory:
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", directory)  # The workers inherit it.
        server.serve(target_loader=_start_worker, wrap_loader=False)


def _start_worker() -> Callable[..., object]:
    # Ctrl-C reaches us just as the parent's SIGTERM does. The kernel may then hand both to a
    # thread other than the main one, which sleeps on until it is killed.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    application = get_internal_wsgi_application()
    # Import the views and the cache's SQL parser now, and not while the first requests wait.
    get_resolver().check()
    import_module("sqlglot")
    granian_wsgi.ThreadingWSGIApp = AdmittingApp  # type: ignore[misc]
    logging.getLogger("granian.access").addFilter(QuotedPath())
    # These cost a tenth of a hit, and have nothing to do on long-lived threads: connections are
    # also checked when a request ends, Redis's are pooled, each request sets its own URLconf,
    # and only DEBUG records queries.
    request_started.disconnect(close_old_connections)
    request_finished.disconnect(close_caches)
    request_finished.disconnect(reset_urlconf)
    if not settings.DEBUG:
        request_started.disconnect(reset_queries)
    gc.set_threshold(10_000)  # Fewer collections, each of which stops every thread.
    return application


def _exit_with_parent() -> None:
    """A worker that outlived a killed `serve` would hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
