import pytest

from tests.factories import UserFactory
from tests.shops.helpers import client_of, user_with


@pytest.fixture
def editor(db):
    """An API client whose user may change the directory and its offers, and mark orders paid."""
    shops = ["add_shop", "change_shop", "delete_shop"]
    offers = ["add_offer", "change_offer", "delete_offer", "change_order"]
    return client_of(user_with(*shops, *offers))


@pytest.fixture
def buyer(db):
    """An API client whose user has no permissions."""
    return client_of(UserFactory())
