import os

import dj_database_url

WITH_ADMIN = "ATLAS_ADMIN" in os.environ

SECRET_KEY = "atlas"
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "tests.operating.atlas.urls"
DATABASES = {"default": dj_database_url.config() | {"ATOMIC_REQUESTS": True}}
CACHES = {
    "default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": os.environ["REDIS_URL"]}
}
SHOP_CACHE = {"METRICS_TOKEN": "sesame", "REDIS_TIMEOUT_S": 30}
INSTALLED_APPS = ["shops.cache", "tests.operating.atlas"]

if WITH_ADMIN:
    from shopsite.settings import STATIC_URL, TEMPLATES  # noqa: F401

    INSTALLED_APPS += [
        f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages")
    ]
    MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ]
