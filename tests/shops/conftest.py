import pytest

from tests.factories import UserFactory
from tests.shops.helpers import client_of, user_with


@pytest.fixture
def editor(db):
    """An API client whose user may change the directory."""
    return client_of(user_with("add_shop", "change_shop", "delete_shop", "delete_offer"))


@pytest.fixture
def buyer(db):
    """An API client whose user has no permissions."""
    return client_of(UserFactory())
