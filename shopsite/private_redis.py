"""The Redis that the site runs for itself when REDIS_URL is not set.

It listens on a Unix socket that only this user can open, at a path that follows from the data
directory, so every command finds it. It saves nothing: it holds only what can be rebuilt.
"""

import fcntl
import hashlib
import logging
import os
import re
import shutil
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import redis
from django.conf import settings

from shopsite.environment import SetupError, data_file

logger = logging.getLogger(__name__)

OLDEST_VERSION = 7
MAX_SOCKET_PATH_BYTES = 100  # macOS allows 103, Linux 107.
START_TIMEOUT_S = 10
WATCH_INTERVAL_S = 0.5


def url() -> str:
    return f"unix://{quote(str(socket_path()))}"


def socket_path() -> Path:
    path = data_file("redis.sock")
    if len(bytes(path)) <= MAX_SOCKET_PATH_BYTES:
        return path
    # Not TMPDIR, which may differ from one shell to the next.
    directory = Path(f"/tmp/shopsite-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    found = directory.lstat()
    if found.st_uid != os.getuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise SetupError(f"{directory} is not private to this user. Remove it, or set REDIS_URL.")
    return directory / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.sock"


def find_program() -> str:
    """The first server that is new enough, on PATH or where `make setup` puts one."""
    for directory in [*os.get_exec_path(), os.path.join(sys.prefix, "bin")]:
        for name in ("redis-server", "valkey-server"):
            if program := shutil.which(name, path=directory):
                banner = subprocess.run([program, "--version"], capture_output=True, text=True)
                version = re.search(r" v=(\d+)", banner.stdout)
                if version and int(version[1]) >= OLDEST_VERSION:
                    return program
    raise SetupError(
        f"Redis {OLDEST_VERSION} or later was not found: run `apt install redis-server`, "
        "`brew install redis` or `conda install -c conda-forge redis-server`, or set REDIS_URL."
    )


@contextmanager
def kept_running() -> Iterator[None]:
    """Keep the private Redis up for the length of the block, if the settings use it."""
    if settings.CACHES["default"].get("LOCATION") != getattr(settings, "PRIVATE_REDIS_URL", ""):
        yield
        return
    with data_file("redis.lock").open("w") as lock:
        keeper = Keeper(find_program(), lock)
        try:
            keeper.ensure_running()
            threading.Thread(target=keeper.watch, name="private-redis", daemon=True).start()
            yield
        finally:
            keeper.stop()


class Keeper:
    """Of the servers on one data directory, the one that holds the file lock runs the Redis.

    The others share it, and one of them takes over when the holder exits.
    """

    def __init__(self, program: str, lock: IO[str]) -> None:
        self.program = program
        self.lock = lock
        self.client = redis.Redis.from_url(url(), socket_timeout=1)
        self.process: subprocess.Popen[bytes] | None = None
        self.stopping = threading.Event()
        self.busy = threading.Lock()

    def watch(self) -> None:
        while not self.stopping.wait(WATCH_INTERVAL_S):
            try:
                self.ensure_running()
            except SetupError as error:
                logger.error("%s", error)
                self.stopping.wait(START_TIMEOUT_S)

    def ensure_running(self) -> None:
        with self.busy:
            if not self.stopping.is_set() and not self._is_running() and self._take_lock():
                self._start()

    def stop(self) -> None:
        self.stopping.set()
        with self.busy:
            if self.process:
                self.process.kill()  # It has nothing to save.
                self.process.wait()
                socket_path().unlink(missing_ok=True)

    def _is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def _take_lock(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _start(self) -> None:
        with suppress(redis.RedisError):
            self.client.shutdown(nosave=True)  # One left behind by a server that was killed.
        log = data_file("redis.log")
        options = {
            "port": "0",
            "unixsocket": str(socket_path()),
            "unixsocketperm": "600",
            "save": "",
            "maxmemory": "256mb",
            "maxmemory-policy": "allkeys-lru",
        }
        arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [self.program, *arguments], cwd=log.parent, stdout=output, stderr=output
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while self._is_running() and time.monotonic() < deadline:
            with suppress(redis.RedisError):
                self.client.ping()
                return
            time.sleep(0.01)
        raise SetupError(f"The private Redis did not start. See {log}.")
