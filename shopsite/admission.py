"""Keeps the server's own threads for cached reads. Every other request waits its turn in a lane."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from time import monotonic
from typing import Any

from django.db import connection
from granian.wsgi.impl import ThreadingWSGIApp

from shops.batches import while_waiting
from shopsite.database import POOL_SIZE, THREADS_PER_WORKER
from shopsite.lanes import Job, Lane, LanePool

TICKET = "shopsite.ticket"  # Its key in the request's META.

THREADS = POOL_SIZE - 1  # So that a cached read that misses finds a connection.
LANE_WIDTH = THREADS - 1  # So that one stuck lane does not stop the others.
WIDTHS = {
    "orders": LANE_WIDTH,
    "other writes": LANE_WIDTH,
    "likely hits": LANE_WIDTH,
    "new rows": LANE_WIDTH,
    "other reads": LANE_WIDTH,
    "large bodies": 1,  # These are received during their turn.
}
# These reads may miss and be slow, so they join their lane once they have so many of the server's
# own threads. That leaves one for rows that were hits.
SERVER_THREADS = {"likely hits": THREADS_PER_WORKER // 2, "new rows": THREADS_PER_WORKER // 2 - 1}
SMALL_BODY_BYTES = 64 * 1024  # Up to this, a body is received before its request takes a turn.
UPLOAD_THREADS = 256
HITS_REMEMBERED = 50_000
QUIET_S = 300  # Between two warnings of refusals.

_FILE_OR_PROBE = re.compile(r"/static/|/(healthz|metrics)/?\Z")
_ROW = re.compile(r"/api/(shops|offers)/[^/]+/\Z")  # Quick even when it misses, but for a lock.
_ORDER = re.compile(r"/api/offers/[^/]+/orders/\Z")

logger = logging.getLogger(__name__)

Environ = dict[str, Any]


@dataclass
class Ticket:
    """What passes between admission and `shopsite.middleware.honour_ticket`."""

    arrived: float = field(default_factory=monotonic)
    is_refused: bool = False
    was_hit: bool = False


class AdmittingApp(ThreadingWSGIApp):
    """Takes the place of granian's bridge to WSGI, which answers on the thread that calls it.

    Inside WSGI a request cannot wait without a thread, and with a thread for each buyer of a sale
    every hit would cost two thirds more.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lanes = {name: Lane(width) for name, width in WIDTHS.items()}
        self._pool = LanePool(THREADS, list(self._lanes.values()))
        self._uploads = Lane(UPLOAD_THREADS)
        self._upload_pool = LanePool(UPLOAD_THREADS, [self._uploads])
        self._room = {name: threading.Semaphore(count) for name, count in SERVER_THREADS.items()}
        # Hashes of URLs: those whose last answer was a hit, and those of rows that have had one.
        self._hits: set[int] = set()
        self._row_hits: set[int] = set()
        self._quiet_until = 0.0

    def on_request(self, link: Any, environ: Environ) -> None:
        self._admit(super().on_request, link, environ)

    def on_request_wlog(self, link: Any, environ: Environ) -> None:
        """The same, with the access log."""
        self._admit(super().on_request_wlog, link, environ)

    def _admit(self, answer: Callable[[Any, Environ], None], link: Any, environ: Environ) -> None:
        path, length = environ["PATH_INFO"], int(environ.get("CONTENT_LENGTH") or 0)
        is_read = not length and environ["REQUEST_METHOD"] in ("GET", "HEAD")
        url = hash((path, environ["QUERY_STRING"]))
        if is_read and (url in self._row_hits or _FILE_OR_PROBE.match(path)):
            return answer(link, environ)
        ticket = environ[TICKET] = Ticket()
        run = partial(answer, link, environ)

        def refuse() -> None:
            ticket.is_refused = True
            if monotonic() >= self._quiet_until:
                self._quiet_until = monotonic() + QUIET_S
                logger.warning("Answering 503 to requests that get no turn, such as %r.", path)
            run()

        job, lane = Job(run, refuse), self._lanes["other writes"]
        if _ORDER.match(path) and not is_read and length <= SMALL_BODY_BYTES:
            job, lane = Job(partial(self._buy, run), refuse), self._lanes["orders"]
        if is_read:
            self._admit_read(job, ticket, url, is_row=_is_for_rows(environ))
        elif length > SMALL_BODY_BYTES:
            self._pool.submit(self._lanes["large bodies"], job)
        elif length:
            receive = partial(self._receive, environ, length, lane, job)
            self._upload_pool.submit(self._uploads, Job(receive, refuse))
        else:
            self._pool.submit(lane, job)

    def _buy(self, run: Callable[[], None]) -> None:
        # Without a pool, each further thread would keep a connection of its own.
        if not getattr(connection, "pool", None):
            return run()
        token = while_waiting.set(self._make_room_for_another_buyer)
        try:
            run()
        finally:
            while_waiting.reset(token)

    @contextmanager
    def _make_room_for_another_buyer(self) -> Iterator[None]:
        """A buyer in another's batch needs no connection, so a batch may outgrow its lane."""
        connection.close()
        with self._pool.step_aside(self._lanes["orders"]):
            yield

    def _admit_read(self, job: Job, ticket: Ticket, url: int, *, is_row: bool) -> None:
        hits = self._row_hits if is_row else self._hits

        def run_and_remember() -> None:
            job.run()
            if len(hits) >= HITS_REMEMBERED:
                hits.clear()
            (hits.add if ticket.was_hit else hits.discard)(url)

        lane = "new rows" if is_row else "likely hits" if url in hits else "other reads"
        if (room := self._room.get(lane)) and room.acquire(blocking=False):
            try:
                run_and_remember()
            finally:
                room.release()
        else:
            self._pool.submit(self._lanes[lane], Job(run_and_remember, job.refuse))

    def _receive(self, environ: Environ, length: int, lane: Lane, job: Job) -> None:
        body = b""
        with suppress(OSError, RuntimeError):  # The caller hung up.
            body = environ["wsgi.input"].read()
        environ["wsgi.input"] = BytesIO(body)
        if len(body) == length:
            self._pool.submit(lane, Job(job.run, job.refuse))
        else:
            environ[TICKET].is_refused = True  # Half a form must not be taken for the whole.
            job.run()


def _is_for_rows(environ: Environ) -> bool:
    path, query = environ["PATH_INFO"], environ["QUERY_STRING"]
    return bool(_ROW.match(path)) or (path == "/api/shops/" and query.startswith("ids="))
