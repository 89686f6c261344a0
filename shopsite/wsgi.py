import os

from django.core.wsgi import get_wsgi_application

from shopsite.pool import use_pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shopsite.settings")
application = get_wsgi_application()
use_pool()
