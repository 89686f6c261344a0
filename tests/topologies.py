"""Deployments of more than one server, built from tests.servers. Each has a `url` for the site."""

import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

from tests.servers import (
    HOST,
    PostgresServer,
    Proxy,
    RedisServer,
    Server,
    find_program,
    free_port,
    wait_until,
)

DETECT_FAILURE_MS = 1000
SYNC_AT_ONCE = ["--repl-diskless-sync-delay", "0"]


class Certificate:
    """A self-signed certificate for the loopback address."""

    def __init__(self, directory):
        self.path, self.key = Path(directory, "tls.crt"), Path(directory, "tls.key")
        request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
        names = ["-addext", f"subjectAltName=IP:{HOST}"]
        files = ["-out", self.path, "-keyout", self.key]
        command = [find_program("openssl"), *request.split(), *names, *files]
        subprocess.run(command, check=True, capture_output=True)


class SecureRedis(RedisServer):
    """Speaks only TLS, to clients and to other servers, and wants a password."""

    password = "sesame"

    def __init__(self, *args, certificate):
        super().__init__(*args)
        self.certificate = certificate
        self.query = urlencode({"ssl_ca_certs": certificate.path})

    @property
    def url(self):
        return f"rediss://:{self.password}@{HOST}:{self.port}/0?{self.query}"

    def command(self):
        options = {
            "port": 0,
            "tls-port": self.port,
            "tls-cert-file": self.certificate.path,
            "tls-key-file": self.certificate.key,
            "tls-ca-cert-file": self.certificate.path,
            "tls-auth-clients": "no",
            "tls-replication": "yes",
            "tls-cluster": "yes",
            "requirepass": self.password,
            "masterauth": self.password,
        }
        flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        return [*super().command(), *flags]


class Topology:
    """With `secure=True`, every node has TLS and a password. `args` go to every data node."""

    def __init__(self, *args, secure=False):
        self.args = args
        self.secure = secure
        self.nodes = []

    def build(self):
        raise NotImplementedError

    def __enter__(self):
        with ExitStack() as self._stack:
            if self.secure:
                directory = self._stack.enter_context(tempfile.TemporaryDirectory())
                self._certificate = Certificate(directory)
            self.build()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def _new_server(self, *args):
        if self.secure:
            server = SecureRedis(*args, certificate=self._certificate)
        else:
            server = RedisServer(*args)
        self._stack.callback(server.close)
        self._stack.callback(server.kill)  # A polite stop would wait for replicas.
        return server

    def _add_node(self, *args):
        self.nodes.append(self._new_server(*SYNC_AT_ONCE, *self.args, *args).start())
        return self.nodes[-1]

    def _url(self, kind, servers, path=""):
        hosts = ",".join(f"{HOST}:{server.port}" for server in servers)
        if self.secure:
            return f"rediss+{kind}://:{SecureRedis.password}@{hosts}{path}?{servers[0].query}"
        return f"redis+{kind}://{hosts}{path}"


def _replication(node):
    with node.client() as client:
        return client.info("replication")


def _is_synced(replica):
    return _replication(replica).get("master_link_status") == "up"


class Sentinels(Topology):
    """A primary, a replica and three Sentinels."""

    service = "Shops"

    @property
    def url(self):
        url = self._url("sentinel", self.sentinels, f"/{self.service}/0")
        return f"{url}&sentinel_password={SecureRedis.password}" if self.secure else url

    def build(self):
        primary = self._add_node()
        replica = self._add_node("--replicaof", HOST, primary.port)
        wait_until(lambda: _is_synced(replica))
        self.sentinels = [self._start_sentinel(primary) for _ in range(3)]
        wait_until(lambda: all(map(self._knows_everyone, self.sentinels)))

    def primary(self):
        """The running node that the Sentinels name, or None during a failover."""
        ports = {self._state(each)["port"] for each in self.sentinels if each.running}
        return next((node for node in self.nodes if node.running and ports == {node.port}), None)

    def kill_primary(self):
        """Return once the replica has taken over."""
        self.primary().kill()
        wait_until(self.primary, timeout_s=60)

    def hand_over(self):
        """A planned failover. The old primary takes writes for some seconds after it returns."""
        old = self.primary()
        with self.sentinels[0].client() as client:
            client.sentinel_failover(self.service)
        wait_until(lambda: self.primary() not in (None, old), timeout_s=60)

    def _start_sentinel(self, primary):
        sentinel = self._new_server()
        lines = [
            f"sentinel monitor {self.service} {HOST} {primary.port} 2",
            f"sentinel down-after-milliseconds {self.service} {DETECT_FAILURE_MS}",
            f"sentinel failover-timeout {self.service} {2 * DETECT_FAILURE_MS}",
            f"sentinel auth-pass {self.service} {SecureRedis.password}" if self.secure else "",
        ]
        sentinel.config_file.write_text("\n".join(lines))
        sentinel.args.append("--sentinel")
        return sentinel.start()

    def _state(self, sentinel):
        with sentinel.client() as client:
            return client.sentinel_masters()[self.service]

    def _knows_everyone(self, sentinel):
        state = self._state(sentinel)
        return state["num-other-sentinels"] == 2 and state["num-slaves"] == 1


class Cluster(Topology):
    """Three primaries, each with a replica unless `replicas=False`."""

    def __init__(self, *args, replicas=True, secure=False):
        super().__init__(*args, secure=secure)
        self.replicas = replicas

    @property
    def url(self):
        return self._url("cluster", self.nodes[:3])

    def build(self):
        bus_ports = [free_port() for _ in range(6 if self.replicas else 3)]
        options = ["--cluster-enabled", "yes", "--cluster-node-timeout", DETECT_FAILURE_MS]
        for bus_port in bus_ports:
            self._add_node(*options, "--cluster-port", bus_port)
        for index, node in enumerate(self.nodes[:3]):
            _cluster(node, "ADDSLOTSRANGE", 16384 * index // 3, 16384 * (index + 1) // 3 - 1)
        for epoch, node in enumerate(self.nodes, start=1):
            _cluster(node, "SET-CONFIG-EPOCH", epoch)
        for node, bus_port in zip(self.nodes[1:], bus_ports[1:], strict=True):
            _cluster(self.nodes[0], "MEET", HOST, node.port, bus_port)
        self._wait_for_all_to_see("connected", len(self.nodes))
        for primary, replica in zip(self.nodes, self.nodes[3:], strict=False):
            _cluster(replica, "REPLICATE", _cluster(primary, "MYID"))
        self._wait_for_all_to_see("slave", len(self.nodes) - 3)
        wait_until(lambda: all(map(_is_synced, self.nodes[3:])))
        wait_until(self._is_up)

    def primaries(self):
        running = [node for node in self.nodes if node.running]
        return [node for node in running if _replication(node)["role"] == "master"]

    def primary(self):
        """The primary that holds keys, which the site keeps in one slot."""
        return next((node for node in self.primaries() if _any_key(node)), None)

    def kill_primary(self):
        """Return once its replica has taken over."""
        wait_until(self.primary).kill()
        wait_until(lambda: len(self.primaries()) == 3 and self._is_up(), timeout_s=60)

    def move_slot(self):
        """Move the site's slot to another primary a few keys at a time, as a resharding does."""
        source = wait_until(self.primary)
        target, bystander = [node for node in self.primaries() if node is not source]
        slot = _cluster(source, "KEYSLOT", _any_key(source))
        _cluster(target, "SETSLOT", slot, "IMPORTING", _cluster(source, "MYID"))
        _cluster(source, "SETSLOT", slot, "MIGRATING", _cluster(target, "MYID"))
        password = SecureRedis.password if self.secure else None
        with source.client() as client:
            while keys := _cluster(source, "GETKEYSINSLOT", slot, 10):
                client.migrate(HOST, target.port, keys, 0, 5000, replace=True, auth=password)
        for node in (target, source, bystander):
            _cluster(node, "SETSLOT", slot, "NODE", _cluster(target, "MYID"))

    def _wait_for_all_to_see(self, word, count):
        def sees(node):
            nodes = _cluster(node, "NODES").decode().replace(",", " ").split()
            return nodes.count(word) == count and "handshake" not in nodes

        wait_until(lambda: all(map(sees, self.nodes)))

    def _is_up(self):
        running = [node for node in self.nodes if node.running]
        return all(b"cluster_state:ok" in _cluster(node, "INFO") for node in running)


def _cluster(node, *args):
    with node.client(protocol=2) as client:
        client.response_callbacks.clear()
        return client.execute_command("CLUSTER", *args)


def _any_key(node):
    with node.client() as client:
        return client.randomkey()


class PgBouncer(Server):
    """In transaction mode, handing each transaction a different server connection if it can."""

    refuses_root = True

    def __init__(self, postgres):
        self.program = find_program("pgbouncer")
        super().__init__()
        self.url = postgres.url.replace(f":{postgres.port}", f":{self.port}")
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            # Wipes session state after each transaction, so that relying on any fails at once.
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )

    def command(self):
        return [self.program, "pgbouncer.ini"]


def run_tool(postgres, program, *args):
    """Run one of PostgreSQL's own programs against this server, in its directory."""
    address = [f"-h{HOST}", f"-p{postgres.port}", "-Upostgres"]
    command = [postgres.initdb.with_name(program), *address, *map(str, args)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **postgres.popen_options)


class Standby(PostgresServer):
    """A copy of the primary as it is now, in recovery. It lags: nothing more ever reaches it."""

    def __init__(self, primary):
        super().__init__()
        run_tool(primary, "pg_basebackup", "-Dstandby", "--checkpoint=fast", "--no-sync")
        shutil.rmtree(self.directory / "data")
        (primary.directory / "standby").rename(self.directory / "data")
        (self.directory / "data/standby.signal").touch()

    def promote(self):
        with self.connect() as connection:
            connection.execute("SELECT pg_promote()")


class SlowToConnect(Proxy):
    """Each new connection takes `connect_s` to pass its first bytes."""

    connect_s = 0

    def _receive(self, *args):
        time.sleep(self.connect_s)
        super()._receive(*args)
