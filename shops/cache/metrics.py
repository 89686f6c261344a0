"""What /metrics shows. Add your own with `registry.register(collector)`."""

from prometheus_client import CollectorRegistry

from .operating.metrics import CacheCollector

__all__ = ["registry"]

registry = CollectorRegistry()
registry.register(CacheCollector())
