from tests.zoo.fixtures import *  # noqa: F403
