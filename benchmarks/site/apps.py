from django.apps import AppConfig
from django.conf import settings

from benchmarks import names


class BenchmarkConfig(AppConfig):
    name = "benchmarks.site"
    label = "benchmarks"

    def ready(self):
        if settings.CONTENDER != names.OURS:
            from benchmarks.site import peers  # noqa: F401  It connects their invalidation.
