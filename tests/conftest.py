import pytest
from hypothesis import settings

from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.spirv.compiler import Compiler

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def lavapipe():
    """Never a GPU: these tests crash and hang their device on purpose."""
    return choose(find_targets(print, selector="lavapipe"), "lavapipe")


@pytest.fixture(scope="session")
def lavapipe_with_known_faults(lavapipe):
    """The release whose real faults some tests diagnose. environment.yml asks for it."""
    driver = lavapipe.setup.info.driver_version
    assert driver.startswith("26.2."), (
        f"find out which faults lavapipe {driver} has, and update these tests"
    )
    return lavapipe


@pytest.fixture(scope="session")
def compiler(lavapipe):
    return Compiler(lavapipe.setup.compiler)
