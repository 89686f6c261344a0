from typing import Any

from django.contrib.staticfiles.management.commands import runserver

from shopsite import private_redis


class Command(runserver.Command):
    def run(self, **options: Any) -> None:
        with private_redis.kept_running():
            super().run(**options)
