import pytest

from tests.faults.stage import open_stage


@pytest.fixture(scope="module")
def shared_stage(pytestconfig):
    with open_stage(pytestconfig.getoption("database")) as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    start = len(shared_stage.site.output)
    with shared_stage.judged():
        yield shared_stage
        print(shared_stage.site.output[start:])  # Shown if the test has failed.
