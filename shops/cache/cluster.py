"""Lets django-redis use a Redis Cluster.

CACHES["default"]["OPTIONS"] = {
    "CONNECTION_FACTORY": "shops.cache.cluster.ClusterConnectionFactory",
    "CLUSTER_NODES": [("redis-b", 6379), ("redis-c", 6379)],  # Seeds besides LOCATION.
}
"""

import os

from django_redis.pool import ConnectionFactory
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.retry import Retry


class ClusterConnectionFactory(ConnectionFactory):
    # django-redis makes a factory for each thread, and a new client has to map the cluster.
    _clients: dict[tuple[int, str], RedisCluster] = {}

    def connect(self, url: str) -> RedisCluster:
        key = (os.getpid(), url)
        if key not in self._clients:
            self._clients.setdefault(key, self._new_client(url))
        return self._clients[key]

    def disconnect(self, connection: RedisCluster) -> None:
        connection.disconnect_connection_pools()

    def _new_client(self, url: str) -> RedisCluster:
        return RedisCluster(
            startup_nodes=[ClusterNode(*node) for node in self.options.get("CLUSTER_NODES", [])],
            dynamic_startup_nodes=False,  # The seeds' names outlast the addresses behind them.
            require_full_coverage=False,  # Only the shard with our keys has to be up.
            retry=Retry(NoBackoff(), 0),  # The default would hold a request for seconds.
            **self.make_connection_params(url),
            **self.pool_cls_kwargs,
        )
