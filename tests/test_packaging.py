import tomllib

from packaging.requirements import Requirement

from tests.servers import ROOT


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]


def floors(requirements):
    return {each.name: each.specifier for each in map(Requirement, requirements)}


def test_the_helper_has_the_sites_version_and_floors_which_are_those_that_are_tested():
    site, helper = project("."), project("packaging/shops-cache")
    needed = floors(helper["dependencies"] + helper["optional-dependencies"]["drf"])
    assert needed.items() <= floors(site["dependencies"]).items()
    assert helper["version"] == site["version"]
