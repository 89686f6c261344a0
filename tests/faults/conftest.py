import pytest

from tests.faults.stage import open_stage


@pytest.fixture(scope="module")
def shared_stage(pytestconfig):
    with open_stage(pytestconfig.getoption("database")) as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    with shared_stage.judged():
        yield shared_stage
