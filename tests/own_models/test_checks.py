"""The tests that need the example project's settings. They are in tests/example/checks."""

import pytest


@pytest.mark.timeout(600)
def test_keys_relations_payloads_views_and_databases(project):
    project.run("-m", "pytest", "-q", "--tb=short", "--ds=checks.settings", "checks")
