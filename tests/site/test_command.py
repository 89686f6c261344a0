import tomllib

import pytest

from tests.servers import ROOT, environment, manage

pytestmark = pytest.mark.own_servers


def test_the_version_is_ours_and_not_djangos():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert manage("--version").stdout.strip() == project["version"]


def test_a_settings_module_is_found_in_the_current_directory(tmp_path):
    (tmp_path / "mine.py").write_text("from shopsite.settings import *\nLANGUAGE_CODE = 'de'")
    env = environment(DJANGO_SETTINGS_MODULE="mine", SHOPSITE_DATA_DIR=tmp_path)
    assert "LANGUAGE_CODE = 'de'" in manage("diffsettings", env=env, cwd=tmp_path).stdout
