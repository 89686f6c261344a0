import os
import signal
import sys
from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connections

from shopsite import demo, private_redis, server


class Command(BaseCommand):
    help = "Run the site on a production server."
    requires_system_checks: list[str] = []  # They run later, once the private Redis is up.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument(
            "--workers",
            type=int,
            default=min(os.cpu_count() or 1, 4),
            help="processes (default: one for each core, up to 4)",
        )
        parser.add_argument(
            "--access-log", action="store_true", help="write each request to standard output"
        )
        parser.add_argument(
            "--demo",
            action="store_true",
            help="migrate, and give an empty database sample shops and an admin",
        )

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        if not 1 <= port <= 65535:
            raise CommandError(f"--port must be from 1 to 65535, not {port}.")
        if workers < 1:
            raise CommandError(f"--workers must be 1 or more, not {workers}.")
        try:
            address = server.claim_address(host, port)
        except OSError as error:
            raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        if options["demo"]:
            demo.open_signup()

        # Until granian installs its own handlers, exit in a way that stops the private Redis.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sys.exit())
        with private_redis.kept_running():
            self.prepare_database(url, with_demo=options["demo"])
            on_ready = partial(self.say, f"Ready at {url}/")
            server.serve(address, port, workers, on_ready, access_log=options["access_log"])

    def prepare_database(self, url: str, *, with_demo: bool) -> None:
        try:
            self.check()  # From Django 6.1 on, this connects.
            if with_demo:
                call_command("migrate", interactive=False, verbosity=0)
                self.describe_demo(url, demo.fill_if_empty())
            else:
                self.check_migrations()
        except OperationalError as error:
            if with_demo:
                raise CommandError(f"Cannot use the database: {error}") from error
            # What Redis holds can still be served, so a restart during an outage must succeed.
            self.stderr.write(f"Starting without the database: {error}")
        finally:
            connections.close_all()

    def describe_demo(self, url: str, admin: demo.Credentials | None) -> None:
        self.say(f"A shop:   {url}/api/shops/1/")
        self.say(f"API docs: {url}/api/docs/")
        self.say(f"Admin:    {url}/admin/")
        if admin:
            self.say(f"Username: {admin.username}")
            self.say(f"Password: {admin.password}")
            self.say(f"Token:    {admin.token}")
        else:
            self.say(
                "The database was not empty, so nothing was added. For a new password or token, "
                "run the command `changepassword admin` or `drf_create_token admin`."
            )

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()  # Or a pipe would see nothing until the server stops.
