from django.apps import AppConfig
from django.conf import settings
from django.db.backends.signals import connection_created

from benchmarks import names
from benchmarks.site import queries


class BenchmarkConfig(AppConfig):
    name = "benchmarks.site"
    label = "benchmarks"

    def ready(self):
        connection_created.connect(queries.install)
        if settings.CONTENDER != names.OURS:
            from benchmarks.site import peers  # noqa: F401  It connects their invalidation.
