"""Throwaway real servers on loopback, for the tests and the benchmarks.

with RedisServer() as redis, PostgresServer() as postgres:
    with Site(DATABASE_URL=postgres.url, REDIS_URL=redis.url) as site:
        site.request("/api/shops/1/").json()
        redis.freeze()
        site.manage("warm_cache", check=False).returncode
"""

import glob
import http.client
import json
import os
import queue
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg
import redis

ROOT = Path(__file__).resolve().parent.parent
MANAGE = (sys.executable, ROOT / "manage.py")
HOST = "127.0.0.1"
SITE_VARIABLES = [
    "ALLOWED_HOSTS",
    "CORS_ORIGINS",
    "CSRF_TRUSTED_ORIGINS",
    "DATABASE_URL",
    "DJANGO_SETTINGS_MODULE",
    "METRICS_TOKEN",
    "PROMETHEUS_MULTIPROC_DIR",
    "REDIS_URL",
    "SECRET_KEY",
    "SHOPSITE_DATA_DIR",
    "SHOPSITE_DEBUG",
    "SHOPSITE_HTTPS",
    "SHOPSITE_PROXIES",
    "SHOPSITE_SIGNUP",
    "TIME_ZONE",
]


class MissingProgram(Exception):
    """Skips the test that raises it, except in CI."""


def find_program(name):
    """The path of a program on PATH, or where Debian or `make setup` puts it."""
    postgres = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    folders = [*os.get_exec_path(), "/usr/sbin", *postgres, str(Path(sys.prefix, "bin"))]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise MissingProgram(f"{name} is not installed")


def free_port():
    """A port below the kernel's ephemeral range, so no client takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port


def wait_until(condition, timeout_s=30):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still false after {timeout_s} s")
        time.sleep(0.01)
    return result


class Server:
    """A process tree with a port and a directory, both kept across restarts."""

    stop_signal = signal.SIGTERM
    refuses_root = False

    def __init__(self, *args):
        self.args = [str(arg) for arg in args]
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="shopsite-"))
        self.process = None
        self.popen_options = {"cwd": self.directory}
        if self.refuses_root and os.geteuid() == 0:
            shutil.chown(self.directory, "nobody")
            self.popen_options["user"] = "nobody"

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    @property
    def output(self):
        return (self.directory / "output.log").read_text()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with (self.directory / "output.log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.popen_options,
            )
        wait_until(lambda: not self.running or self.is_ready(), timeout_s=60)
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self.output}")
        return self

    def stop(self):
        if self.running:
            self.thaw()
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
            self.kill()

    def kill(self):
        self.freeze()  # So that no process reacts to another's death.
        tree = self._signal_tree(signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, tree)))
        if self.process:
            self.process.wait()

    def freeze(self):
        if self.running:  # It stops first, or it could fork after the tree is listed.
            parent = psutil.Process(self.process.pid)
            parent.suspend()
            wait_until(lambda: parent.status() == psutil.STATUS_STOPPED)
        self._signal_tree(signal.SIGSTOP)

    def thaw(self):
        self._signal_tree(signal.SIGCONT)

    def restart(self):
        self.stop()
        return self.start()

    def processes(self):
        if not self.running:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def _signal_tree(self, number):
        tree = self.processes()
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return tree

    def close(self):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exc_info):
        self.close()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class RedisServer(Server):
    """Restarts empty, or from the snapshot that `client().save()` last wrote."""

    def __init__(self, *args, program="redis-server"):
        self.program = find_program(program)
        super().__init__(*args)
        self.config_file = self.directory / "redis.conf"
        self.config_file.touch()

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}/0"

    def client(self, **options):
        return redis.Redis.from_url(self.url, **options)

    def command(self):
        options = ["--bind", HOST, "--port", str(self.port), "--save", ""]
        return [self.program, self.config_file, *options, *self.args]

    def is_ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except (redis.AuthenticationError, redis.ResponseError):
            return True
        except redis.ConnectionError:
            return False


class PostgresServer(Server):
    """Extra arguments go to `postgres`, as in PostgresServer("-c", "max_connections=20")."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.
    refuses_root = True

    def __init__(self, *args):
        self.initdb = Path(find_program("initdb")).resolve()
        super().__init__(*args)
        subprocess.run(
            [self.initdb, "data", "-Upostgres", "-Atrust", "-EUTF8", "--locale=C.UTF-8", "-N"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.popen_options,
        )

    @property
    def url(self):
        return self.url_of("postgres")

    def url_of(self, database):
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def create_database(self, name):
        with self.connect() as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.url_of(name)

    def command(self):
        options = ["-Ddata", f"-h{HOST}", f"-p{self.port}", "-k", "", "-cfsync=off"]
        return [self.initdb.with_name("postgres"), *options, *self.args]

    def is_ready(self):
        with suppress(psycopg.OperationalError), self.connect():
            return True
        return False


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Site(Server):
    """`manage.py serve ARGS`, with keyword arguments as its environment.

    It inherits none of SITE_VARIABLES: by default it has its own SQLite file and private Redis.
    `Site(**current_servers())` shares the database and Redis of the test that starts it.
    `manage()` works before `start()`, and without it.
    """

    def __init__(self, *args, program=MANAGE, **variables):
        super().__init__(*args)
        self.program = program
        usual = {"SHOPSITE_DATA_DIR": self.directory / "data", "TMPDIR": self.directory}
        self.env = environment(**usual | variables)
        self.popen_options["env"] = self.env

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def command(self):
        return [*self.program, "serve", f"--port={self.port}", *self.args]

    def manage(self, *args, **options):
        return manage(*args, env=self.env, program=self.program, cwd=self.directory, **options)

    def printed(self, label):
        """What `serve --demo` printed for "Username", "Password" or "Token"."""
        return re.search(rf"^{label}: +(\S+)$", self.output, re.MULTILINE)[1]

    def connect(self, timeout_s):
        return http.client.HTTPConnection(HOST, self.port, timeout=timeout_s)

    def request(self, path, method="GET", *, data=None, token=None, headers=(), timeout_s=30):
        headers = dict(headers)
        if token:
            headers["Authorization"] = f"Token {token}"
        if data is not None:
            headers["Content-Type"] = "application/json"
            data = json.dumps(data)
        with closing(self.connect(timeout_s)) as link:
            link.request(method, path, data, headers)
            response = link.getresponse()
            return Response(response.status, response.headers, response.read())

    def is_ready(self):
        with suppress(OSError, http.client.HTTPException):
            return self.request("/")
        return False


def current_servers():
    """The variables that point a child process at this test run's database and Redis."""
    return {name: os.environ[name] for name in SITE_VARIABLES if name in os.environ}


def environment(**variables):
    """This process's environment, with `variables` as the only ones that the site reads."""
    inherited = {name: value for name, value in os.environ.items() if name not in SITE_VARIABLES}
    return inherited | {name: str(value) for name, value in variables.items()}


def manage(*args, env=None, check=True, program=MANAGE, **options):
    """Run a command to its end; by default against this test run's database and Redis."""
    command = [*program, *map(str, args)]
    result = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    if check and result.returncode:
        raise RuntimeError(f"manage.py {args} failed:\n{result.stdout}{result.stderr}")
    return result


class Proxy:
    """A TCP link to a server that can be cut, black-holed or delayed. Connect to its `url`."""

    def __init__(self, server, *, round_trip_s=0.0):
        self.server = server
        self.round_trip_s = round_trip_s
        self.port = free_port()
        self._flowing = threading.Event()
        self._listener = None
        self._sockets = set()

    @property
    def url(self):
        return self.server.url.replace(f":{self.server.port}", f":{self.port}")

    def cut(self):
        """Drop every connection and refuse new ones."""
        listener, self._listener = self._listener, None
        self._hang_up(*filter(None, [listener]), *self._sockets)
        self._flowing.set()

    def black_hole(self):
        """Accept connections and bytes, and deliver nothing until `restore()`."""
        self._flowing.clear()

    def restore(self):
        self._flowing.set()
        if not self._listener:
            self._listener = socket.create_server((HOST, self.port), backlog=1024)
            _in_background(self._accept, self._listener)
        return self

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                upstream = socket.socket()
                self._sockets.update([client, upstream])
                if upstream.connect_ex((HOST, self.server.port)) or self._listener is not listener:
                    self._hang_up(client, upstream)
                    continue
                for source, sink in [(client, upstream), (upstream, client)]:
                    in_transit = queue.SimpleQueue()
                    _in_background(self._receive, source, in_transit)
                    _in_background(self._deliver, in_transit, source, sink)

    def _receive(self, source, in_transit):
        with suppress(OSError):
            while data := source.recv(65536):
                in_transit.put((time.monotonic() + self.round_trip_s / 2, data))
        in_transit.put(None)

    def _deliver(self, in_transit, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for due, data in iter(in_transit.get, None):
                time.sleep(max(0, due - time.monotonic()))
                self._flowing.wait()
                sink.sendall(data)
        self._hang_up(source, sink)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # close() alone would not wake a blocked thread.
            each.close()
            self._sockets.discard(each)

    def __enter__(self):
        return self.restore()

    def __exit__(self, *exc_info):
        self.cut()


def _in_background(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()
