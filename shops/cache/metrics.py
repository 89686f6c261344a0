"""What /metrics shows. Add your own with `registry.register(collector)`."""

from .operating.metrics import registry

__all__ = ["registry"]
