from django.db import connection

from shops.models import Shop
from tests.factories import ShopFactory
from tests.servers import manage


def test_a_child_process_finds_the_rows_of_the_test_that_started_it(transactional_db):
    ShopFactory(name=f"On {connection.vendor}")
    code = "print(Shop.objects.get().name)"
    assert manage("shell", "-v0", "-c", code).stdout.strip() == Shop.objects.get().name
