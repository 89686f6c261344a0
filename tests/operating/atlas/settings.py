import json
import os

PARTS = os.environ["ATLAS_PARTS"].split()

SECRET_KEY = "atlas"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "atlas.urls"
DATABASES = {"default": json.loads(os.environ["ATLAS_DATABASE"]) | {"ATOMIC_REQUESTS": True}}
CACHES = {
    "default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": os.environ["REDIS_URL"]}
}
SHOP_CACHE = {"WATCH": ["atlas.City"], "METRICS_TOKEN": "sesame", "REDIS_TIMEOUT_S": 30}
INSTALLED_APPS = ["shops.cache", "atlas"]
MIDDLEWARE = ["shops.cache.middleware.RecordReads"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
STATIC_URL = "/static/"

if "admin" in PARTS:
    INSTALLED_APPS += [
        f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages")
    ]
    MIDDLEWARE += [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ]
    PROCESSORS = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    TEMPLATES = [
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": PROCESSORS},
        }
    ]
