import os
from contextlib import nullcontext
from typing import Any

from django.contrib.staticfiles.management.commands import runserver
from django.utils.autoreload import DJANGO_AUTORELOAD_ENV

from shopsite import private_redis


class Command(runserver.Command):
    def run(self, **options: Any) -> None:
        # The reloader's child is killed without notice, so Redis is left to the reloader.
        is_child = DJANGO_AUTORELOAD_ENV in os.environ
        with nullcontext() if is_child else private_redis.kept_running():
            super().run(**options)
