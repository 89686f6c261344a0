import re
import subprocess
import sys

import pytest
from django.core.management import call_command
from rest_framework.authtoken.models import Token

from tests.servers import Site, current_servers
from tests.shops.helpers import client_of

# A schema cannot say which ETags, cursors and idempotency keys are good, so it is no fault
# when a request that fits the schema is refused.
SCHEMATHESIS_CONFIG = """
seed = 1
generation = { max-examples = 10, database = "none" }
phases = { coverage.enabled = false, stateful.enabled = false }

[checks]
positive_data_acceptance.enabled = false
negative_data_rejection.enabled = false
"""


def test_the_schema_is_valid_openapi(capsys):
    call_command("spectacular", validate=True, fail_on_warn=True)
    assert "/api/offers/{id}/orders/" in capsys.readouterr().out


def test_the_docs_page_loads_only_files_that_the_site_serves(client):
    files = re.findall(r'(?:src|href)="([^"]+)"', client.get("/api/docs/").text)
    assert files
    for file in files:
        assert file.startswith("/static/")
        assert client.head(file).status_code == 200


@pytest.mark.django_db(transaction=True)
def test_generated_requests_get_only_the_documented_answers(admin_user, tmp_path):
    call_command("loaddata", "shops", "offers")
    header = f"Authorization: Token {Token.objects.create(user=admin_user)}"
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS_CONFIG)
    with Site("--workers=1", SHOPSITE_SIGNUP=1, **current_servers()) as site:
        command = ["-m", "schemathesis.cli", "run", f"{site.url}/api/schema/", "-H", header]
        command += ["--exclude-path", "/api/auth/logout/"]  # It would revoke the token.
        run = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"[1-9]\d+ passed", run.stdout)


def test_every_example_in_the_reference_succeeds_on_the_demo_data(admin_user, settings):
    settings.SIGNUP_OPEN = True
    call_command("loaddata", "shops", "offers")
    client = client_of(admin_user)
    paths = client.get("/api/schema/?format=json").json()["paths"]
    with_a_body = [
        (method, path, operation["requestBody"]["content"]["application/json"])
        for path in sorted(paths, reverse=True)  # Sign-up before login.
        for method, operation in paths[path].items()
        if "requestBody" in operation
    ]
    assert len(with_a_body) == 9
    for method, path, body in with_a_body:
        (example,) = body["examples"].values()
        response = getattr(client, method)(path.replace("{id}", "1"), example["value"])
        assert response.status_code < 300, path
        described = paths[path][method]["responses"][str(response.status_code)]["headers"]
        assert {"Cache-Control", "ETag", "Location"} & set(response.headers) <= set(described)


def test_the_schema_has_the_missing_ids_of_a_batch_and_the_distance(client):
    schemas = client.get("/api/schema/?format=json").json()["components"]["schemas"]
    assert "missing" in schemas["PaginatedShopList"]["properties"]
    assert "distance_m" in schemas["Shop"]["properties"]
