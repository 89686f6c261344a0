"""Serves the project in atlas/, to be used from outside: by its commands and over HTTP."""

import json
import os
import sys
from pathlib import Path

import dj_database_url
import requests

from tests.servers import HOST, ROOT, Server, environment, manage

NAMES = ["Leith", "New York", "Washington, D.C.", "a/b_c?{d}%20*", "西安"]
TICKET = "0f8fad5b-d9cb-469f-a165-70867728950e"


class Atlas(Server):
    """Given a `python`, it uses the helper that is installed there, and not this checkout's."""

    def __init__(self, parts, database_url, redis_url, python=None):
        super().__init__()
        self.program = [python or sys.executable, "-m", "django"]
        paths = [Path(__file__).parent, *([] if python else [ROOT])]
        self.popen_options["env"] = environment(
            ATLAS_PARTS=parts,
            ATLAS_DATABASE=json.dumps(dj_database_url.parse(database_url)),
            DJANGO_SETTINGS_MODULE="atlas.settings",
            PYTHONPATH=os.pathsep.join(map(str, paths)),
            REDIS_URL=redis_url,
        )
        self.session = requests.Session()
        self.session.trust_env = False
        self._has_admin = "admin" in parts

    def command(self):
        return [*self.program, "runserver", "--noreload", f"{HOST}:{self.port}"]

    def start(self):
        self.manage("migrate", "--run-syncdb")
        code = f"City.objects.bulk_create(map(City, {NAMES})); Ticket({TICKET!r}).save()"
        if self._has_admin:
            code += "; User.objects.create_superuser('admin', password='password')"
        self.shell(code)
        super().start()
        if self._has_admin:
            self.get("/admin/login/")
            self.post("/admin/login/?next=/admin/", username="admin", password="password")
        return self

    def close(self):
        self.session.close()
        super().close()

    def manage(self, *args, **options):
        return manage(*args, program=self.program, **self.popen_options, **options)

    def shell(self, code):
        return self.manage("shell", "-v0", "-c", code).stdout.strip()

    def get(self, path, **options):
        return self.session.get(f"http://{HOST}:{self.port}{path}", timeout=60, **options)

    def post(self, path, **data):
        data["csrfmiddlewaretoken"] = self.session.cookies["csrftoken"]
        return self.session.post(f"http://{HOST}:{self.port}{path}", data, timeout=60)
