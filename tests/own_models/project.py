"""Runs tests/example, which has its own settings, in other processes."""

import os
import subprocess
import sys
from textwrap import dedent

from tests.servers import ROOT, Site, environment

EXAMPLE = ROOT / "tests" / "example"


class Project:
    def __init__(self, directory, database_url, redis_url):
        self.directory = directory
        self.variables = {
            "DATABASE_URL": database_url,
            "REDIS_URL": redis_url,
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "PYTHONPATH": os.pathsep.join(map(str, [directory, EXAMPLE, ROOT])),
        }

    def configure(self, text):
        """Add these lines to the settings."""
        (self.directory / "changed.py").write_text(f"from config.settings import *\n{dedent(text)}")
        self.variables["DJANGO_SETTINGS_MODULE"] = "changed"

    def run(self, *args, status=0, **variables):
        """All that `python ARGS` printed."""
        result = subprocess.run(
            [sys.executable, *args],
            cwd=EXAMPLE,
            env=environment(**self.variables | variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def manage(self, *args, **options):
        return self.run("manage.py", *args, **options)

    def shell(self, code, **options):
        return self.manage("shell", "--no-imports", "-c", dedent(code), **options)

    def migrate_and_add_a_book(self):
        self.shell(
            """
            from django.core.management import call_command
            from library.factories import BookFactory
            call_command("migrate", run_syncdb=True)
            BookFactory()
            """
        )


class Served(Site):
    """`python -m PROGRAM ARGS`, in which {port} stands for the port."""

    def __init__(self, project, *args):
        super().__init__(*args, **project.variables)

    def command(self):
        return [sys.executable, "-m", *(arg.format(port=self.port) for arg in self.args)]
