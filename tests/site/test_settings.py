import runpy
import secrets
import stat

import pytest

from shopsite import environment
from shopsite.environment import SetupError
from tests import servers
from tests.site.helpers import at_once

pytestmark = pytest.mark.own_servers

POSTGRES = "postgresql://shop:secret@db.example/shops"
REDIS = "redis://cache.example"


@pytest.fixture
def settings_with(monkeypatch, tmp_path):
    """Evaluates the settings module. It connects to nothing."""

    def evaluate(**variables):
        for name in servers.SITE_VARIABLES:
            monkeypatch.delenv(name, raising=False)
        for name, value in {"SHOPSITE_DATA_DIR": tmp_path / "data", **variables}.items():
            monkeypatch.setenv(name, str(value))
        return runpy.run_path(environment.PACKAGE / "settings.py")

    return evaluate


def test_the_defaults_are_safe_and_private(settings_with, tmp_path):
    settings = settings_with()
    assert settings["DEBUG"] is False
    assert (settings["SIGNUP_OPEN"], settings["CORS_ALLOWED_ORIGINS"]) == (False, [])
    assert settings["ALLOWED_HOSTS"] == ["127.0.0.1", "localhost", "[::1]"]
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "data/db.sqlite3")
    assert settings["SECRET_KEY"] == settings_with()["SECRET_KEY"]
    assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "data/secret_key").stat().st_mode) == 0o600


def test_processes_that_start_together_agree_on_the_secret_key(monkeypatch, tmp_path):
    monkeypatch.setenv("SHOPSITE_DATA_DIR", str(tmp_path))
    assert len(set(at_once(16, environment.generated_secret_key))) == 1


def test_no_data_directory_is_made_when_nothing_needs_one(settings_with, tmp_path):
    settings_with(DATABASE_URL=POSTGRES, REDIS_URL=REDIS, SECRET_KEY="given")
    assert not (tmp_path / "data").exists()


def test_values_are_read_as_people_type_them(settings_with):
    settings = settings_with(
        ALLOWED_HOSTS=" a.example, b.example ,\r\n",
        CSRF_TRUSTED_ORIGINS="https://A.example/ https://b.example",
        SHOPSITE_DEBUG=" True",
        TIME_ZONE=" europe/paris",
        DATABASE_URL=f" {POSTGRES}?sslmode=require\n",
        REDIS_URL=f"{REDIS}\r\n",
    )
    assert settings["ALLOWED_HOSTS"] == ["a.example", "b.example"]
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://a.example", "https://b.example"]
    assert settings["DEBUG"] is True
    assert settings["TIME_ZONE"] == "Europe/Paris"
    assert settings["DATABASES"]["default"]["OPTIONS"]["sslmode"] == "require"
    assert settings["CACHES"]["default"]["LOCATION"] == REDIS


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://shop:secret@db.example/shops"),
        ("DATABASE_URL", "db.example/secret"),
        ("DATABASE_URL", "postgresql://shop:secret#1@db.example/shops"),
        ("DATABASE_URL", "sqlite://"),
        ("REDIS_URL", "cache.example:6379"),
        ("REDIS_URL", "redis://:secret#1@cache.example"),
        ("REDIS_URL", "redis://:secret@cache.example/one"),
        ("REDIS_URL", "redis://:secret@a.example,b.example"),
        ("REDIS_URL", "redis://:secret@cache.example?sslcacerts=ca.pem"),
        ("REDIS_URL", "redis+sentinel://:secret@a.example,b.example"),
        ("REDIS_URL", "redis+cluster://:secret@a.example/1"),
        ("REDIS_URL", "unix://"),
        ("SHOPSITE_HTTPS", "maybe"),
        ("SHOPSITE_PROXIES", "-1"),
        ("CORS_ORIGINS", "app.example.com"),
        ("CORS_ORIGINS", "https://example.com/app"),
        ("TIME_ZONE", "Europe/Atlantis"),
        ("SHOPSITE_DATA_DIR", "/dev/null/data"),
    ],
)
def test_a_bad_variable_is_named_and_its_password_is_not(settings_with, name, value):
    with pytest.raises(SetupError, match=name) as refusal:
        settings_with(**{"REDIS_URL": REDIS, name: value})
    assert "secret" not in str(refusal.value)


def test_a_shared_database_with_a_private_redis_is_refused_in_one_line(tmp_path):
    env = servers.environment(SHOPSITE_DATA_DIR=tmp_path, DATABASE_URL=f"sqlite:///{tmp_path}/db")
    for command in ("serve", "migrate"):
        result = servers.manage(command, env=env, check=False)
        assert result.returncode == 1
        (line,) = result.stderr.splitlines()
        assert "REDIS_URL" in line
        assert "stale" in line


def test_the_documented_production_settings_pass_the_deployment_checks():
    variables = {
        "SECRET_KEY": secrets.token_urlsafe(50),
        "ALLOWED_HOSTS": "shops.example.com, 127.0.0.1",
        "SHOPSITE_HTTPS": 1,
    }
    with (
        servers.RedisServer() as redis,
        servers.PostgresServer() as postgres,
        servers.Site(DATABASE_URL=postgres.url, REDIS_URL=redis.url, **variables) as site,
    ):
        site.manage("migrate")
        checks = site.manage("check", "--deploy", "--database=default", "--fail-level=WARNING")
        assert "no issues" in checks.stdout

        assert site.request("/admin/login/").headers["Location"].startswith("https://")
        proxied = site.request("/admin/login/", headers={"X-Forwarded-Proto": "https"})
        assert "Secure" in proxied.headers["Set-Cookie"]
        assert proxied.headers["Strict-Transport-Security"] == "max-age=31536000"
        assert site.request("/healthz").status == 200
