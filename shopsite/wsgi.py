from django.core.wsgi import get_wsgi_application

from shopsite.postgresql.pool import use_pool

application = get_wsgi_application()
use_pool()
